package custom

import "github.com/gatewright/gatewright/gateways"

// Name selects this data plane.
const Name gateways.DataplaneName = "custom"

// New returns the data plane.
func New() gateways.Dataplane { return dataplane{} }

type dataplane struct{}

func (dataplane) Name() gateways.DataplaneName { return Name }

func (dataplane) Support() gateways.Support {
	return gateways.Support{Protocols: gateways.Protocols()}
}

func (dataplane) Pod(in gateways.PodInput) gateways.Pod {
	custom := in.Settings.Custom
	return gateways.Pod{Containers: custom.Containers, InitContainers: custom.InitContainers, Volumes: custom.Volumes}
}
