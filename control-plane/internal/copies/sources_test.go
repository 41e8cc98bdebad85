package copies_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/gatewright/gatewright/control-plane/internal/copies"
	tc "github.com/gatewright/gatewright/internal/testcluster"
)

func TestASourceThatMayNotBeReadSaysSoUntilItMay(t *testing.T) {
	cluster := tc.Shared(t)
	user := cluster.NewUser(t, nil)
	core, err := corev1client.NewForConfig(user.Config)
	tc.Must(t, err)
	sources := copies.Sources{Client: core.RESTClient(), Namespace: cluster.Namespace(t), Changed: func() {}, FirstRead: time.Hour}
	sources.Watch(t.Context(), []string{"registry"})
	ctx, cancel := context.WithTimeout(t.Context(), tc.Patience)
	defer cancel()
	says := func(text string) error {
		if fault := sources.Get(ctx, "registry").Fault; !strings.Contains(fault, text) {
			return fmt.Errorf("the fault %q lacks %q", fault, text)
		}
		return nil
	}
	tc.Must(t, says("RBAC"))
	// The refusal ended the wait, and no time limit.
	tc.Must(t, ctx.Err())

	user.Grant(t, []authorizationv1.ResourceAttributes{{Verb: "list", Resource: "secrets"}, {Verb: "watch", Resource: "secrets"}})
	tc.Eventually(t, func() error { return says("it is missing") })
}
