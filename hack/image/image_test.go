package main

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// buildArchive packs two programs from a new folder, with the given modification time.
func buildArchive(t *testing.T, modified time.Time, flags ...string) string {
	t.Helper()
	source, output := filepath.Join(t.TempDir(), "program"), filepath.Join(t.TempDir(), "image.tar")
	must(t, os.WriteFile(source, []byte("content"), 0o600))
	must(t, os.Chtimes(source, modified, modified))
	must(t, run(slices.Concat([]string{"build", "-o", output, "-tag", "team/app:1"}, flags, []string{"/first=" + source, "/second=" + source})))
	return output
}

func TestEqualProgramsGiveAnEqualArchive(t *testing.T) {
	older, err := os.ReadFile(buildArchive(t, time.Unix(1e9, 0)))
	must(t, err)
	newer, err := os.ReadFile(buildArchive(t, time.Now()))
	must(t, err)
	if !bytes.Equal(older, newer) {
		t.Error("the archive depends on where or when the program was built")
	}
}

func TestTheImageRunsItsFirstProgramAsANumericUser(t *testing.T) {
	for user, flags := range map[string][]string{"65532:65532": nil, "0:0": {"-user", "0:0"}} {
		image, err := tarball.ImageFromPath(buildArchive(t, time.Now(), flags...), nil)
		must(t, err)
		file, err := image.ConfigFile()
		must(t, err)
		if got := file.Config; got.User != user || !slices.Equal(got.Entrypoint, []string{"/first"}) {
			t.Errorf("with %v: user %q, entrypoint %q", flags, got.User, got.Entrypoint)
		}
	}
}

func TestPushUsesDockerCredentialsAndSaysWhenTheyAreMissing(t *testing.T) {
	store := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "right" {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		store.ServeHTTP(w, r)
	}))
	defer server.Close()
	host, docker := server.Listener.Addr().String(), t.TempDir()
	t.Setenv("DOCKER_CONFIG", docker)
	pushWith := func(password string) error {
		config := fmt.Appendf(nil, `{"auths": {%q: {"username": "u", "password": %q}}}`, host, password)
		must(t, os.WriteFile(filepath.Join(docker, "config.json"), config, 0o600))
		return push(t.Context(), io.Discard, buildArchive(t, time.Now()), []string{host + "/team/app:1"})
	}

	if err := pushWith("wrong"); err == nil || !strings.Contains(err.Error(), "docker login "+host) {
		t.Errorf("with a wrong password: %v", err)
	}
	must(t, pushWith("right"))
}
