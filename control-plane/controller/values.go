package controller

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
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
	expires time.Time
	last    platform
	err     error
	// secrets are the texts that were read with the values.
	secrets map[secretKey]string
}

type secretKey struct{ name, key string }

type platform struct {
	gateways.Platform
	// The sources say where Consul's CA certificate and the token came from; empty if none is needed.
	caSource, tokenSource string
	token                 string
	copies                copyRule
}

func (v *values) read(ctx context.Context) (platform, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	var configMap corev1.ConfigMap
	if err := v.cache.Get(ctx, v.key, &configMap, client.UnsafeDisableDeepCopy); client.IgnoreNotFound(err) != nil {
		return platform{}, err
	}
	version := "version " + configMap.ResourceVersion
	changed := version != v.version
	if !changed && (len(v.secrets) == 0 || time.Now().Before(v.expires)) {
		return v.last, v.err
	}
	v.version, v.expires = version, time.Now().Add(pollEvery)
	v.last, v.err = v.load(ctx, &configMap)
	if changed && v.err != nil {
		v.log.Error(v.err, "leaving all Gateways as they are")
	} else if changed {
		v.log.Info("read the Helm values", "configMap", v.key)
	}
	return v.last, v.err
}

func (v *values) load(ctx context.Context, configMap *corev1.ConfigMap) (platform, error) {
	text, found := configMap.Data[helm.ValuesKey]
	if !found {
		return platform{}, fmt.Errorf("the Helm values are missing: there is no ConfigMap %s with the key %s; run helm upgrade to restore it",
			v.key, helm.ValuesKey)
	}
	parsed, err := helm.ParseStored([]byte(text))
	if err != nil {
		return platform{}, fmt.Errorf("the Helm values in ConfigMap %s: %w", v.key, err)
	}
	copies, err := newCopyRule(parsed)
	if err != nil {
		return platform{}, err
	}
	before := v.secrets
	v.secrets = map[secretKey]string{}
	// A failure here is the consul data plane's alone.
	read := func(name, key string, needed bool) (text, source string) {
		if !needed {
			return "", ""
		}
		source = fmt.Sprintf("key %s of Secret %s/%s", key, v.key.Namespace, name)
		var secret corev1.Secret
		ctx, cancel := context.WithTimeout(ctx, pollEvery/2)
		defer cancel()
		err := v.direct.Get(ctx, client.ObjectKey{Namespace: v.key.Namespace, Name: name}, &secret)
		if text = string(secret.Data[key]); err != nil {
			source += ": " + err.Error()
		}
		// An API server that does not answer takes nothing away.
		if client.IgnoreNotFound(err) != nil {
			text = before[secretKey{name, key}]
		}
		v.secrets[secretKey{name, key}] = text
		return text, source
	}
	ca, caSource := read(parsed.ConsulCASecret())
	token, tokenSource := read(parsed.ConsulTokenSecret())
	return platform{Platform: parsed.Platform(ca), caSource: caSource, token: strings.TrimSpace(token), tokenSource: tokenSource, copies: copies}, nil
}

// expire has the next read start afresh if the values use this Secret, and reports whether they do.
func (v *values) expire(secret client.ObjectKey) bool {
	if secret.Namespace != v.key.Namespace {
		return false
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	for used := range v.secrets {
		if used.name == secret.Name {
			v.expires = time.Time{}
			return true
		}
	}
	return false
}
