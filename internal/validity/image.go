package validity

import (
	"github.com/distribution/reference"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Image refuses what is not the name of an image, the empty text included.
func Image(path *field.Path, image string) field.ErrorList {
	if _, err := reference.ParseNormalizedNamed(image); err != nil {
		return field.ErrorList{field.Invalid(path, image, "write it as [host/]repository[:tag][@digest]")}
	}
	return nil
}
