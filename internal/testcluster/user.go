package testcluster

import (
	"fmt"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// User has exactly the permissions that it was last granted.
type User struct {
	Config  *rest.Config
	name    string
	cluster *Cluster
	// granted holds each namespace that has a role for the user; "" is the cluster.
	granted map[string][]authorizationv1.ResourceAttributes
}

// NewUser returns a user with these permissions.
func (c *Cluster) NewUser(t testing.TB, permissions []authorizationv1.ResourceAttributes) *User {
	t.Helper()
	user := &User{Config: rest.CopyConfig(c.Config), name: "user-" + rand.String(8), cluster: c}
	user.Config.Impersonate.UserName = user.name
	user.Grant(t, permissions)
	return user
}

// Grant replaces the user's permissions, and returns once the new ones are in force.
func (u *User) Grant(t testing.TB, permissions []authorizationv1.ResourceAttributes) {
	t.Helper()
	before := u.granted
	u.granted = map[string][]authorizationv1.ResourceAttributes{}
	for namespace := range before {
		u.granted[namespace] = nil
	}
	for _, permission := range permissions {
		u.granted[permission.Namespace] = append(u.granted[permission.Namespace], permission)
	}
	for namespace, list := range u.granted {
		// A right that only this version of the role has shows when the authoriser has seen it.
		marker := authorizationv1.ResourceAttributes{Namespace: namespace, Verb: "mark", Resource: "version-" + rand.String(8)}
		var rules []rbacv1.PolicyRule
		for _, p := range append(list, marker) {
			rules = append(rules, rbacv1.PolicyRule{
				APIGroups: []string{p.Group}, Resources: []string{strings.TrimSuffix(p.Resource+"/"+p.Subresource, "/")},
				Verbs: []string{p.Verb}, ResourceNames: strings.Fields(p.Name),
			})
		}
		meta := metav1.ObjectMeta{Namespace: namespace, Name: u.name}
		subjects := []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: u.name}}
		var role, binding client.Object = &rbacv1.Role{ObjectMeta: meta, Rules: rules},
			&rbacv1.RoleBinding{ObjectMeta: meta, Subjects: subjects, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: u.name}}
		if namespace == "" {
			role = &rbacv1.ClusterRole{ObjectMeta: meta, Rules: rules}
			binding = &rbacv1.ClusterRoleBinding{ObjectMeta: meta, Subjects: subjects, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: u.name}}
		}
		// An update creates a role or a binding that does not exist.
		Must(t, u.cluster.Update(t.Context(), role))
		Must(t, u.cluster.Update(t.Context(), binding))
		Eventually(t, func() error {
			review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{User: u.name, ResourceAttributes: &marker}}
			if err := u.cluster.Create(t.Context(), review); err != nil || review.Status.Allowed {
				return err
			}
			return fmt.Errorf("the role of %s in %q is not in force", u.name, namespace)
		})
	}
}
