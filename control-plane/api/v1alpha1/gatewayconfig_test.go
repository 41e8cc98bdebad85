package v1alpha1_test

import (
	"encoding/json"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gatewright/gatewright/control-plane/api/v1alpha1"
)

// An empty list means "none", while an absent one means the default.
func TestEmptyListsAndZeroReplicasSurviveACopyAndEncoding(t *testing.T) {
	const spec = `{"replicas":0,"custom":{"initContainers":[],"volumes":[]},"infrastructure":{"deniedKeys":[]},` +
		`"drift":{"ignore":[],"interactiveManagers":[]}}`
	var config v1alpha1.GatewayConfig
	if err := json.Unmarshal([]byte(`{"spec":`+spec+`}`), &config); err != nil {
		t.Fatal(err)
	}
	got, err := json.Marshal(config.DeepCopy().Spec)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(spec, string(got)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
