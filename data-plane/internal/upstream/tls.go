package upstream

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"github.com/gatewright/gatewright/data-plane/routing"
)

// ErrBrokenTLS says that a backend requires TLS that cannot be set up.
var ErrBrokenTLS = errors.New("the backend's TLS settings are not usable")

var errNoRoots = errors.New("it has no CA certificates")

func clientTLS(spec *routing.BackendTLS, client *tls.Certificate) (*tls.Config, error) {
	roots, err := rootsOf(spec)
	if err != nil {
		return nil, err
	}
	if spec.ServerName == "" {
		return nil, errors.New("its TLS settings have no server name")
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: spec.ServerName, RootCAs: roots}
	if spec.ClientCertificate != "" {
		if client == nil {
			return nil, fmt.Errorf("its client certificate %q is missing or invalid", spec.ClientCertificate)
		}
		// Unlike Certificates, this presents it whichever authorities the backend names.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return client, nil }
	}
	if len(spec.DNSNames)+len(spec.URIs) > 0 {
		// crypto/tls can only verify the name that it sends, so VerifyConnection does all the verifying.
		config.InsecureSkipVerify = true
		config.VerifyConnection = func(state tls.ConnectionState) error {
			if err := VerifyChain(state.PeerCertificates, roots, x509.ExtKeyUsageServerAuth); err != nil {
				return err
			}
			return verifyNames(state.PeerCertificates[0], spec)
		}
	}
	return config, nil
}

// rootsOf returns nil for the system's roots.
func rootsOf(spec *routing.BackendTLS) (*x509.CertPool, error) {
	switch {
	case spec.CACerts != "":
		roots := x509.NewCertPool()
		if !roots.AppendCertsFromPEM([]byte(spec.CACerts)) {
			return nil, errors.New("its CA certificates are not PEM")
		}
		return roots, nil
	case spec.SystemRoots:
		return nil, nil
	}
	return nil, errNoRoots
}

// VerifyChain checks a peer's certificates, leaf first, against roots. It checks no name.
func VerifyChain(chain []*x509.Certificate, roots *x509.CertPool, usage x509.ExtKeyUsage) error {
	if len(chain) == 0 {
		return errors.New("the peer sent no certificate")
	}
	intermediates := x509.NewCertPool()
	for _, certificate := range chain[1:] {
		intermediates.AddCert(certificate)
	}
	_, err := chain[0].Verify(x509.VerifyOptions{Roots: roots, Intermediates: intermediates, KeyUsages: []x509.ExtKeyUsage{usage}})
	return err
}

func verifyNames(leaf *x509.Certificate, spec *routing.BackendTLS) error {
	if slices.ContainsFunc(spec.DNSNames, func(name string) bool { return leaf.VerifyHostname(name) == nil }) ||
		slices.ContainsFunc(leaf.URIs, func(uri *url.URL) bool { return slices.Contains(spec.URIs, uri.String()) }) {
		return nil
	}
	return fmt.Errorf("the backend's certificate has none of the names %q", slices.Concat(spec.DNSNames, spec.URIs))
}
