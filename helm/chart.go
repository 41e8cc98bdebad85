package helm

import (
	"cmp"
	_ "embed"
	"regexp"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/gatewright/gatewright/gateways"
)

//go:embed gatewright/Chart.yaml
var chart string

// appVersion is the tag of the image when the values name none.
var appVersion = regexp.MustCompile(`(?m)^appVersion: *"?([^"\s]+)`).FindStringSubmatch(chart)[1]

// Reference is the image before the mirror. The template gatewright.image is its twin.
func (i Image) Reference() string {
	image := cmp.Or(i.Repository, "gatewright/gatewright")
	if i.Tag != "" || i.Digest == "" {
		image += ":" + cmp.Or(i.Tag, appVersion)
	}
	if i.Digest != "" {
		image += "@" + i.Digest
	}
	return image
}

// streamAddress is that of the chart's Service. The template gatewright.serviceName is its twin.
func (r Release) streamAddress() string {
	name := "gatewright-controller"
	if r.Name != "gatewright" {
		name = r.Name + "-" + name
	}
	if len(validation.IsDNS1035Label(name)) > 0 {
		name = gateways.Shorten("gatewright-controller", r.Name)
	}
	return name + "." + r.Namespace + ".svc:9443"
}
