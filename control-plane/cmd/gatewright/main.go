// Command gatewright runs the Gatewright controller.
package main

import (
	"os"

	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"github.com/gatewright/gatewright/control-plane/internal/cli"
)

// version is set by the linker.
var version = "dev"

func main() {
	if cli.New(version).ExecuteContext(signals.SetupSignalHandler()) != nil {
		os.Exit(1)
	}
}
