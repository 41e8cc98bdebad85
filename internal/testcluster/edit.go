package testcluster

import (
	"reflect"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

// Put creates or changes the objects of a YAML text, in a namespace.
func (c *Cluster) Put(t testing.TB, namespace, text string) {
	t.Helper()
	for document := range strings.SplitSeq(text, "\n---\n") {
		object := &unstructured.Unstructured{}
		Must(t, yaml.Unmarshal([]byte(document), object))
		object.SetNamespace(namespace)
		Must(t, c.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("author"), client.ForceOwnership))
	}
}

// Read returns the live object of like's kind and name.
func Read[T client.Object](t testing.TB, c *Cluster, like T) (T, error) {
	live, _ := reflect.TypeAssert[T](reflect.New(reflect.TypeOf(like).Elem()))
	return live, c.Get(t.Context(), client.ObjectKeyFromObject(like), live)
}

// Live is Read for an object that must exist.
func Live[T client.Object](t testing.TB, c *Cluster, like T) T {
	t.Helper()
	live, err := Read(t, c, like)
	Must(t, err)
	return live
}

// Edit changes the live object as the named field manager, and returns the result.
func Edit[T client.Object](t testing.TB, c *Cluster, manager string, like T, change func(T)) T {
	t.Helper()
	return edit(t, c, like, change, func(live T) error { return c.Update(t.Context(), live, client.FieldOwner(manager)) })
}

// EditStatus is Edit for the status subresource.
func EditStatus[T client.Object](t testing.TB, c *Cluster, manager string, like T, change func(T)) T {
	t.Helper()
	return edit(t, c, like, change, func(live T) error { return c.Status().Update(t.Context(), live, client.FieldOwner(manager)) })
}

func edit[T client.Object](t testing.TB, c *Cluster, like T, change func(T), write func(T) error) (live T) {
	t.Helper()
	backoff := retry.DefaultRetry
	backoff.Steps = 100
	Must(t, retry.RetryOnConflict(backoff, func() error {
		live = Live(t, c, like)
		change(live)
		return write(live)
	}))
	return live
}
