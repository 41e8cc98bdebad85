package acceptance

import (
	"fmt"
	"os"
	"testing"

	"github.com/gatewright/gatewright/acceptance/harness"
)

var cluster *harness.Cluster

func TestMain(m *testing.M) {
	var err error
	if cluster, err = harness.Connect(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	m.Run()
}
