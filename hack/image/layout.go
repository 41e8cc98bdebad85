package main

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// pushable is an image or an index.
type pushable interface {
	RawManifest() ([]byte, error)
	Digest() (v1.Hash, error)
}

// pack writes a folder as an archive that records no time or owner.
func pack(folder, file string) error {
	var packed bytes.Buffer
	writer, files := tar.NewWriter(&packed), os.DirFS(folder)
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(files, name)
		if err != nil {
			return err
		}
		return addFile(writer, name, 0o644, content)
	})
	if err := errors.Join(err, writer.Close()); err != nil {
		return err
	}
	return os.WriteFile(file, packed.Bytes(), 0o644)
}

func addFile(writer *tar.Writer, name string, mode int64, content []byte) error {
	if err := writer.WriteHeader(&tar.Header{Name: name, Mode: mode, Size: int64(len(content))}); err != nil {
		return err
	}
	_, err := writer.Write(content)
	return err
}

// load reads what build or index wrote. The result reads from scratch, an empty folder.
func load(file, scratch string) (pushable, error) {
	if err := unpack(file, scratch); err != nil {
		return nil, err
	}
	outer, err := layout.ImageIndexFromPath(scratch)
	if errors.Is(err, fs.ErrNotExist) {
		return tarball.ImageFromPath(file, nil)
	}
	if err != nil {
		return nil, err
	}
	manifest, err := outer.IndexManifest()
	if err != nil {
		return nil, err
	}
	if len(manifest.Manifests) != 1 {
		return nil, fmt.Errorf("it holds %d images, want one", len(manifest.Manifests))
	}
	return outer.ImageIndex(manifest.Manifests[0].Digest)
}

func unpack(file, folder string) error {
	packed, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(folder)
	if err != nil {
		return err
	}
	defer root.Close() //nolint:errcheck // Each file has been closed.
	for reader := tar.NewReader(bytes.NewReader(packed)); ; {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if header.Typeflag != tar.TypeReg {
			continue
		}
		content, err := io.ReadAll(reader)
		if err := errors.Join(err, root.MkdirAll(path.Dir(header.Name), 0o700), root.WriteFile(header.Name, content, 0o600)); err != nil {
			return err
		}
	}
}
