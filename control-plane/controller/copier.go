package controller

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gatewright/gatewright/control-plane/drift"
	"github.com/gatewright/gatewright/control-plane/internal/copies"
	"github.com/gatewright/gatewright/control-plane/internal/oneline"
	"github.com/gatewright/gatewright/helm"
)

// maxOwners bounds a copy's size, and its writes in a namespace with thousands of Gateways.
const maxOwners = 16

// copyRule is what the Helm values say about copies.
type copyRule struct {
	// names is empty when copies are off.
	names    []string
	selector labels.Selector
}

func newCopyRule(values helm.Values) (rule copyRule, err error) {
	if values.PullSecretCopies.NamespaceSelector != nil {
		for _, secret := range slices.Concat(values.Global.ImagePullSecrets, values.Gateway.ImagePullSecrets) {
			rule.names = append(rule.names, secret.Name)
		}
	}
	slices.Sort(rule.names)
	rule.names = slices.Compact(rule.names)
	rule.selector, err = metav1.LabelSelectorAsSelector(values.PullSecretCopies.NamespaceSelector)
	return rule, err
}

// copier reconciles the pull-secret copies of a namespace, which is a request's name.
type copier struct {
	*gatewayReconciler
	keeper  copies.Keeper
	sources copies.Sources
	bell    bell

	mu sync.Mutex
	// faults are for the status of each Gateway in a namespace.
	faults map[string][]string
}

func (c *copier) Reconcile(ctx context.Context, request reconcile.Request) (result reconcile.Result, err error) {
	namespace := request.Name
	// Namespaces are watched across the cluster, and the copies are not.
	if !includes(c.options.Namespaces, namespace) {
		return result, nil
	}
	platform, err := c.platform(ctx)
	if err != nil {
		return result, nil //nolint:nilerr // Bad values leave the copies alone, and their mend brings another pass.
	}
	// The watches outlive this pass.
	c.sources.Watch(c.bell.lifetime(), platform.copies.names)
	users, err := c.users(ctx, namespace, platform.copies)
	if err != nil {
		return result, err
	}
	var wanted, faults []string
	if len(users) > 0 {
		wanted = platform.copies.names
	}
	var errs []error
	for _, name := range wanted {
		source := c.sources.Get(ctx, name)
		kept, err := c.keeper.Keep(ctx, copies.Copy{Namespace: namespace, Source: source, Labels: platform.Global.ExtraLabels, Owners: references(users)})
		errs = append(errs, err)
		result.RequeueAfter = max(result.RequeueAfter, kept.RetryAfter)
		if kept.Theirs {
			result.RequeueAfter = max(result.RequeueAfter, c.pollSecretsEvery())
		}
		if fault := copyFault(source, kept, ignoreStale(err)); fault != "" {
			faults = append(faults, fmt.Sprintf("Pull secret %s is not copied here, because %s", name, fault))
		}
		if kept.Wrote {
			c.explainCopy(ctx, users[0], kept)
		}
	}
	c.setFaults(ctx, namespace, faults)
	removed, err := c.keeper.Prune(ctx, namespace, c.sources.Namespace, wanted)
	for _, name := range removed {
		log.FromContext(ctx).Info("Removed the copy of Secret " + name)
	}
	return result, oneline.Join(append(errs, err)...)
}

// users are the Gateways for which a namespace gets copies, oldest first.
func (c *copier) users(ctx context.Context, name string, rule copyRule) ([]*gatewayv1.Gateway, error) {
	if len(rule.names) == 0 || name == c.sources.Namespace {
		return nil, nil
	}
	var namespace corev1.Namespace
	if err := c.cache.Get(ctx, client.ObjectKey{Name: name}, &namespace); err != nil || !rule.selector.Matches(labels.Set(namespace.Labels)) {
		return nil, client.IgnoreNotFound(err)
	}
	var list gatewayv1.GatewayList
	if err := c.cache.List(ctx, &list, client.InNamespace(name), client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	slices.SortFunc(list.Items, func(a, b gatewayv1.Gateway) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), strings.Compare(a.Name, b.Name))
	})
	var users []*gatewayv1.Gateway
	for i := 0; i < len(list.Items) && len(users) < maxOwners; i++ {
		gateway := &list.Items[i]
		var class gatewayv1.GatewayClass
		err := c.cache.Get(ctx, client.ObjectKey{Name: string(gateway.Spec.GatewayClassName)}, &class, client.UnsafeDisableDeepCopy)
		if client.IgnoreNotFound(err) != nil {
			return nil, err
		}
		// Pods that outlive their class still pull.
		children, err := c.children(ctx, gateway)
		if err != nil {
			return nil, err
		}
		if gateway.DeletionTimestamp == nil && (class.Spec.ControllerName == c.options.Name || class.Name == "" && len(children) > 0) {
			users = append(users, gateway)
		}
	}
	return users, nil
}

func references(users []*gatewayv1.Gateway) []metav1.OwnerReference {
	owners := make([]metav1.OwnerReference, len(users))
	for i, user := range users {
		owners[i] = metav1.OwnerReference{APIVersion: gatewayv1.GroupVersion.String(), Kind: "Gateway", Name: user.Name, UID: user.UID}
	}
	return owners
}

func copyFault(source copies.Source, kept copies.Result, err error) string {
	switch {
	case err != nil:
		return fmt.Sprintf("of this: %v. The write is retried", err)
	case kept.Theirs:
		return ""
	case source.Fault != "" && kept.Live != nil:
		return source.Fault + ". The last copy stays"
	case kept.RetryAfter > 0:
		return "it has changed too often; if another writer keeps changing it, stop that writer"
	}
	return source.Fault
}

func (c *copier) explainCopy(ctx context.Context, user *gatewayv1.Gateway, kept copies.Result) {
	if len(kept.Tamperers) == 0 {
		c.event(ctx, user, kept.Live, corev1.EventTypeNormal, EventSecretCopied, "Copied Secret "+kept.Live.Annotations[copies.Annotation])
		return
	}
	c.explain(ctx, user, drift.Result{
		Kind: "Secret", Name: kept.Live.Name, Live: kept.Live, Action: drift.Corrected, Drift: &drift.Drift{Fields: []string{"data"}, Managers: kept.Tamperers},
	})
}

func (c *copier) setFaults(ctx context.Context, namespace string, faults []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if slices.Equal(faults, c.faults[namespace]) {
		return
	}
	if c.faults[namespace] = faults; faults == nil {
		delete(c.faults, namespace)
	}
	c.gatewayBell.ring(c.gateways(ctx, namespace))
}

func (c *copier) faultsIn(namespace string) []string {
	if c == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.faults[namespace]
}
