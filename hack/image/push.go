package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

// push uploads the archive under each name, and prints each name with its digest.
func push(ctx context.Context, out io.Writer, file string, refs []string) error {
	scratch, err := os.MkdirTemp("", "image")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch) //nolint:errcheck // It is only a copy.
	image, err := load(file, scratch)
	if err != nil {
		return fmt.Errorf("reading %s: %w", file, err)
	}
	digest, err := image.Digest()
	if err != nil {
		return fmt.Errorf("reading %s: %w", file, err)
	}
	for _, ref := range refs {
		// Strict, so that a name without a host does not go to Docker Hub by accident.
		tag, err := name.NewTag(ref, name.StrictValidation)
		if err != nil {
			return fmt.Errorf("%q: write the name in full, as host/repository:tag: %w", ref, err)
		}
		err = remote.Push(tag, image, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain))
		if refused(err) {
			return fmt.Errorf("pushing %s: %w; run `docker login %s` as a user who may push there", ref, err, tag.RegistryStr())
		}
		if err != nil {
			return fmt.Errorf("pushing %s: %w", ref, err)
		}
		if _, err := fmt.Fprintf(out, "%s@%s\n", ref, digest); err != nil {
			return err
		}
	}
	return nil
}

func refused(err error) bool {
	reply, ok := errors.AsType[*transport.Error](err)
	return ok && (reply.StatusCode == http.StatusUnauthorized || reply.StatusCode == http.StatusForbidden)
}
