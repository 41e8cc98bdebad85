package controller

import (
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gatewright/gatewright/control-plane/api/v1alpha1"
	"github.com/gatewright/gatewright/control-plane/internal/feed"
	"github.com/gatewright/gatewright/control-plane/internal/requirements"
)

// Permissions lists every right that the reconcilers use, and ExtraPermissions.
func Permissions(o Options) []authorizationv1.ResourceAttributes {
	var r rights
	r.add(scope{}, gatewayv1.GroupName, "gatewayclasses", "list", "watch")
	r.add(scope{}, gatewayv1.GroupName, "gatewayclasses/status", "update")
	for _, in := range scopes(o.Namespaces) {
		r.add(in, gatewayv1.GroupName, "gateways", "list", "watch")
		r.add(in, gatewayv1.GroupName, "gateways/status", "update")
		// OpenShift asks for this before it accepts blockOwnerDeletion.
		r.add(in, gatewayv1.GroupName, "gateways/finalizers", "update")
		// An apply is a patch, and needs create as well when the object is new.
		owned := []string{"get", "list", "watch", "create", "patch", "delete"}
		r.add(in, "", "serviceaccounts", owned...)
		r.add(in, "", "services", owned...)
		r.add(in, "apps", "deployments", owned...)
		r.add(in, "autoscaling", "horizontalpodautoscalers", owned...)
		r.add(in, "policy", "poddisruptionbudgets", owned...)
		r.add(in, "", "pods", "list", "watch", "delete")
		r.add(in, "apps", "replicasets", "get")
		r.add(in, "", "secrets", "get")
		r.add(in, "events.k8s.io", "events", "create")
	}
	for _, in := range scopes(o.configNamespaces()) {
		r.add(in, v1alpha1.GroupVersion.Group, "gatewayconfigs", "list", "watch")
	}
	if o.Values.Name != "" {
		r.add(o.Values, "", "configmaps", "list", "watch")
	}
	// Copies and routes both need these.
	if o.Values.Name != "" || o.Stream.on() {
		r.add(scope{}, "", "namespaces", "list", "watch")
		for _, in := range scopes(o.Namespaces) {
			r.add(in, "", "secrets", "list", "watch")
		}
	}
	if o.Stream.on() {
		r.addRouting(o)
	}
	return slices.Concat(r, o.ExtraPermissions)
}

func (r *rights) addRouting(o Options) {
	r.add(scope{}, "apiextensions.k8s.io", "customresourcedefinitions", "list", "watch")
	r.add(scope{}, "authentication.k8s.io", "tokenreviews", "create")
	r.add(scope{Namespace: o.Stream.Secret.Namespace}, "", "secrets", "create")
	r.add(o.Stream.Secret, "", "secrets", "list", "watch", "update")
	for _, in := range scopes(o.Namespaces) {
		r.add(in, "discovery.k8s.io", "endpointslices", "list", "watch")
		r.add(in, "", "configmaps", "get", "list", "watch")
		for _, kind := range feed.Kinds {
			r.add(in, gatewayv1.GroupName, kind.Resource, "list", "watch")
			if kind.HasStatus {
				r.add(in, gatewayv1.GroupName, kind.Resource+"/status", "update")
			}
		}
	}
}

// CopyPermissions are needed besides, while pullSecretCopies copies the named
// Secrets. The values turn that on with no restart, so they are not checked at
// start; a Gateway's status names one that is missing.
func CopyPermissions(o Options, names ...string) []authorizationv1.ResourceAttributes {
	var r rights
	for _, in := range scopes(o.Namespaces) {
		r.add(in, "", "secrets", "create", "update", "delete")
	}
	for _, name := range names {
		r.add(scope{Namespace: o.Values.Namespace, Name: name}, "", "secrets", "list", "watch")
	}
	return r
}

// ConsulPermissions are needed besides, while the values name Consul. The Secrets
// are those of its CA and of the token. Like CopyPermissions, they are not checked at start.
func ConsulPermissions(o Options, secrets ...string) []authorizationv1.ResourceAttributes {
	var r rights
	for _, in := range scopes(o.Namespaces) {
		r.add(in, "", "secrets", "create", "patch", "delete")
		r.add(in, "", "pods", "get")
	}
	for _, name := range secrets {
		r.add(scope{Namespace: o.Values.Namespace, Name: name}, "", "secrets", "get")
	}
	return r
}

// LeaderElectionPermissions are what a manager needs to hold the named Lease.
func LeaderElectionPermissions(lease types.NamespacedName) []authorizationv1.ResourceAttributes {
	var r rights
	r.add(scope{Namespace: lease.Namespace}, "coordination.k8s.io", "leases", "create")
	r.add(lease, "coordination.k8s.io", "leases", "get", "update")
	r.add(scope{Namespace: lease.Namespace}, "", "events", "create", "patch")
	return r
}

// scope is the cluster, a namespace, or one object in it.
type scope = types.NamespacedName

func scopes(namespaces []string) []scope {
	if len(namespaces) == 0 {
		namespaces = []string{metav1.NamespaceAll}
	}
	all := make([]scope, len(namespaces))
	for i, namespace := range namespaces {
		all[i].Namespace = namespace
	}
	return all
}

type rights []authorizationv1.ResourceAttributes

func (r *rights) add(in scope, group, resource string, verbs ...string) {
	resource, subresource, _ := strings.Cut(resource, "/")
	for _, verb := range verbs {
		*r = append(*r, authorizationv1.ResourceAttributes{
			Namespace: in.Namespace, Name: in.Name, Group: group, Resource: resource, Subresource: subresource, Verb: verb,
		})
	}
}

func requiredCRDs() []requirements.CRD {
	const mend = "install the Gateway API CRDs; those of the Consul chart do not serve v1"
	gatewayAPI := schema.GroupVersion(gatewayv1.GroupVersion)
	return []requirements.CRD{
		{GroupVersionResource: gatewayAPI.WithResource("gatewayclasses"), Mend: mend},
		{GroupVersionResource: gatewayAPI.WithResource("gateways"), Mend: mend},
		{GroupVersionResource: v1alpha1.GroupVersion.WithResource("gatewayconfigs"), Mend: "apply the chart's crds folder"},
	}
}
