package consul

import (
	"regexp"

	"github.com/distribution/reference"
	"k8s.io/apimachinery/pkg/util/version"
)

// features are what differs between releases of consul-dataplane. The zero
// value suits every release from 1.5.3 on.
type features struct {
	// gracefulAddr: the -graceful-addr flag exists. An unknown flag is fatal.
	gracefulAddr bool
	// plainBinaries: the programs carry no file capability. Those that do cannot
	// be started without NET_BIND_SERVICE, whatever ports they bind.
	plainBinaries bool
}

// releaseTag leaves out pre-releases and dates, which promise no feature.
var releaseTag = regexp.MustCompile(`^v?(\d\.\d+(?:\.\d+)?)(?:-(?:ubi|fips[\d-]*\d|fips))*$`)

func tagOf(image string) string {
	ref, err := reference.ParseNormalizedNamed(image)
	if tagged, hasTag := ref.(reference.Tagged); err == nil && hasTag {
		return tagged.Tag()
	}
	return ""
}

func featuresOf(tag string) features {
	match := releaseTag.FindStringSubmatch(tag)
	if match == nil {
		return features{}
	}
	// A tag such as 1.8 counts as 1.8.0, the oldest that a node may have cached.
	release, err := version.ParseGeneric(match[1])
	if err != nil {
		return features{}
	}
	from := func(oldest string) bool { return release.AtLeast(version.MustParseGeneric(oldest)) }
	return features{
		gracefulAddr:  from("1.9.0"),
		plainBinaries: from("1.8.3") || from("1.7.6") && !from("1.8.0"),
	}
}
