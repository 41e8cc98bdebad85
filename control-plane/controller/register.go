package controller

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gatewright/gatewright/control-plane/internal/consulsync"
	"github.com/gatewright/gatewright/control-plane/internal/oneline"
	"github.com/gatewright/gatewright/control-plane/translate"
	"github.com/gatewright/gatewright/gateways"
	"github.com/gatewright/gatewright/gateways/consul"
)

// register tells the Syncer what a Gateway needs in Consul, and reports how that
// stands. It sends Consul no request, so it never waits for it.
func (r *gatewayReconciler) register(ctx context.Context, report *report, objects gateways.Objects) error {
	key := client.ObjectKeyFromObject(report.gateway)
	if r.registrar == nil {
		report.degrade(string(consulsync.Unreachable), "The controller runs without its config stream, so it translates no route and registers no pod in Consul; turn the stream on")
		return nil
	}
	config := r.router.meshConfig(key)
	// A binding rule for someone else's ServiceAccount would give its pods the Gateway's rights.
	if paused(report.gateway) || !report.hasAccount || config == nil {
		r.registrar.hold(key)
		return nil
	}
	// The files go first, since Envoy refuses a certificate that it cannot read.
	unkept := r.keepCertificates(ctx, report, config, objects.Deployment.Labels)
	pods, err := r.consulPods(ctx, report)
	if err == nil {
		services := map[string]string{}
		for name, backend := range config.Backends {
			services[name] = backend.Name
		}
		r.registrar.syncer.Set(consulsync.Gateway{Key: key, ServiceAccount: objects.ServiceAccount.Name, Pods: pods, Config: config, Services: services})
	}

	status := r.registrar.syncer.Status(key)
	if fault := r.registrar.last.Load().fault; fault.Reason != "" {
		status = consulsync.Status{Known: true, Faults: []consulsync.Fault{fault}}
	}
	r.router.feed.SetRefusals(key, refusals(status))
	report.addConsul(status)
	return oneline.Join(unkept, err)
}

// registerPodsOnly is for a rejected Gateway. Its config entries stay as they are,
// but its pods still come and go, and a new one cannot start unregistered.
func (r *gatewayReconciler) registerPodsOnly(ctx context.Context, report *report) error {
	key, deployment := client.ObjectKeyFromObject(report.gateway), report.deployment
	if r.registrar == nil || paused(report.gateway) || !report.hasAccount || deployment == nil || !runsConsul(&deployment.Spec.Template.Spec) {
		r.registrar.hold(key)
		return nil
	}
	pods, err := r.consulPods(ctx, report)
	if err == nil {
		r.registrar.syncer.Set(consulsync.Gateway{Key: key, ServiceAccount: deployment.Name, Pods: pods})
	}
	return err
}

// unheard says that a fault is about the way to Consul, and nothing about what Consul holds.
func unheard(fault consulsync.Fault) bool {
	return fault.Reason == consulsync.Unreachable || fault.Reason == consulsync.Denied
}

func refusals(status consulsync.Status) map[string]translate.Refusal {
	if !status.Known || slices.ContainsFunc(status.Faults, unheard) {
		return nil
	}
	all := map[string]translate.Refusal{}
	for route, fault := range status.Routes {
		all[route] = consulMesh{}.refusal(fault)
	}
	return all
}

func (r *report) addConsul(status consulsync.Status) {
	// After a restart the status may hold Consul's faults, which must not go and come back.
	accepted := meta.FindStatusCondition(r.gateway.Status.Conditions, string(gatewayv1.GatewayConditionAccepted))
	r.premature = !status.Known && accepted != nil && accepted.Status == metav1.ConditionTrue && accepted.ObservedGeneration == r.gateway.Generation
	r.listenerFaults = status.Listeners
	serving := r.deployment != nil && r.deployment.Status.ReadyReplicas > 0
	for _, fault := range status.Faults {
		// A ready pod goes on with what it has, unless Consul refuses the gateway's own entry.
		if serving && (unheard(fault) || fault.Reason == consulsync.RegistrationFailed || fault.Reason == consulsync.ACLFailed) {
			r.degrade(string(fault.Reason), fault.Message)
		} else {
			r.block(gatewayv1.GatewayConditionReason(fault.Reason), fault.Message)
		}
	}
}

// consulPods are the Deployment's pods that run, or are about to run, Consul's proxy.
func (r *gatewayReconciler) consulPods(ctx context.Context, report *report) ([]consulsync.Pod, error) {
	if report.deployment == nil {
		return nil, nil
	}
	labelled, err := r.labelledPods(ctx, report.gateway)
	if err != nil {
		return nil, err
	}
	notes := r.notes.of(report.gateway)
	var pods []consulsync.Pod
	ours := map[[2]types.UID]bool{}
	for i := range labelled {
		pod := &labelled[i]
		set := metav1.GetControllerOfNoCopy(pod)
		ended := pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
		if set == nil || ended || !runsConsul(&pod.Spec) {
			continue
		}
		line := [2]types.UID{report.deployment.UID, set.UID}
		belongs := notes.replicaSets[line] || ours[line]
		if !belongs {
			if belongs, err = r.belongsTo(ctx, report.deployment, pod); err != nil {
				return nil, err
			}
		}
		if ours[line] = belongs; belongs {
			pods = append(pods, consulsync.Pod{
				Name: pod.Name, Node: pod.Spec.NodeName, IP: pod.Status.PodIP, HostIP: pod.Status.HostIP,
				Ready: slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
					return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
				}),
			})
		}
	}
	notes.replicaSets = ours
	return pods, nil
}

func runsConsul(pod *corev1.PodSpec) bool {
	return slices.ContainsFunc(pod.Containers, func(c corev1.Container) bool { return c.Name == consul.ContainerName })
}

// deregister is for a Gateway that is not, or no longer, on the consul data plane.
// It comes before the Deployment is written, which alone shows that there is a Secret to remove.
func (r *gatewayReconciler) deregister(ctx context.Context, gateway *gatewayv1.Gateway, deployment *appsv1.Deployment) error {
	key := client.ObjectKeyFromObject(gateway)
	wasConsul := deployment != nil && runsConsul(&deployment.Spec.Template.Spec)
	if r.registrar == nil || paused(gateway) {
		r.registrar.hold(key)
		return nil
	}
	r.registrar.remove(key)
	if !wasConsul {
		return nil
	}
	// Values that drop Consul take the right away too. The Secret then goes with the Gateway.
	if err := r.removeCertificates(ctx, gateway); !apierrors.IsForbidden(err) {
		return err
	}
	return nil
}
