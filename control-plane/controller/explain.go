package controller

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gatewright/gatewright/control-plane/drift"
)

// Reasons of the Events on a Gateway, besides those of its conditions.
const (
	EventDriftCorrected = "DriftCorrected"
	EventUpdated        = "Updated"
	EventRecreated      = "Recreated"
	EventSecretCopied   = "SecretCopied"
	EventPodReplaced    = "PodReplaced"
	EventConfigRefused  = "ConfigRefused"
)

// explain tells of one write: in the log, in metrics and, unless it is a first creation, in an Event.
func (r *gatewayReconciler) explain(ctx context.Context, gateway *gatewayv1.Gateway, result drift.Result) {
	object := result.Kind + " " + result.Name
	switch result.Action {
	case drift.Unchanged:
		return
	case drift.Created:
		log.FromContext(ctx).Info("Created " + object)
	case drift.Updated:
		r.event(ctx, gateway, result.Live, corev1.EventTypeNormal, EventUpdated, "Updated "+object)
	case drift.Recreated:
		r.event(ctx, gateway, result.Live, corev1.EventTypeNormal, EventRecreated,
			fmt.Sprintf("Replaced %s, as %s allows", object, RecreateServiceAnnotation))
	case drift.Withdrawn:
		r.event(ctx, gateway, nil, corev1.EventTypeNormal, EventUpdated, fmt.Sprintf("Removed %s, which would fight %s", object, result.YieldsTo))
	case drift.Corrected:
		r.event(ctx, gateway, result.Live, corev1.EventTypeWarning, EventDriftCorrected, fmt.Sprintf("Restored %s: %s", object, result.Drift))
		r.notes.countCorrection(gateway, result)
	}
	childWrites.WithLabelValues(result.Kind, string(result.Action)).Inc()
}

// announce gives an Event to each condition that has a new reason, plain waiting aside.
func (r *gatewayReconciler) announce(ctx context.Context, gateway *gatewayv1.Gateway, before, after []metav1.Condition) {
	for _, condition := range after {
		if old := meta.FindStatusCondition(before, condition.Type); old != nil && old.Reason == condition.Reason && old.Status == condition.Status {
			continue
		}
		kind := corev1.EventTypeWarning
		switch gatewayv1.GatewayConditionReason(condition.Reason) {
		case gatewayv1.GatewayReasonAccepted, gatewayv1.GatewayReasonResolvedRefs, gatewayv1.GatewayReasonPending:
			continue
		case gatewayv1.GatewayReasonInvalid:
			if condition.Type == string(gatewayv1.GatewayConditionProgrammed) {
				continue // it repeats Accepted
			}
		case gatewayv1.GatewayReasonProgrammed, gatewayv1.GatewayReasonAddressNotAssigned, ReasonPaused:
			kind = corev1.EventTypeNormal
		}
		r.event(ctx, gateway, nil, kind, condition.Reason, condition.Message)
	}
}

// event takes the written object, if there is one, as related.
func (r *gatewayReconciler) event(ctx context.Context, gateway client.Object, related runtime.Object, kind, reason, note string) {
	log.FromContext(ctx).Info(note, "reason", reason)
	if err := r.events.Record(gateway, related, kind, reason, note); err != nil {
		log.FromContext(ctx).Error(err, "dropped an Event", "reason", reason)
	}
}
