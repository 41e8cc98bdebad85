package main

import (
	"archive/tar"
	"bytes"
	"flag"
	"fmt"
	"io"
	"os"
	"path"
	"runtime"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// The user is numeric because the kubelet cannot check runAsNonRoot against a name.
const nonRoot = "65532:65532"

// program is a local file and its place in the image.
type program struct{ target, source string }

func build(args []string) error {
	config := v1.Config{WorkingDir: "/", Labels: map[string]string{}}
	flags := flag.NewFlagSet("image build", flag.ContinueOnError)
	arch := flags.String("arch", runtime.GOARCH, "the architecture of the programs")
	flags.StringVar(&config.User, "user", nonRoot, "the user that runs the entrypoint, as UID:GID")
	flags.Func("env", "an environment variable, as K=V", func(pair string) error {
		config.Env = append(config.Env, pair)
		return nil
	})
	flags.Func("label", "an image label, as K=V", func(pair string) error {
		key, value, _ := strings.Cut(pair, "=")
		config.Labels[key] = value
		return nil
	})
	output, tag, err := parseOutput(flags, args, "PATH=PROGRAM")
	if err != nil {
		return err
	}
	programs, err := parsePrograms(flags.Args())
	if err != nil {
		return err
	}
	image, err := assemble(*arch, config, programs)
	if err != nil {
		return err
	}
	return tarball.WriteToFile(output, tag, image)
}

func parsePrograms(args []string) ([]program, error) {
	programs := make([]program, 0, len(args))
	for _, arg := range args {
		target, source, ok := strings.Cut(arg, "=")
		if !ok || !path.IsAbs(target) {
			return nil, fmt.Errorf("%q: write a program as /path/in/image=local/file", arg)
		}
		programs = append(programs, program{target: path.Clean(target), source: source})
	}
	return programs, nil
}

// assemble records no time, owner or local path, so equal programs give an equal digest.
func assemble(arch string, config v1.Config, programs []program) (v1.Image, error) {
	files, err := archive(programs)
	if err != nil {
		return nil, err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(files)), nil
	}, tarball.WithCompressedCaching)
	if err != nil {
		return nil, fmt.Errorf("compressing the layer: %w", err)
	}
	config.Entrypoint = []string{programs[0].target}
	base, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: arch, Config: config, RootFS: v1.RootFS{Type: "layers"},
	})
	if err != nil {
		return nil, fmt.Errorf("writing the image's configuration: %w", err)
	}
	return mutate.AppendLayers(base, layer)
}

func archive(programs []program) ([]byte, error) {
	var files bytes.Buffer
	writer := tar.NewWriter(&files)
	for _, p := range programs {
		content, err := os.ReadFile(p.source)
		if err != nil {
			return nil, fmt.Errorf("reading the program for %s: %w", p.target, err)
		}
		if err := addFile(writer, p.target[1:], 0o555, content); err != nil {
			return nil, err
		}
	}
	if err := writer.Close(); err != nil {
		return nil, err
	}
	return files.Bytes(), nil
}
