package main

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"gomodules.xyz/jsonpatch/v2"
	admissionv1 "k8s.io/api/admission/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

// mirror rewrites pod specs as the registry policies of many clusters do.
type mirror struct{ host, secret string }

func (m mirror) rewrite(request *admissionv1.AdmissionRequest) ([]byte, error) {
	var (
		pod        corev1.Pod
		deployment appsv1.Deployment
		object     any = &pod
	)
	spec, path := &pod.Spec, "/spec"
	if request.Kind.Kind == "Deployment" {
		object, spec, path = &deployment, &deployment.Spec.Template.Spec, "/spec/template/spec"
	}
	if err := json.Unmarshal(request.Object.Raw, object); err != nil {
		return nil, fmt.Errorf("decoding the %s: %w", request.Kind.Kind, err)
	}

	var patch []jsonpatch.Operation
	for field, containers := range map[string][]corev1.Container{"initContainers": spec.InitContainers, "containers": spec.Containers} {
		for i, container := range containers {
			_, repository, _ := strings.Cut(container.Image, "/")
			patch = append(patch, jsonpatch.NewOperation("replace", fmt.Sprintf("%s/%s/%d/image", path, field, i), m.host+"/"+repository))
		}
	}
	if secret := (corev1.LocalObjectReference{Name: m.secret}); !slices.Contains(spec.ImagePullSecrets, secret) {
		patch = append(patch, jsonpatch.NewOperation("add", path+"/imagePullSecrets", append(spec.ImagePullSecrets, secret)))
	}
	return json.Marshal(patch)
}
