package gateways

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// PullSecret names a Secret that holds registry credentials.
// +kubebuilder:object:generate=true
type PullSecret struct {
	// The Secret's name.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
}

// UnmarshalJSON takes both forms that Helm charts use: "a" and {"name": "a"}.
func (p *PullSecret) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, &p.Name) == nil {
		return nil
	}
	var object corev1.LocalObjectReference
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if decoder.Decode(&object) != nil {
		// The entry is not quoted: people paste whole credentials here.
		return errors.New("imagePullSecrets: write each entry as a Secret's name, or as {name: ...} with no other key")
	}
	p.Name = object.Name
	return nil
}

// pullSecrets lists the global names, then those of the settings, each once.
func (in Input) pullSecrets() []corev1.LocalObjectReference {
	var refs []corev1.LocalObjectReference
	for _, secret := range slices.Concat(in.Global.ImagePullSecrets, in.Settings.ImagePullSecrets) {
		if ref := corev1.LocalObjectReference(secret); !slices.Contains(refs, ref) {
			refs = append(refs, ref)
		}
	}
	return refs
}
