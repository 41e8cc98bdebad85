package drift_test

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/gatewright/gatewright/control-plane/drift"
	tc "github.com/gatewright/gatewright/internal/testcluster"
)

func TestFieldThatIsValidOnlyBesideAnEditGoesWithIt(t *testing.T) {
	for name, change := range map[string]func(*corev1.Container){
		"a seccomp profile": func(c *corev1.Container) {
			c.SecurityContext.SeccompProfile = &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeLocalhost, LocalhostProfile: new("lax")}
		},
		"a privileged mount": func(c *corev1.Container) {
			c.SecurityContext.Privileged, c.SecurityContext.AllowPrivilegeEscalation = new(true), nil
			c.VolumeMounts[0].MountPropagation = new(corev1.MountPropagationBidirectional)
		},
		"a capability that needs escalation": func(c *corev1.Container) {
			c.SecurityContext.AllowPrivilegeEscalation = nil
			c.SecurityContext.Capabilities = &corev1.Capabilities{Add: []corev1.Capability{"CAP_SYS_ADMIN"}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			want := f.deployment()
			main := &want.Spec.Template.Spec.Containers[0]
			main.VolumeMounts = []corev1.VolumeMount{{Name: "data", MountPath: "/data"}}
			main.SecurityContext = &corev1.SecurityContext{
				AllowPrivilegeEscalation: new(false),
				Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
				SeccompProfile:           &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
			}
			f.converge(want, drift.Created)
			f.editPod("script", func(p *corev1.PodSpec) {
				addSidecar(p)
				p.Containers[1].SecurityContext = &corev1.SecurityContext{RunAsNonRoot: new(true)}
				p.Containers[0].WorkingDir = "/harmless"
			})
			before := f.pod()
			f.editPod("script", func(p *corev1.PodSpec) { change(&p.Containers[0]) })
			equal(t, f.converge(want, drift.Corrected).Drift.Managers, []string{"script"})
			equal(t, f.pod(), before)
		})
	}
}

func TestSourceRangesDoNotShieldAChangedServiceType(t *testing.T) {
	f := newFixture(t)
	want := &corev1.Service{ObjectMeta: f.meta(), Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeClusterIP, Ports: []corev1.ServicePort{{Port: 80}}}}
	f.converge(want, drift.Created)
	before := tc.Live(t, f.Cluster, want).Spec
	tc.Edit(t, f.Cluster, "script", want, func(s *corev1.Service) {
		s.Spec.Type, s.Spec.LoadBalancerSourceRanges = corev1.ServiceTypeLoadBalancer, []string{"192.0.2.0/24"}
	})
	equal(t, f.converge(want, drift.Corrected).Drift.String(), "script changed spec.loadBalancerSourceRanges, spec.type")
	equal(t, tc.Live(t, f.Cluster, want).Spec, before)
}

func TestOurOwnChangeRemovesNoFieldThatStandsInItsWay(t *testing.T) {
	f := newFixture(t)
	want := f.deployment()
	f.converge(want, drift.Created)
	f.editPod("operator", func(p *corev1.PodSpec) {
		p.Containers[0].Resources.Requests = corev1.ResourceList{"cpu": resource.MustParse("2")}
	})
	before := tc.Live(t, f.Cluster, want).ResourceVersion
	want.Spec.Template.Spec.Containers[0].Resources.Limits = corev1.ResourceList{"cpu": resource.MustParse("1")}
	equal(t, apierrors.IsInvalid(f.try(want).Err), true)
	equal(t, tc.Live(t, f.Cluster, want).ResourceVersion, before)
}

func TestVolumeStaysWhileSomeoneElsesContainerMountsIt(t *testing.T) {
	f := newFixture(t)
	want := f.deployment()
	f.converge(want, drift.Created)
	addVolume := func(p *corev1.PodSpec, name string, container int) {
		p.Volumes = append(p.Volumes, corev1.Volume{Name: name})
		p.Containers[container].VolumeMounts = append(p.Containers[container].VolumeMounts, corev1.VolumeMount{Name: name, MountPath: "/" + name})
	}
	f.editPod("operator", func(p *corev1.PodSpec) {
		addSidecar(p)
		p.Containers[1].VolumeMounts = []corev1.VolumeMount{{Name: "data", MountPath: "/data"}}
	})
	f.editPod("kubectl-edit", func(p *corev1.PodSpec) { addVolume(p, "for-the-sidecar", 1) })
	before := f.pod()
	f.editPod("kubectl-edit", func(p *corev1.PodSpec) {
		p.Containers = append(p.Containers, corev1.Container{Name: "debug", Image: "shell:1"})
		addVolume(p, "for-main", 0)
		addVolume(p, "for-debug", 2)
	})
	f.converge(want, drift.Corrected)
	equal(t, f.pod(), before)

	want.Spec.Template.Spec.Volumes = nil
	f.converge(want, drift.Updated)
	equal(t, len(f.pod().Volumes), 2)

	tc.Edit(t, f.Cluster, "operator", want, func(d *appsv1.Deployment) {
		d.Spec.Template.Spec.Containers = d.Spec.Template.Spec.Containers[:1]
	})
	f.converge(want, drift.Corrected)
	equal(t, f.pod().Volumes, nil)
}
