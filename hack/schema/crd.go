package main

import (
	"errors"

	apiextv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-tools/pkg/crd"
	"sigs.k8s.io/yaml"
)

var configKind = schema.GroupKind{Group: "gatewright.io", Kind: "GatewayConfig"}

func renderCRD(c *catalog) ([]byte, error) {
	c.parser.NeedCRDFor(configKind, nil)
	definition, ok := c.parser.CustomResourceDefinitions[configKind]
	if !ok {
		return nil, errors.New("no GatewayConfig type in " + apiPkg)
	}
	crd.FixTopLevelMetadata(definition)
	// Helm does not template crds/, so the labels cannot name a release.
	definition.Labels = map[string]string{"app.kubernetes.io/name": "gatewright"}

	// The real type would print an empty status.
	data, err := yaml.Marshal(struct {
		metav1.TypeMeta `json:",inline"`
		Metadata        metav1.ObjectMeta                     `json:"metadata"`
		Spec            apiextv1.CustomResourceDefinitionSpec `json:"spec"`
	}{definition.TypeMeta, definition.ObjectMeta, definition.Spec})
	return append([]byte("# "+notice+"\n"), data...), err
}
