package conformance

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"sigs.k8s.io/gateway-api/conformance/utils/suite"
	"sigs.k8s.io/gateway-api/pkg/features"
)

// tally counts each test once. The suite's report counts a test in every profile
// that has it, and leaves out those that belong to none. It also prints each result
// at once, where `go test` would wait for the last.
type tally struct {
	mutex                        sync.Mutex
	passed, failed, notRun, mesh []string
}

func (r *tally) record(t *testing.T, test suite.ConformanceTest, _ *suite.ConformanceTestSuite) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	switch {
	case t.Failed():
		r.failed = append(r.failed, test.ShortName)
		fmt.Println("Failed:", test.ShortName)
	case !t.Skipped():
		r.passed = append(r.passed, test.ShortName)
		fmt.Println("Passed:", test.ShortName)
	case slices.Contains(test.Features, features.SupportMesh):
		r.mesh = append(r.mesh, test.ShortName)
	default:
		r.notRun = append(r.notRun, test.ShortName)
	}
}

func (r *tally) summary() string {
	text := fmt.Sprintf("Gateway tests: %d passed, %d failed, %d not run. Mesh tests, which do not apply: %d.\n",
		len(r.passed), len(r.failed), len(r.notRun), len(r.mesh))
	if len(r.failed) > 0 {
		text += "All failures: " + strings.Join(r.failed, " ") + "\n"
	}
	if len(r.notRun) > 0 {
		text += "Not run: " + strings.Join(r.notRun, " ") + "\n"
	}
	return text
}
