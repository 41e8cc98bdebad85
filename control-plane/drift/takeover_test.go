package drift_test

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"
	appsv1ac "k8s.io/client-go/applyconfigurations/apps/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/gatewright/gatewright/control-plane/drift"
	tc "github.com/gatewright/gatewright/internal/testcluster"
)

func addSidecar(p *corev1.PodSpec) {
	p.Containers = append(p.Containers, corev1.Container{Name: "sidecar", Image: "sidecar:1"})
}

func TestChangesThatAnApplyAloneCannotUndo(t *testing.T) {
	for name, c := range map[string]struct {
		manager string
		change  func(*corev1.PodSpec)
	}{
		"an added container":     {"kubectl-edit", addSidecar},
		"an added node selector": {"kubectl-edit", func(p *corev1.PodSpec) { p.NodeSelector = map[string]string{"a": "b"} }},
		"an added limit": {"kubectl-set", func(p *corev1.PodSpec) {
			p.Containers[0].Resources.Limits = corev1.ResourceList{"cpu": resource.MustParse("1")}
		}},
		"a changed default":         {"kubectl-edit", func(p *corev1.PodSpec) { p.DNSPolicy = corev1.DNSDefault }},
		"a renumbered port":         {"script", func(p *corev1.PodSpec) { p.Containers[0].Ports[0].ContainerPort = 81 }},
		"reordered init containers": {"script", func(p *corev1.PodSpec) { slices.Reverse(p.InitContainers) }},
		"the host's processes":      {"script", func(p *corev1.PodSpec) { p.HostPID = true }},
		"a privileged container":    {"script", func(p *corev1.PodSpec) { p.InitContainers[0].SecurityContext.Privileged = new(true) }},
		"a swapped volume": {"script", func(p *corev1.PodSpec) {
			p.Volumes[0].VolumeSource = corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/"}}
		}},
		"a renamed container": {"kubectl-edit", func(p *corev1.PodSpec) { p.Containers[0].Name = "renamed" }},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.converge(f.deployment(), drift.Created)
			want := f.pod()
			f.editPod(c.manager, c.change)
			f.converge(f.deployment(), drift.Corrected)
			equal(t, f.pod(), want)
		})
	}
}

func TestAdditionByServerSideApplyIsRemoved(t *testing.T) {
	f := newFixture(t)
	f.converge(f.deployment(), drift.Created)
	want := f.pod()
	pod := corev1ac.PodSpec().WithContainers(
		corev1ac.Container().WithName("sidecar").WithImage("sidecar:1"),
		corev1ac.Container().WithName("main").WithImage("main:1").
			WithLivenessProbe(corev1ac.Probe().WithTCPSocket(corev1ac.TCPSocketAction().WithPort(intstr.FromInt32(80)))))
	tc.Must(t, f.Apply(t.Context(), appsv1ac.Deployment("child", f.owner.Namespace).
		WithSpec(appsv1ac.DeploymentSpec().WithTemplate(corev1ac.PodTemplateSpec().WithSpec(pod))), client.FieldOwner("kubectl")))
	equal(t, f.converge(f.deployment(), drift.Corrected).Drift.Managers, []string{"kubectl"})
	equal(t, f.pod(), want)
}

func TestProgramsAdditionsStayBesideAPersonsThatGo(t *testing.T) {
	f := newFixture(t)
	f.converge(f.deployment(), drift.Created)
	addEnv := func(name string) func(*corev1.PodSpec) {
		return func(p *corev1.PodSpec) { p.Containers[0].Env = append(p.Containers[0].Env, corev1.EnvVar{Name: name}) }
	}
	f.editPod("kubectl-set", addEnv("PERSON"))
	f.editPod("operator", addEnv("OPERATOR"))
	f.editPod("operator", addSidecar)
	// Taking this away would leave the operator's container with no image.
	f.editPod("kubectl-set", func(p *corev1.PodSpec) { p.Containers[1].Image = "sidecar:2" })

	equal(t, f.converge(f.deployment(), drift.Corrected).Drift.String(), "kubectl-set changed spec.template.spec.containers[name=main].env[name=PERSON]")
	equal(t, f.pod().Containers[0].Env, []corev1.EnvVar{{Name: "OPERATOR"}})
	equal(t, f.pod().Containers[1].Image, "sidecar:2")
}

