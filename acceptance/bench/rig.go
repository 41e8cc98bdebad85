package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"strings"

	"github.com/go-logr/logr"
	"github.com/prometheus/procfs"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	runtimelog "sigs.k8s.io/controller-runtime/pkg/log"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

const (
	// localIP is on the loopback device, but outside the range that an EndpointSlice refuses.
	localIP     = "10.201.0.1"
	backendPort = 7000
	backendBody = "hello from the backend"
)

// rig is what the sections share: an API server, the controller and a backend.
// Nothing stops them but the end of the PID namespace.
type rig struct {
	options
	client.Client

	kubeconfig string
	// A measured proxy has proxyCore to itself. wrk and the backend share loadCores.
	proxyCore, loadCores string
	// large is the Gateway that grows to all the routes, in Gatewright's class.
	large *gateway
}

func newRig(ctx context.Context, o options) (*rig, error) {
	r := &rig{options: o}
	log.Print("starting an API server, the controller and the backend")
	for _, step := range []func(context.Context) error{r.splitCores, makeNetwork, r.startAPIServer, r.startController, r.startBackend} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	var err error
	r.large, err = r.newGateway(ctx, "large", gatewrightClass, 8000)
	return r, err
}

func (r *rig) splitCores(context.Context) error {
	self, err := procfs.Self()
	if err != nil {
		return err
	}
	status, err := self.NewStatus()
	if err != nil {
		return err
	}
	var cores []string
	for _, core := range status.CpusAllowedList {
		cores = append(cores, strconv.FormatUint(core, 10))
	}
	if len(cores) < 2 {
		return errors.New("the benchmark needs two cores: one for the proxy, and one for the load")
	}
	r.proxyCore, r.loadCores = cores[len(cores)-1], strings.Join(cores[:len(cores)-1], ",")
	return nil
}

func makeNetwork(ctx context.Context) error {
	if _, err := output(ctx, "ip", "link", "set", "lo", "up"); err != nil {
		return err
	}
	_, err := output(ctx, "ip", "address", "add", localIP+"/32", "dev", "lo")
	return err
}

func (r *rig) startAPIServer(context.Context) error {
	runtimelog.SetLogger(logr.Discard())
	// etcd's files go in the run's folder, since nothing will be left to remove them.
	if err := os.Setenv("TMPDIR", r.folder); err != nil {
		return err
	}
	env := envtest.Environment{
		UseExistingCluster: new(false), CRDDirectoryPaths: []string{r.crds}, ErrorIfCRDPathMissing: true,
		ControlPlaneStartTimeout: lifetime, CRDInstallOptions: envtest.CRDInstallOptions{MaxTime: lifetime},
	}
	env.ControlPlane.GetAPIServer().Configure().Set("advertise-address", localIP)
	config, err := env.Start()
	if err != nil {
		return err
	}
	config.QPS = -1
	if r.kubeconfig, err = r.write("kubeconfig", string(env.KubeConfig)); err != nil {
		return err
	}
	if err := gatewayv1.Install(scheme.Scheme); err != nil {
		return err
	}
	r.Client, err = client.New(config, client.Options{})
	return err
}

// startBackend has HAProxy answer by itself, which costs the load's core least.
func (r *rig) startBackend(ctx context.Context) error {
	config, err := r.write("backend.cfg", haproxyDefaults+fmt.Sprintf(`
frontend backend
  bind %s:%d
  http-request return status 200 content-type text/plain string %q
`, localIP, backendPort, backendBody))
	if err != nil {
		return err
	}
	_, err = r.start(ctx, "backend", nil, pinned(r.loadCores, "haproxy", "-f", config)...)
	return err
}

// describe names the hardware and the versions, for the figures to be quoted with.
func (r *rig) describe(ctx context.Context) []string {
	model := runtime.GOARCH
	if fs, err := procfs.NewDefaultFS(); err == nil {
		if cpus, err := fs.CPUInfo(); err == nil && len(cpus) > 0 {
			model = cpus[0].ModelName
		}
	}
	facts := []string{fmt.Sprintf("%d cores of %s", runtime.NumCPU(), model), runtime.Version()}
	for _, command := range [][]string{{"traefik", "version"}, {"haproxy", "-v"}, {"wrk", "--version"}} {
		// wrk fails after it has printed its version.
		text, _ := output(ctx, command...)
		facts = append(facts, command[0]+" "+regexp.MustCompile(`\d+\.\d+\.\d+`).FindString(text))
	}
	return facts
}
