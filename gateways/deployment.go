package gateways

import (
	"cmp"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Deployment returns the Deployment of a Gateway's pods.
func Deployment(in Input) (*appsv1.Deployment, error) {
	objects, err := Build(in)
	return objects.Deployment, err
}

func (in Input) deployment(meta metav1.ObjectMeta, pod Pod) (*appsv1.Deployment, error) {
	spec, err := in.podSpec(pod)
	if err != nil {
		return nil, err
	}
	return &appsv1.Deployment{
		TypeMeta:   metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"},
		ObjectMeta: meta,
		Spec: appsv1.DeploymentSpec{
			Replicas: in.Settings.Replicas,
			Selector: &metav1.LabelSelector{MatchLabels: in.selector()},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{
					Labels:      meta.Labels,
					Annotations: overlay(meta.Annotations, pod.Annotations),
				},
				Spec: *spec,
			},
		},
	}, nil
}

// podSpec is the one place where global values meet a data plane's containers.
func (in Input) podSpec(pod Pod) (*corev1.PodSpec, error) {
	if len(pod.Containers) == 0 {
		return nil, fmt.Errorf("data plane %s supplied no container", in.Dataplane.Name())
	}
	spec := (&corev1.PodSpec{
		ServiceAccountName: in.Name,
		// Pods copy their ServiceAccount's list only when they are created.
		// Naming the secrets here too is what replaces a stuck pod.
		ImagePullSecrets: in.pullSecrets(),
		// A Service named after a program's own variables, such as CONSUL_HTTP, would overwrite them.
		EnableServiceLinks: new(false),
		Containers:         pod.Containers,
		InitContainers:     pod.InitContainers,
		Volumes:            pod.Volumes,
	}).DeepCopy()
	if pod.NoAPIToken {
		spec.AutomountServiceAccountToken = new(false)
	}

	spec.Containers[0].Image = cmp.Or(in.Settings.Image, spec.Containers[0].Image)
	resources := &spec.Containers[0].Resources
	resources.Requests = overlay(resources.Requests, in.Settings.Resources.Requests)
	resources.Limits = overlay(resources.Limits, in.Settings.Resources.Limits)
	merged := Resources{Requests: resources.Requests, Limits: resources.Limits}
	if err := merged.validate(field.NewPath("resources")).ToAggregate(); err != nil {
		return nil, err
	}

	var images []*string
	for _, container := range containers(spec) {
		container.ImagePullPolicy = cmp.Or(container.ImagePullPolicy, in.Global.ImagePullPolicy)
		images = append(images, &container.Image)
	}
	for _, volume := range spec.Volumes {
		if volume.Image != nil {
			volume.Image.PullPolicy = cmp.Or(volume.Image.PullPolicy, in.Global.ImagePullPolicy)
			images = append(images, &volume.Image.Reference)
		}
	}
	for _, image := range images {
		var err error
		if *image, err = in.Global.MirrorImage(*image); err != nil {
			return nil, err
		}
	}
	secure(spec, in.Global.OpenShift)
	return spec, nil
}

func containers(spec *corev1.PodSpec) []*corev1.Container {
	var all []*corev1.Container
	for _, list := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range list {
			all = append(all, &list[i])
		}
	}
	return all
}
