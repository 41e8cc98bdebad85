package controller

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/gatewright/gatewright/control-plane/drift"
)

// maxSeries bounds one Gateway's correction metrics, whose labels others choose.
const maxSeries = 32

const maxRevived = 64

// notebook holds the little that is remembered of each Gateway between passes.
type notebook struct {
	mu    sync.Mutex
	pages map[types.NamespacedName]*notes
}

// notes belong to the one worker that has a Gateway.
type notes struct {
	gateway types.NamespacedName
	// outdated is the version that our last status write replaced.
	outdated string
	// revived are the last pods that we deleted, which the cache may still show.
	revived []types.UID
	// replicaSets tells, by the UIDs of a Deployment and a ReplicaSet, whether the one controls the other.
	replicaSets map[[2]types.UID]bool
	// noCertificates says that the Secret for Consul's certificates is known to be gone.
	noCertificates bool
	// series and reasons are the metrics to delete with the Gateway. The notebook's lock guards series.
	series  [][]string
	reasons []string
}

func (n *notebook) of(gateway client.Object) *notes {
	n.mu.Lock()
	defer n.mu.Unlock()
	key := client.ObjectKeyFromObject(gateway)
	if n.pages == nil {
		n.pages = map[types.NamespacedName]*notes{}
	}
	if n.pages[key] == nil {
		n.pages[key] = &notes{gateway: key}
	}
	return n.pages[key]
}

func (n *notebook) forget(gateway types.NamespacedName) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if page := n.pages[gateway]; page != nil {
		page.countProblems(nil)
		for _, labels := range page.series {
			corrections.DeleteLabelValues(labels...)
		}
		delete(n.pages, gateway)
	}
}

// countCorrection is also for the copier, which does not have the Gateway to itself.
func (n *notebook) countCorrection(gateway client.Object, result drift.Result) {
	page := n.of(gateway)
	n.mu.Lock()
	defer n.mu.Unlock()
	page.countCorrection(result)
}

func (n *notes) countCorrection(result drift.Result) {
	fields := result.Drift.Fields
	if result.Drift.Deleted {
		fields = []string{"(deleted)"}
	}
	manager := cmp.Or(strings.Join(result.Drift.Managers, ","), "(unknown)")
	for _, field := range fields {
		labels := []string{n.gateway.Namespace, n.gateway.Name, result.Kind, result.Name, field, manager}
		known := func() bool {
			return slices.ContainsFunc(n.series, func(series []string) bool { return slices.Equal(series, labels) })
		}
		if !known() && len(n.series) >= maxSeries {
			labels[4], labels[5] = "(other)", "(other)"
		}
		if !known() {
			n.series = append(n.series, labels)
		}
		corrections.WithLabelValues(labels...).Inc()
	}
}

func (n *notes) countProblems(current problems) {
	var reasons []string
	for _, problem := range current {
		reasons = append(reasons, problem.reason)
		gatewayProblems.WithLabelValues(n.gateway.Namespace, n.gateway.Name, problem.reason).Set(1)
	}
	for _, reason := range n.reasons {
		if !slices.Contains(reasons, reason) {
			gatewayProblems.DeleteLabelValues(n.gateway.Namespace, n.gateway.Name, reason)
		}
	}
	n.reasons = reasons
}
