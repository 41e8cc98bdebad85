package main

import (
	"flag"
	"fmt"
	"os"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// index joins the archives that build wrote into one OCI archive.
func index(args []string) error {
	flags := flag.NewFlagSet("image index", flag.ContinueOnError)
	output, tag, err := parseOutput(flags, args, "image")
	if err != nil {
		return err
	}
	images, err := join(flags.Args())
	if err != nil {
		return err
	}
	folder, err := os.MkdirTemp("", "image")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder) //nolint:errcheck // It is only a copy.
	path, err := layout.Write(folder, empty.Index)
	if err != nil {
		return err
	}
	// containerd takes the name as it stands, and the kubelet asks for Docker Hub as docker.io.
	full := tag.Name()
	if tag.RegistryStr() == name.DefaultRegistry {
		full = "docker.io/" + tag.RepositoryStr() + ":" + tag.TagStr()
	}
	if err := path.AppendIndex(images, layout.WithAnnotations(map[string]string{
		"io.containerd.image.name": full, "org.opencontainers.image.ref.name": tag.TagStr(),
	})); err != nil {
		return err
	}
	return pack(folder, output)
}

func join(files []string) (v1.ImageIndex, error) {
	// The images have Docker's media types, and some registries refuse a mixture.
	images := mutate.IndexMediaType(empty.Index, types.DockerManifestList)
	sources := map[string]string{}
	for _, file := range files {
		image, err := tarball.ImageFromPath(file, nil)
		if err != nil {
			return nil, fmt.Errorf("reading %s: %w", file, err)
		}
		config, err := image.ConfigFile()
		if err != nil {
			return nil, fmt.Errorf("reading %s: %w", file, err)
		}
		platform := config.Platform()
		if other, taken := sources[platform.String()]; taken {
			return nil, fmt.Errorf("%s and %s are both for %s: name one image for each platform", other, file, platform)
		}
		sources[platform.String()] = file
		images = mutate.AppendManifests(images, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: platform}})
	}
	return images, nil
}
