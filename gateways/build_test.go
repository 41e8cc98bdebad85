package gateways_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gatewright/gatewright/gateways"
	"github.com/gatewright/gatewright/gateways/custom"
	"github.com/gatewright/gatewright/internal/golden"
	"github.com/gatewright/gatewright/internal/testcluster"
)

func TestObjectsMatchTheGoldenFiles(t *testing.T) {
	paths, err := filepath.Glob(filepath.Join("testdata", "*.in.yaml"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no input: %v", err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			text, err := os.ReadFile(path)
			testcluster.Must(t, err)
			file := parse[struct {
				Gateway  *gatewayv1.Gateway
				Global   gateways.Global
				Settings gateways.Settings
			}](t, string(text))
			in := gateways.Input{Gateway: file.Gateway, Global: file.Global, Settings: file.Settings, Dataplane: custom.New()}
			golden.Equal(t, strings.TrimSuffix(path, ".in.yaml")+".golden.yaml", build(t, in))
		})
	}
}

func TestTheOneObjectFunctionsAgreeWithBuild(t *testing.T) {
	in := input()
	in.Global.ImagePullSecrets = []gateways.PullSecret{{Name: "reg"}}
	in.Settings.Autoscaling.MaxReplicas, in.Settings.PodDisruptionBudget.Enabled = new(int32(2)), new(true)
	autoscaler, autoscalerErr := gateways.HorizontalPodAutoscaler(in)
	budget, budgetErr := gateways.PodDisruptionBudget(in)
	account, accountErr := gateways.ServiceAccount(in)
	deployment, deploymentErr := gateways.Deployment(in)
	service, serviceErr := gateways.Service(in)
	testcluster.Must(t, errors.Join(accountErr, deploymentErr, serviceErr, autoscalerErr, budgetErr))
	equal(t, "objects", []gateways.Object{account, deployment, service, autoscaler, budget}, build(t, in).All())

	in.Settings.Replicas = new(int32(-1))
	_, accountErr = gateways.ServiceAccount(in)
	_, deploymentErr = gateways.Deployment(in)
	_, serviceErr = gateways.Service(in)
	for _, err := range []error{accountErr, deploymentErr, serviceErr} {
		says(t, err, "replicas")
	}
}

func TestObjectsShareNoMemoryWithEachOther(t *testing.T) {
	objects, want := build(t, input()), build(t, input())
	clear(objects.ServiceAccount.Labels)
	objects.ServiceAccount.OwnerReferences[0].Name = "other"
	clear(objects.Deployment.Labels)
	clear(objects.Deployment.Spec.Selector.MatchLabels)
	equal(t, "pod template", objects.Deployment.Spec.Template, want.Deployment.Spec.Template)
	equal(t, "Service", objects.Service, want.Service)
}

func TestAGatewayCanChangeClassAndKeepItsNameAndSelector(t *testing.T) {
	in := input()
	before := build(t, in)
	in.Name, in.Gateway.Spec.GatewayClassName = before.Deployment.Name, "other"
	after := build(t, in)
	for _, object := range after.All() {
		equal(t, "name", object.GetName(), "edge-mesh")
		equal(t, "class", object.GetLabels()[gateways.ClassLabel], "other")
	}
	equal(t, "ServiceAccount", after.Deployment.Spec.Template.Spec.ServiceAccountName, "edge-mesh")
	equal(t, "selector", after.Deployment.Spec.Selector, before.Deployment.Spec.Selector)
}

func TestAnotherManagerSelectsOnlyItsOwnPods(t *testing.T) {
	in := input()
	in.Manager = "other-mesh"
	objects := build(t, in)
	want := map[string]string{gateways.ManagedByLabel: "other-mesh", gateways.GatewayLabel: "edge"}
	equal(t, "Deployment", objects.Deployment.Spec.Selector.MatchLabels, want)
	equal(t, "Service", objects.Service.Spec.Selector, want)
}

// The linter sees only direct imports; an importer pays for the indirect ones too.
func TestTheLibraryImportsNoKubernetesClient(t *testing.T) {
	output, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "./...").Output()
	testcluster.Must(t, err)
	packages := strings.Fields(string(output))
	if !slices.Contains(packages, "k8s.io/api/core/v1") {
		t.Fatalf("go list names too little: %v", packages)
	}
	for _, name := range packages {
		if strings.HasPrefix(name, "k8s.io/client-go") || strings.HasPrefix(name, "sigs.k8s.io/controller-runtime") {
			t.Errorf("the library imports %s", name)
		}
	}
}
