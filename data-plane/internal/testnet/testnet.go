// Package testnet gives the data plane's tests loopback addresses and certificates of their own.
package testnet

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	mathrand "math/rand/v2"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gatewright/gatewright/data-plane/routing"
	"github.com/gatewright/gatewright/data-plane/routing/stream"
)

// Host returns a loopback address that nothing else is using, so that a test can choose its ports. It needs Linux.
func Host() string {
	return fmt.Sprintf("127.%d.%d.%d", 64+mathrand.N(128), mathrand.N(256), 1+mathrand.N(254))
}

// Must is for setup that has no reason to fail.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Eventually waits for a condition.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting until %s", what)
		}
	}
}

// CA is a certificate authority.
type CA struct {
	PEM   string
	Roots *x509.CertPool
	pair  tls.Certificate
}

// NewCA returns an authority that nobody else trusts.
func NewCA() *CA {
	self := sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: rand.Text()}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}, nil)
	ca := &CA{PEM: self.Chain, Roots: x509.NewCertPool(), pair: Pair(self)}
	ca.Roots.AddCert(ca.pair.Leaf)
	return ca
}

// Issue returns a certificate for DNS names and URIs, good for servers and clients.
func (ca *CA) Issue(names ...string) *routing.Certificate {
	template := &x509.Certificate{Subject: pkix.Name{CommonName: names[0]}}
	for _, name := range names {
		if strings.Contains(name, "://") {
			template.URIs = append(template.URIs, Must(url.Parse(name)))
		} else {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	return sign(template, &ca.pair)
}

// Pair parses a certificate.
func Pair(certificate *routing.Certificate) tls.Certificate {
	return Must(tls.X509KeyPair([]byte(certificate.Chain), []byte(certificate.Key)))
}

func sign(template *x509.Certificate, issuer *tls.Certificate) *routing.Certificate {
	key := Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	encode := func(kind string, der []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	return &routing.Certificate{
		Chain: encode("CERTIFICATE", Must(x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey))),
		Key:   encode("PRIVATE KEY", Must(x509.MarshalPKCS8PrivateKey(key))),
	}
}

// TokenFile writes a token to a file that lasts as long as the test.
func TokenFile(t testing.TB, token string) string {
	t.Helper()
	name := filepath.Join(t.TempDir(), "token")
	if err := os.WriteFile(name, []byte(token), 0o600); err != nil {
		t.Fatal(err)
	}
	return name
}

// Controller serves the config stream with a certificate from ca, until stop or the end of the test.
func Controller(t testing.TB, ca *CA, handle stream.Handler) (address string, stop func()) {
	pair := Pair(ca.Issue(stream.ServerName))
	server := stream.NewServer(func() (*tls.Certificate, error) { return &pair, nil }, handle)
	socket := Must(new(net.ListenConfig).Listen(t.Context(), "tcp", Host()+":0"))
	go server.Serve(socket) //nolint:errcheck // It ends when it is stopped.
	t.Cleanup(server.Stop)
	return socket.Addr().String(), server.Stop
}
