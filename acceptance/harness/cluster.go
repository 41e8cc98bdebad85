// Package harness drives the cluster that acceptance/cluster/launch started. It knows the product
// only as a user does, and reaches pods only through the API server, as Docker Desktop requires.
package harness

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

const (
	// patience outlasts the kubelet's first pull back-offs of 10, 20 and 40 seconds.
	patience = 2 * time.Minute
	interval = 400 * time.Millisecond
)

// Cluster is the test cluster, as its administrator.
type Cluster struct {
	client.Client

	clientset  kubernetes.Interface
	kubeconfig string

	releaseMutex sync.Mutex
	// shared is true while the release has the values that parallel tests expect.
	shared bool
}

// Connect opens the launcher's cluster. It ignores KUBECONFIG, so that a stray `go test`
// cannot reach the user's own cluster.
func Connect() (*Cluster, error) {
	state := os.Getenv("CLUSTER_STATE")
	if state == "" {
		return nil, errors.New("there is no test cluster: run `make acceptance`, which starts one")
	}
	log.SetLogger(logr.Discard())
	c := &Cluster{kubeconfig: filepath.Join(state, "kubeconfig")}
	config, err := clientcmd.BuildConfigFromFlags("", c.kubeconfig)
	if err != nil {
		return nil, fmt.Errorf("reading the test cluster's kubeconfig: %w", err)
	}
	config.QPS, config.Timeout = -1, 20*time.Second
	kinds := runtime.NewScheme()
	if err := errors.Join(scheme.AddToScheme(kinds), gatewayv1.Install(kinds)); err != nil {
		return nil, err
	}
	if c.Client, err = client.New(config, client.Options{Scheme: kinds, FieldOwner: "acceptance"}); err != nil {
		return nil, err
	}
	if c.clientset, err = kubernetes.NewForConfig(config); err != nil {
		return nil, err
	}
	return c, nil
}

// Await repeats check until all its assertions hold.
func Await(t *testing.T, what string, check func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, patience, interval, "waiting for %s", what)
}

// Run runs kubectl or helm against the test cluster, and returns what it printed on both streams.
func (c *Cluster) Run(ctx context.Context, program string, args ...string) (string, error) {
	var output bytes.Buffer
	command := exec.CommandContext(ctx, program, append([]string{"--kubeconfig", c.kubeconfig}, args...)...)
	command.Stdout, command.Stderr = &output, &output
	if err := command.Run(); err != nil {
		return output.String(), fmt.Errorf("%s %s: %w\n%s", program, strings.Join(args, " "), err, &output)
	}
	return output.String(), nil
}

// Kubectl runs the real kubectl, whose field managers mark a write as a person's.
func (c *Cluster) Kubectl(t *testing.T, args ...string) string {
	t.Helper()
	output, err := c.Run(t.Context(), "kubectl", args...)
	require.NoError(t, err)
	return output
}

// createForTest creates an object and deletes it when the test ends.
func (c *Cluster) createForTest(t *testing.T, object client.Object) {
	t.Helper()
	require.NoError(t, c.Create(t.Context(), object))
	t.Cleanup(func() {
		assert.NoError(t, client.IgnoreNotFound(c.Delete(context.WithoutCancel(t.Context()), object)))
	})
}

// logKubectl adds the output of kubectl to the test's log. It works during clean-up too.
func (c *Cluster) logKubectl(t *testing.T, args ...string) {
	output, err := c.Run(context.WithoutCancel(t.Context()), "kubectl", args...)
	if err != nil {
		output = err.Error()
	}
	t.Logf("kubectl %s\n%s", strings.Join(args, " "), output)
}
