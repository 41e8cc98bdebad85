package diagnose

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/distribution/reference"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// keyring is what a pod's pull secrets offer for one image.
type keyring struct {
	// matching and others name the usable Secrets with and without a credential for the image.
	matching, others []string
	faults           []Finding
	// private is text that no message may repeat.
	private []string
}

type credential struct {
	Password string `json:"password"`
	Auth     string `json:"auth"`
}

func (d *Doctor) readKeyring(ctx context.Context, pod *corev1.Pod, image reference.Named) keyring {
	var keys keyring
	for _, ref := range pod.Spec.ImagePullSecrets {
		var secret corev1.Secret
		err := d.secrets.Get(ctx, client.ObjectKey{Namespace: pod.Namespace, Name: ref.Name}, &secret)
		switch {
		case apierrors.IsNotFound(err):
			keys.fault(PullSecretMissing, "Secret %s is missing from namespace %s; create it there, since a pull secret works only in its own namespace",
				ref.Name, pod.Namespace)
		case err != nil:
			keys.fault(ImagePullFailed, "Secret %s could not be checked: %v", ref.Name, err)
		default:
			keys.add(&secret, image)
		}
	}
	return keys
}

func (k *keyring) fault(reason, format string, args ...any) {
	k.faults = append(k.faults, Finding{Reason: reason, Message: fmt.Sprintf(format, args...)})
}

func (k *keyring) add(secret *corev1.Secret, image reference.Named) {
	const mend = "create it again with kubectl create secret docker-registry"
	var config struct {
		Auths map[string]credential `json:"auths"`
	}
	var err error
	switch secret.Type {
	case corev1.SecretTypeDockerConfigJson:
		err = json.Unmarshal(secret.Data[corev1.DockerConfigJsonKey], &config)
	case corev1.SecretTypeDockercfg:
		err = json.Unmarshal(secret.Data[corev1.DockerConfigKey], &config.Auths)
	default:
		k.fault(PullSecretInvalid, "Secret %s in namespace %s has type %s, not %s; %s",
			secret.Name, secret.Namespace, secret.Type, corev1.SecretTypeDockerConfigJson, mend)
		return
	}
	if err != nil {
		// The decoder's error can quote the content.
		k.fault(PullSecretInvalid, "Secret %s in namespace %s is not a Docker configuration; %s", secret.Name, secret.Namespace, mend)
		return
	}
	servers := slices.Sorted(maps.Keys(config.Auths))
	for _, server := range servers {
		entry := config.Auths[server]
		pair, _ := base64.StdEncoding.DecodeString(entry.Auth)
		_, password, _ := strings.Cut(string(pair), ":")
		k.private = append(k.private, entry.Auth, entry.Password, password)
	}
	if slices.ContainsFunc(servers, func(server string) bool { return serves(server, image) }) {
		k.matching = append(k.matching, secret.Name)
	} else {
		k.others = append(k.others, secret.Name)
	}
}

// redact covers a registry or proxy that repeats what it was sent.
func (k *keyring) redact(text string) string {
	for _, private := range k.private {
		if private != "" {
			text = strings.ReplaceAll(text, private, "[redacted]")
		}
	}
	return text
}

// serves matches as the kubelet does: the host label by label with wildcards,
// the port exactly, and the path as a prefix.
func serves(server string, image reference.Named) bool {
	_, bare, hadScheme := strings.Cut(server, "://")
	if !hadScheme {
		bare = server
	}
	key, err := url.Parse("https://" + bare)
	if err != nil {
		return false
	}
	prefix := key.Path
	if strings.HasPrefix(prefix, "/v1/") || strings.HasPrefix(prefix, "/v2/") {
		prefix = prefix[len("/v1"):]
	}
	if key.Host == "index.docker.io" {
		key.Host = "docker.io"
	}
	target := url.URL{Host: reference.Domain(image)}
	sameHost := slices.EqualFunc(strings.Split(key.Hostname(), "."), strings.Split(target.Hostname(), "."), func(pattern, label string) bool {
		matched, _ := path.Match(pattern, label)
		return matched
	})
	return sameHost && key.Port() == target.Port() && strings.HasPrefix("/"+reference.Path(image), prefix)
}
