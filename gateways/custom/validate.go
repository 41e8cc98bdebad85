package custom

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/gatewright/gatewright/gateways"
	"github.com/gatewright/gatewright/internal/validity"
)

// Validate catches the common slips, and the repeated list keys that
// server-side apply cannot express. The API server judges the rest.
func (dataplane) Validate(settings gateways.Settings) field.ErrorList {
	path, custom := field.NewPath("custom"), settings.Custom
	var c checker
	if len(custom.Containers) == 0 {
		c.add(field.Required(path.Child("containers"), "the custom data plane needs at least one container"))
	}
	volumes, containers := sets.New[string](), sets.New[string]()
	for i, volume := range custom.Volumes {
		c.name(path.Child("volumes").Index(i).Child("name"), volume.Name, volumes)
		if volume.Image != nil {
			c.image(path.Child("volumes").Index(i).Child("image", "reference"), volume.Image.Reference)
		}
	}
	check := func(path *field.Path, list []corev1.Container) {
		for i, container := range list {
			c.name(path.Index(i).Child("name"), container.Name, containers)
			c.container(path.Index(i), container, volumes)
		}
	}
	check(path.Child("initContainers"), custom.InitContainers)
	check(path.Child("containers"), custom.Containers)
	return c.errs
}

type checker struct{ errs field.ErrorList }

func (c *checker) add(err *field.Error) { c.errs = append(c.errs, err) }

func (c *checker) unique(path *field.Path, key string, seen sets.Set[string]) {
	if seen.Has(key) {
		c.add(field.Duplicate(path, key))
	}
	seen.Insert(key)
}

func (c *checker) name(path *field.Path, name string, seen sets.Set[string]) {
	if len(validation.IsDNS1123Label(name)) > 0 {
		c.add(field.Invalid(path, name, "must be 1 to 63 lower-case letters, digits or '-'"))
	}
	c.unique(path, name, seen)
}

func (c *checker) image(path *field.Path, image string) {
	c.errs = append(c.errs, validity.Image(path, image)...)
}

func (c *checker) container(path *field.Path, container corev1.Container, volumes sets.Set[string]) {
	c.image(path.Child("image"), container.Image)
	names, ports, mounts := sets.New[string](), sets.New[string](), sets.New[string]()
	for i, env := range container.Env {
		c.unique(path.Child("env").Index(i).Child("name"), env.Name, names)
	}
	for i, port := range container.Ports {
		for _, problem := range validation.IsValidPortNum(int(port.ContainerPort)) {
			c.add(field.Invalid(path.Child("ports").Index(i).Child("containerPort"), port.ContainerPort, problem))
		}
		c.unique(path.Child("ports").Index(i), fmt.Sprintf("%d/%s", port.ContainerPort, cmp.Or(port.Protocol, corev1.ProtocolTCP)), ports)
	}
	for i, mount := range container.VolumeMounts {
		mountPath := path.Child("volumeMounts").Index(i)
		if !volumes.Has(mount.Name) {
			c.add(field.Invalid(mountPath.Child("name"), mount.Name, "add a volume of this name to custom.volumes"))
		}
		c.unique(mountPath.Child("mountPath"), mount.MountPath, mounts)
	}
}
