package testconsul

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"math/big"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/version"

	tc "github.com/gatewright/gatewright/internal/testcluster"
)

// agent is a running `consul agent -dev`.
type agent struct {
	// current says that it knows every kind of config entry that a gateway needs.
	current                   bool
	httpAddress, httpsAddress string
	managementToken           string
	certificate               *tls.Certificate
	certificatePEM            string
}

func startAgent(t testing.TB, options Options) *agent {
	t.Helper()
	program := os.Getenv("CONSUL_BIN")
	if program == "" {
		t.Fatal("CONSUL_BIN is not set: run `make test`, or set it to what `hack/tool consul` prints")
	}
	release := releaseOf(t, program)
	a := &agent{current: release.AtLeast(version.MajorMinor(1, 19)), httpAddress: tc.Address(t)}
	dir := t.TempDir()

	ports := fmt.Sprintf("http = %s, server = %s, serf_lan = %s, serf_wan = -1, dns = -1, grpc = -1",
		port(t, a.httpAddress), port(t, tc.Address(t)), port(t, tc.Address(t)))
	managementKey := "master"
	if release.AtLeast(version.MajorMinor(1, 14)) {
		ports += ", grpc_tls = -1"
		managementKey = "initial_management"
	}
	config := `
		node_name = "server"
		bind_addr = "127.0.0.1"
		client_addr = "127.0.0.1"
		disable_update_check = true
		log_level = "warn"
	`
	if options.ACLs {
		a.managementToken = "7e57c0de-0000-4000-8000-000000000000"
		config += fmt.Sprintf("primary_datacenter = \"dc1\"\nacl { enabled = true, default_policy = \"deny\", tokens { %s = %q } }\n",
			managementKey, a.managementToken)
	}
	if options.TLS {
		a.httpsAddress = tc.Address(t)
		ports += ", https = " + port(t, a.httpsAddress)
		config += a.certify(t, dir)
	}
	config += "ports { " + ports + " }\n"

	logPath := filepath.Join(dir, "log")
	log, err := os.Create(logPath)
	tc.Must(t, err)
	command := exec.CommandContext(t.Context(), program, "agent", "-dev", "-hcl", config)
	command.Stdout, command.Stderr, command.SysProcAttr = log, log, endWithParent()
	tc.Must(t, command.Start())
	t.Cleanup(func() {
		_ = command.Wait() // The end of the test's context has killed it.
		tc.Must(t, log.Close())
		if text, err := os.ReadFile(logPath); err == nil && t.Failed() {
			t.Logf("Consul's log:\n%s", text)
		}
	})
	return a
}

func releaseOf(t testing.TB, program string) *version.Version {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), program, "version").Output()
	if err != nil {
		t.Fatalf("CONSUL_BIN does not run: %v", err)
	}
	var text string
	_, err = fmt.Sscanf(string(output), "Consul %s", &text)
	tc.Must(t, err)
	release, err := version.ParseGeneric(text)
	tc.Must(t, err)
	return release
}

func port(t testing.TB, address string) string {
	t.Helper()
	_, port, err := net.SplitHostPort(address)
	tc.Must(t, err)
	return port
}

// certify makes a certificate that is its own CA, and returns the agent's settings for it.
func (a *agent) certify(t testing.TB, dir string) string {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	tc.Must(t, err)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(24 * time.Hour),
		DNSNames: []string{ServerName}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		IsCA: true, BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	tc.Must(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	tc.Must(t, err)
	a.certificate = &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}
	a.certificatePEM = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))

	certFile, keyFile := filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key")
	tc.Must(t, os.WriteFile(certFile, []byte(a.certificatePEM), 0o600))
	tc.Must(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), 0o600))
	return fmt.Sprintf("cert_file = %q\nkey_file = %q\n", certFile, keyFile)
}

func (a *agent) proxy() http.Handler {
	return &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(&url.URL{Scheme: "http", Host: a.httpAddress}) },
		Transport: &http.Transport{MaxIdleConnsPerHost: 32},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			http.Error(w, err.Error(), http.StatusBadGateway)
		},
	}
}
