package drift

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

var (
	clusterIPPath         = fieldpath.MakePathOrDie("spec", "clusterIP")
	loadBalancerClassPath = fieldpath.MakePathOrDie("spec", "loadBalancerClass")
)

func (p *plan) shareService(want, live *corev1.Service) {
	switch wanted, has := want.Spec.ClusterIP, live.Spec.ClusterIP; {
	case has == "" || has == wanted:
	case wanted == "":
		p.kept.add(exactly(clusterIPPath))
	default:
		p.keepImmutable(clusterIPPath, wanted, has)
	}

	// The class can change only together with the type.
	if want.Spec.Type != corev1.ServiceTypeLoadBalancer || live.Spec.Type != corev1.ServiceTypeLoadBalancer {
		return
	}
	switch wanted, has := ptr.Deref(want.Spec.LoadBalancerClass, ""), ptr.Deref(live.Spec.LoadBalancerClass, ""); {
	case has == wanted:
	case wanted == "" && !p.ours.Has(loadBalancerClassPath):
		// Cloud webhooks fill in a class that nobody asked for.
		p.kept.add(exactly(loadBalancerClassPath))
	default:
		p.keepImmutable(loadBalancerClassPath, wanted, has)
	}
}
