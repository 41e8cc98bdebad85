package controller

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/gatewright/gatewright/gateways"
	"github.com/gatewright/gatewright/helm"
)

// pollEvery spaces the reads of Secrets, which are not watched.
const pollEvery = 10 * time.Second

// errUnwatched marks a fault whose mend brings no event.
var errUnwatched = errors.New("it is checked again shortly")

// values reads the platform from the chart's ConfigMap, once for each version.
type values struct {
	key           client.ObjectKey
	cache, direct client.Reader
	log           logr.Logger

	mu      sync.Mutex
	version string
	// expires is set when the platform includes a Secret's certificate.
	expires  time.Time
	platform gateways.Platform
	err      error
}

func (v *values) read(ctx context.Context) (gateways.Platform, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	var configMap corev1.ConfigMap
	if err := v.cache.Get(ctx, v.key, &configMap, client.UnsafeDisableDeepCopy); client.IgnoreNotFound(err) != nil {
		return gateways.Platform{}, err
	}
	version := "version " + configMap.ResourceVersion
	if version == v.version && (v.expires.IsZero() || time.Now().Before(v.expires)) {
		return v.platform, v.err
	}
	v.expires = time.Time{}
	platform, err := v.load(ctx, &configMap)
	switch {
	case err == nil && version != v.version:
		v.log.Info("read the Helm values", "configMap", v.key)
	case err != nil && (v.err == nil || v.err.Error() != err.Error()):
		v.log.Error(err, "leaving all Gateways as they are")
	}
	v.version, v.platform, v.err = version, platform, err
	return platform, err
}

func (v *values) load(ctx context.Context, configMap *corev1.ConfigMap) (gateways.Platform, error) {
	text, found := configMap.Data[helm.ValuesKey]
	if !found {
		return gateways.Platform{}, fmt.Errorf("the Helm values are missing: there is no ConfigMap %s with the key %s; run helm upgrade to restore it",
			v.key, helm.ValuesKey)
	}
	parsed, err := helm.Parse([]byte(text))
	if err != nil {
		return gateways.Platform{}, fmt.Errorf("the Helm values in ConfigMap %s: %w", v.key, err)
	}
	certificates := ""
	if name, key, needed := parsed.ConsulCASecret(); needed {
		v.expires = time.Now().Add(pollEvery)
		if certificates, err = v.readCertificates(ctx, name, key); err != nil {
			return gateways.Platform{}, fmt.Errorf("global.tls.caCert: %w; %w", err, errUnwatched)
		}
	}
	return parsed.Platform(certificates), nil
}

// readCertificates takes nothing else from the Secret, since the result goes into pod specs.
func (v *values) readCertificates(ctx context.Context, name, key string) (string, error) {
	var secret corev1.Secret
	err := v.direct.Get(ctx, client.ObjectKey{Namespace: v.key.Namespace, Name: name}, &secret)
	if apierrors.IsNotFound(err) {
		return "", fmt.Errorf("there is no Secret %s in namespace %s; create it, or correct secretName", name, v.key.Namespace)
	} else if err != nil {
		return "", err
	}
	var certificates []byte
	for block, rest := pem.Decode(secret.Data[key]); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			certificates = append(certificates, pem.EncodeToMemory(block)...)
		}
	}
	if len(certificates) == 0 {
		return "", fmt.Errorf("the key %s of Secret %s holds no PEM certificate; correct secretKey", key, name)
	}
	return string(certificates), nil
}
