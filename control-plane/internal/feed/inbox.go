package feed

import (
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/gatewright/gatewright/control-plane/internal/wakeup"
	"github.com/gatewright/gatewright/control-plane/translate"
	"github.com/gatewright/gatewright/gateways"
)

// batch is what has happened since the last translation.
type batch struct {
	// objects has nil for a deletion.
	objects map[translate.Ref]gateways.Object
	// changed are Secrets and ConfigMaps, used or not; after a reset, any may have changed.
	changed map[translate.Ref]struct{}
	reset   bool
	classes bool
	// refusals are by Gateway.
	refusals map[types.NamespacedName]map[string]translate.Refusal
}

// inbox lets the watches run on while a batch is translated. A later version
// of an object replaces an earlier one, so it never holds a backlog.
type inbox struct {
	mu    sync.Mutex
	batch batch
	// awaited counts the watches whose first list is still to come.
	awaited int
	wake    wakeup.Signal
}

func newBatch() batch {
	return batch{
		objects: map[translate.Ref]gateways.Object{}, changed: map[translate.Ref]struct{}{},
		refusals: map[types.NamespacedName]map[string]translate.Refusal{},
	}
}

func (i *inbox) put(change func(*batch)) {
	i.mu.Lock()
	defer i.mu.Unlock()
	change(&i.batch)
	i.wake.Send()
}

// await holds translation back until listed is called. A part of the cluster
// would look like deletions, and take routes from running proxies.
func (i *inbox) await() (listed func()) {
	i.put(func(*batch) { i.awaited++ })
	return sync.OnceFunc(func() { i.put(func(*batch) { i.awaited-- }) })
}

func (i *inbox) take() (taken batch, complete bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	taken, i.batch = i.batch, newBatch()
	return taken, i.awaited == 0
}
