package testconsul

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/consul/api"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"

	tc "github.com/gatewright/gatewright/internal/testcluster"
)

// AuthMethod is the Kubernetes auth method of a Server with ACLs, named as by a Consul chart whose global.name is consul.
const AuthMethod = "consul-k8s-component-auth-method"

// Login logs in as a pod of that ServiceAccount would, and returns the token's secret.
func (s *Server) Login(namespace, serviceAccount string) (string, error) {
	token, _, err := s.Client.ACL().Login(&api.ACLLoginParams{
		AuthMethod:  AuthMethod,
		BearerToken: jwt("system:serviceaccount:" + namespace + ":" + serviceAccount),
	}, nil)
	if err != nil {
		return "", err
	}
	return token.SecretID, nil
}

// addAuthMethod has Consul ask a stand-in for the API server, which believes every token.
func (s *Server) addAuthMethod(t testing.TB) {
	t.Helper()
	mux := http.NewServeMux()
	mux.HandleFunc("POST /apis/authentication.k8s.io/v1/tokenreviews", reviewToken)
	mux.HandleFunc("GET /api/v1/namespaces/{namespace}/serviceaccounts/{name}", func(w http.ResponseWriter, r *http.Request) {
		var account corev1.ServiceAccount
		account.Namespace, account.Name = r.PathValue("namespace"), r.PathValue("name")
		answer(w, account)
	})
	kubernetes := httptest.NewTLSServer(mux)
	t.Cleanup(kubernetes.Close)

	method := &api.ACLAuthMethod{Name: AuthMethod, Type: "kubernetes", Config: (&api.KubernetesAuthMethodConfig{
		Host:              kubernetes.URL,
		CACert:            string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: kubernetes.Certificate().Raw})),
		ServiceAccountJWT: jwt("consul"),
	}).RenderToConfig()}
	// An old agent starts in its legacy ACL mode.
	tc.Eventually(t, func() error {
		_, _, err := s.Client.ACL().AuthMethodCreate(method, nil)
		return err
	})
}

// jwt has the user's name in place of a signature. Consul checks only the form.
func jwt(user string) string {
	return jwtClaims + base64.RawURLEncoding.EncodeToString([]byte(user))
}

var jwtClaims = base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"RS256"}`)) + "." + base64.RawURLEncoding.EncodeToString([]byte("{}")) + "."

func reviewToken(w http.ResponseWriter, r *http.Request) {
	var review authenticationv1.TokenReview
	body, err := io.ReadAll(r.Body)
	if err == nil {
		_, _, err = scheme.Codecs.UniversalDeserializer().Decode(body, nil, &review)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	user, err := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(review.Spec.Token, jwtClaims))
	review.Status.Authenticated, review.Status.User.Username = err == nil, string(user)
	answer(w, review)
}

var meshWrite = regexp.MustCompile(`(?m)^\s*(mesh|operator)\s*=\s*"write"`)

// writesMesh stands in for the check of a right that an old agent does not know.
func (s *Server) writesMesh(secret string) bool {
	if secret == "" {
		return false
	}
	token, _, err := s.Client.ACL().TokenReadSelf(&api.QueryOptions{Token: secret})
	return err == nil && slices.ContainsFunc(token.Policies, func(link *api.ACLTokenPolicyLink) bool {
		policy, _, err := s.Client.ACL().PolicyRead(link.ID, nil)
		return err == nil && meshWrite.MatchString(policy.Rules)
	})
}

func answer(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // The client has gone.
}
