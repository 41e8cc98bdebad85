package controller

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gatewright/gatewright/control-plane/drift"
	"github.com/gatewright/gatewright/control-plane/internal/consulsync"
	"github.com/gatewright/gatewright/control-plane/internal/owned"
	"github.com/gatewright/gatewright/control-plane/translate"
)

// report gathers what one pass learns about a Gateway.
type report struct {
	gateway    *gatewayv1.Gateway
	deployment *appsv1.Deployment
	service    *corev1.Service
	// verdict is nil when the Gateway is rejected before its listeners are judged. It is read-only.
	verdict *translate.Verdict
	// routed says that the verdict covers routes.
	routed bool
	// hasAccount says that the ServiceAccount exists, and is the Gateway's own.
	hasAccount bool
	// listenerFaults are Consul's, by the listener's name.
	listenerFaults map[string]consulsync.Fault
	// premature puts the status off until Consul has been heard, which brings another pass.
	premature bool

	// Each kind of problem feeds one condition: Accepted, Programmed, Degraded, Contested.
	rejected, blocking, degraded, contested problems
	again                                   time.Duration
}

type problem struct{ reason, message string }

type problems []problem

func (p problems) message() string {
	texts := make([]string, len(p))
	for i, problem := range p {
		texts[i] = problem.message
	}
	return strings.Join(texts, ". ")
}

// newReport starts from the cached children, so that a rejected Gateway keeps its address.
func newReport(gateway *gatewayv1.Gateway, children owned.Children) *report {
	r := &report{gateway: gateway}
	for _, child := range slices.Backward(children) {
		switch child := child.(type) {
		case *appsv1.Deployment:
			r.deployment = child
		case *corev1.Service:
			r.service = child
		case *corev1.ServiceAccount:
			r.hasAccount = true
		}
	}
	return r
}

func (r *report) reject(reason gatewayv1.GatewayConditionReason, message string) {
	r.rejected = append(r.rejected, problem{string(reason), message})
}

func (r *report) block(reason gatewayv1.GatewayConditionReason, message string) {
	r.blocking = append(r.blocking, problem{string(reason), message})
}

func (r *report) degrade(reason, message string) {
	r.degraded = append(r.degraded, problem{reason, message})
}

func (r *report) retry(after time.Duration) {
	if after > 0 && (r.again == 0 || after < r.again) {
		r.again = after
	}
}

func (r *report) add(result drift.Result) {
	switch result.Kind {
	case "ServiceAccount":
		r.hasAccount = result.Live != nil
	case "Deployment":
		r.deployment, _ = result.Live.(*appsv1.Deployment)
	case "Service":
		r.service, _ = result.Live.(*corev1.Service)
	}
	r.retry(result.RetryAfter)
	object := result.Kind + " " + result.Name
	if result.Err != nil {
		r.addFailure(object, result.Err)
	}
	if live := result.Live; live != nil && live.GetDeletionTimestamp() != nil {
		r.block(ReasonTerminating, fmt.Sprintf("%s is being deleted, and comes back once its finalizers %v are gone", object, live.GetFinalizers()))
	}
	for _, unmet := range result.Unmet {
		r.addUnmet(object, result.Live, unmet)
	}
	if result.YieldsTo != "" {
		r.degrade(ReasonOtherAutoscaler, fmt.Sprintf("HorizontalPodAutoscaler %s already scales the Deployment, so the autoscaling settings are not applied. "+
			"Delete it, or turn autoscaling.enabled off", result.YieldsTo))
	}
	if result.Fight != nil {
		r.contested = append(r.contested, problem{ReasonRivalWriter, fmt.Sprintf(
			"Corrections of %s are slowed, because again and again %s. Stop that writer, or give it the field with the setting drift.ignore",
			object, result.Fight)})
	}
}

func (r *report) addFailure(object string, err error) {
	cause, _ := apierrors.StatusCause(err, metav1.CauseTypeFieldValueInvalid)
	switch {
	case errors.Is(err, drift.ErrNameTaken):
		r.block(ReasonNameTaken, fmt.Sprintf(
			"%s already exists in namespace %s and does not belong to this Gateway, so it is left alone. "+
				"Remove it, or create the Gateway under another name; if it was this Gateway's, restore its owner reference",
			object, r.gateway.Namespace))
	case errors.Is(err, drift.ErrHeldBack):
		r.block(ReasonNameTaken, fmt.Sprintf("%s is %v", object, err))
	case strings.HasPrefix(cause.Field, "spec.clusterIP") && len(r.gateway.Spec.Addresses) > 0:
		r.block(gatewayv1.GatewayReasonAddressNotUsable, fmt.Sprintf("%v. Choose another address in spec.addresses", err))
	case apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err):
		r.block(ReasonWriteRefused, fmt.Sprintf(
			"%s was refused: %v. Change the settings, or the policy, quota or role that this names; the write is retried", object, err))
	default:
		r.block(ReasonWriteFailed, fmt.Sprintf("%s could not be written: %v. The write is retried", object, err))
	}
}

func (r *report) addUnmet(object string, live client.Object, unmet drift.Unmet) {
	message := fmt.Sprintf("%s of %s cannot change from %q to %q; the rest is applied. ", unmet.Field, object, unmet.Live, unmet.Want)
	if _, isService := live.(*corev1.Service); isService {
		message += fmt.Sprintf("To replace the Service, which interrupts traffic and gives up its address, annotate the Gateway with %s=%s",
			RecreateServiceAnnotation, live.GetUID())
	} else {
		message += "Delete it to have it created again, which interrupts traffic"
	}
	if unmet.Field == "spec.clusterIP" {
		r.block(gatewayv1.GatewayReasonAddressNotUsable, message)
		return
	}
	r.degrade(ReasonImmutableField, message)
}