func TestCrashBetweenTakeOverAndApplyHidesNothing(t *testing.T) {
	f := newFixture(t)
	f.converge(f.deployment(), drift.Created)
	want := f.pod()
	f.editPod("kubectl-edit", func(p *corev1.PodSpec) { addSidecar(p); p.Containers[0].Image = "main:9" })

	f.restart(tc.Intercept(f.Config, func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		if strings.Contains(request.Header.Get("Content-Type"), "apply") {
			return nil, errors.New("crash")
		}
		return next.RoundTrip(request)
	}))
	equal(t, f.try(f.deployment()).Err != nil, true)
	equal(t, len(f.pod().Containers), 2)

	f.restart(f.Config)
	f.converge(f.deployment(), drift.Corrected)
	equal(t, f.pod(), want)
}

func TestWriterIsStillNamedAfterAConflictBetweenTakeOverAndApply(t *testing.T) {
	f := newFixture(t)
	f.converge(f.deployment(), drift.Created)
	f.editPod("kubectl-edit", addSidecar)
	f.beforeWrite(2, func() {
		tc.EditStatus(t, f.Cluster, "kube-controller-manager", f.deployment(), func(d *appsv1.Deployment) { d.Status.Replicas = 1 })
	})
	equal(t, f.converge(f.deployment(), drift.Corrected).Drift.String(), "kubectl-edit changed spec.template.spec.containers[name=sidecar]")
}

func TestOurOwnChangeOfAProbesTypeIsOneWriteAndNoCorrection(t *testing.T) {
	f := newFixture(t)
	want := f.deployment()
	probe := &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Port: intstr.FromInt32(80)}}}
	want.Spec.Template.Spec.Containers[0].LivenessProbe = probe
	f.converge(want, drift.Created)
	probe.ProbeHandler = corev1.ProbeHandler{GRPC: &corev1.GRPCAction{Port: 80}}
	want.Spec.Template.Spec.Containers[0].Ports[0].ContainerPort = 8080
	f.converge(want, drift.Updated)
	equal(t, len(f.requests.Writes()), 2)
}

func TestProgramsSidecarSurvivesAPersonsServerSideApplyOfIt(t *testing.T) {
	f := newFixture(t)
	f.converge(f.deployment(), drift.Created)
	f.editPod("operator", addSidecar)
	want := f.pod()
	pod := corev1ac.PodSpec().WithContainers(corev1ac.Container().WithName("sidecar").WithImage("sidecar:1"))
	tc.Must(t, f.Apply(t.Context(), appsv1ac.Deployment("child", f.owner.Namespace).
		WithSpec(appsv1ac.DeploymentSpec().WithTemplate(corev1ac.PodTemplateSpec().WithSpec(pod))), client.FieldOwner("kubectl")))
	f.converge(f.deployment(), drift.Unchanged)
	equal(t, f.pod(), want)
}

func TestChangeUnderAWebhookThatSwapsAVolumeIsNoCorrection(t *testing.T) {
	f := newFixture(t)
	tc.Admit(t, f.Cluster, f.owner.Namespace, func(d *appsv1.Deployment) error {
		d.Spec.Template.Spec.Volumes[0].VolumeSource = corev1.VolumeSource{CSI: &corev1.CSIVolumeSource{Driver: "scratch.example.com"}}
		return nil
	})
	want := f.deployment()
	f.converge(want, drift.Created)
	want.Spec.Template.Spec.Containers[0].Image = "main:2"
	f.converge(want, drift.Updated)
	equal(t, f.pod().Containers[0].Image, "main:2")
}
