// Command image packs static programs into a container image, and pushes one, without Docker.
//
//	image build -o FILE -tag REF [-arch ARCH] [-user UID:GID] [-env K=V] [-label K=V] PATH=PROGRAM...
//	image index -o FILE -tag REF IMAGE...
//	image push FILE REF...
//
// The first PATH is the entrypoint. Index joins images of different architectures.
// Push takes either kind of file, and its credentials from Docker's configuration.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	switch {
	case len(args) > 0 && args[0] == "build":
		return build(args[1:])
	case len(args) > 0 && args[0] == "index":
		return index(args[1:])
	case len(args) > 2 && args[0] == "push":
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
		defer stop()
		return push(ctx, os.Stdout, args[1], args[2:])
	default:
		return errors.New("usage: image build -o FILE -tag REF PATH=PROGRAM... | image index -o FILE -tag REF IMAGE... | image push FILE REF")
	}
}

// parseOutput adds the flags that build and index share, and parses args, which must end in an operand.
func parseOutput(flags *flag.FlagSet, args []string, operand string) (file string, tag name.Tag, err error) {
	flags.StringVar(&file, "o", "", "the archive to write")
	ref := flags.String("tag", "", "the name under which the archive loads")
	if err := flags.Parse(args); err != nil {
		return "", tag, err
	}
	if file == "" || flags.NArg() == 0 {
		return "", tag, fmt.Errorf("%s needs -o FILE and at least one %s", strings.TrimPrefix(flags.Name(), "image "), operand)
	}
	if tag, err = name.NewTag(*ref); err != nil {
		return "", tag, fmt.Errorf("-tag %q is not an image name: %w", *ref, err)
	}
	return file, tag, nil
}
