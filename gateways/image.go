package gateways

import (
	"errors"
	"fmt"
	"strings"

	"github.com/distribution/reference"
)

// MirrorImage moves an image under ImageRegistry, keeping its repository, tag
// and digest. With no registry set, or one that it is already under, the image
// stays as it is.
func (g Global) MirrorImage(image string) (string, error) {
	named, err := reference.ParseNormalizedNamed(image)
	if err != nil {
		return "", fmt.Errorf("image %q: %w; write it as [host/]repository[:tag][@digest]", image, err)
	}
	mirror := strings.TrimRight(g.ImageRegistry, "/")
	// Docker Hub goes by two names, and a short name has neither.
	under := mirror + "/"
	if path, hub := strings.CutPrefix(under, "index.docker.io/"); hub {
		under = "docker.io/" + path
	}
	if mirror == "" || strings.HasPrefix(named.String(), under) {
		return image, nil
	}
	return mirror + strings.TrimPrefix(named.String(), reference.Domain(named)), nil
}

func validateRegistry(registry string) error {
	registry = strings.TrimRight(registry, "/")
	host, _, _ := strings.Cut(registry, "/")
	// A first part that does not look like a host would be read as a Docker Hub account.
	_, err := reference.ParseNormalizedNamed(registry + "/image")
	if err != nil || host != "localhost" && !strings.ContainsAny(host, ".:") {
		return errors.New("write it as host[:port][/path], with no scheme and no credentials")
	}
	return nil
}
