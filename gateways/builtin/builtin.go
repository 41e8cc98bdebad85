package builtin

import (
	"net/netip"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/gatewright/gatewright/gateways"
)

// Name selects this data plane.
const Name gateways.DataplaneName = "builtin"

// AdminPort serves the proxy's probes and metrics.
const AdminPort = 19001

// Dataplane is a gateways.Dataplane. Package controller fills in Controller itself.
type Dataplane struct {
	// Image holds /gatewright-proxy. Required.
	Image string
	// Controller is where the proxy gets its routes. Required.
	Controller Controller

	// LogLevel is info if empty.
	LogLevel string
	LogJSON  bool
}

// Controller locates a config stream.
type Controller struct {
	// Address is a host:port that the pods can reach.
	Address string
	// CACert is the PEM of the stream's CA. It is written into the pod template,
	// so a new one replaces the pods.
	CACert string
}

// Name returns Name.
func (Dataplane) Name() gateways.DataplaneName { return Name }

// Support covers every protocol of the Gateway API.
func (Dataplane) Support() gateways.Support {
	return gateways.Support{Protocols: gateways.Protocols(), ReservedPorts: []int32{AdminPort}}
}

// Validate checks d and the settings under builtin.
func (d Dataplane) Validate(settings gateways.Settings) field.ErrorList {
	var errs field.ErrorList
	if d.Image == "" {
		errs = append(errs, field.Required(field.NewPath("image"), "name the image that holds the proxy"))
	}
	if d.Controller.Address == "" || d.Controller.CACert == "" {
		errs = append(errs, field.Invalid(field.NewPath("dataplane"), Name,
			"needs the controller's config stream; turn that on, or choose another data plane"))
	}
	path := field.NewPath("builtin")
	for i, network := range settings.Builtin.TrustedProxies {
		if _, err := netip.ParsePrefix(network); err != nil {
			errs = append(errs, field.Invalid(path.Child("trustedProxies").Index(i), network, "write a network, such as 10.0.0.0/8 or 10.1.2.3/32"))
		}
	}
	if limit := settings.Builtin.MaxConnections; limit != nil && *limit < 1 {
		errs = append(errs, field.Invalid(path.Child("maxConnections"), *limit, "must be 1 or more"))
	}
	return errs
}
