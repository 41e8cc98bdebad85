package drift

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

var (
	clusterIPPath         = fieldpath.MakePathOrDie("spec", "clusterIP")
	loadBalancerClassPath = fieldpath.MakePathOrDie("spec", "loadBalancerClass")
	healthCheckPortPath   = fieldpath.MakePathOrDie("spec", "healthCheckNodePort")
	ipFamiliesPath        = fieldpath.MakePathOrDie("spec", "ipFamilies")
	ipFamilyPolicyPath    = fieldpath.MakePathOrDie("spec", "ipFamilyPolicy")
)

func (p *plan) shareService(want, live *corev1.Service) {
	switch wanted, has := want.Spec.ClusterIP, live.Spec.ClusterIP; {
	case has == "" || has == wanted:
	case wanted == "":
		p.kept.add(exactly(clusterIPPath))
	default:
		p.keepImmutable(clusterIPPath, wanted, has)
	}

	p.shareFamilies(&want.Spec, &live.Spec)

	// The class and the health-check port can change only together with the type.
	if want.Spec.Type != corev1.ServiceTypeLoadBalancer || live.Spec.Type != corev1.ServiceTypeLoadBalancer {
		return
	}
	if wanted, has := want.Spec.HealthCheckNodePort, live.Spec.HealthCheckNodePort; wanted != 0 && has != 0 && wanted != has {
		p.keepImmutable(healthCheckPortPath, fmt.Sprint(wanted), fmt.Sprint(has))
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

func (p *plan) shareFamilies(want, live *corev1.ServiceSpec) {
	switch {
	case len(want.IPFamilies) == 0 || len(live.IPFamilies) == 0:
	case want.IPFamilies[0] != live.IPFamilies[0]:
		// The first family is the cluster IP's, and the policy has to agree with the list.
		p.keepImmutable(ipFamiliesPath, fmt.Sprint(want.IPFamilies), fmt.Sprint(live.IPFamilies))
		p.kept.add(exactly(ipFamilyPolicyPath))
	case len(want.IPFamilies) < len(live.IPFamilies) && ptr.Deref(want.IPFamilyPolicy, "") != corev1.IPFamilyPolicySingleStack:
		// The API server added the second family, and refuses a list without it.
		edit[*corev1.Service](p).Spec.IPFamilies = live.IPFamilies
	}
}
