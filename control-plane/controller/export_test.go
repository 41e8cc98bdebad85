package controller

import (
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// View is the reconcilers' cache, and what it is to hold.
type View struct {
	client.Reader
	Kinds map[client.Object]cache.ByObject
}

// ViewOf returns nil for all but one of the runnables that Add adds.
func ViewOf(runnable manager.Runnable) *View {
	if b, ok := runnable.(background); ok {
		return &View{b.view.GetCache(), cachedKinds(b.health.options)}
	}
	return nil
}
