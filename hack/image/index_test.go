package main

import (
	"bytes"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

// buildIndex joins images whose one program holds the text "for ARCH".
func buildIndex(t *testing.T, architectures ...string) (string, error) {
	t.Helper()
	output := filepath.Join(t.TempDir(), "index.tar")
	args := []string{"index", "-o", output, "-tag", "team/app:1"}
	for _, arch := range architectures {
		program := filepath.Join(t.TempDir(), "program")
		must(t, os.WriteFile(program, []byte("for "+arch), 0o600))
		must(t, run([]string{"build", "-o", program + ".tar", "-tag", "team/app:1", "-arch", arch, "/app=" + program}))
		args = append(args, program+".tar")
	}
	return output, run(args)
}

func TestEachPlatformPullsItsOwnImageFromAPushedIndex(t *testing.T) {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	file, err := buildIndex(t, "amd64", "arm64")
	must(t, err)
	var printed strings.Builder
	must(t, push(t.Context(), &printed, file, []string{server.Listener.Addr().String() + "/team/app:1"}))
	ref, err := name.NewDigest(strings.TrimSpace(printed.String()))
	must(t, err)

	for _, arch := range []string{"amd64", "arm64"} {
		image, err := remote.Image(ref, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: arch}))
		must(t, err)
		files, err := io.ReadAll(mutate.Extract(image))
		must(t, err)
		if !bytes.Contains(files, []byte("for "+arch)) {
			t.Errorf("%s got another's program", arch)
		}
	}
}

func TestEqualImagesGiveAnEqualIndex(t *testing.T) {
	var archives [2][]byte
	for i := range archives {
		file, err := buildIndex(t, "amd64", "arm64")
		must(t, err)
		archives[i], err = os.ReadFile(file)
		must(t, err)
	}
	if !bytes.Equal(archives[0], archives[1]) {
		t.Error("the archive depends on where or when it was built")
	}
}

func TestTwoImagesForOnePlatformAreRefused(t *testing.T) {
	if _, err := buildIndex(t, "arm64", "arm64"); err == nil || !strings.Contains(err.Error(), "both for linux/arm64") {
		t.Errorf("got %v", err)
	}
}
