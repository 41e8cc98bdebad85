package drift

import (
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

const (
	firstFailureWait = 100 * time.Millisecond
	maxFailureWait   = 15 * time.Second
)

// memory only saves work, spaces writes out and explains them: losing it in a restart is safe.
type memory struct {
	owner   types.UID
	policy  Policy
	records map[recordKey]*record
}

type recordKey struct{ kind, name string }

// record is what is remembered of one object while its hash stays the same.
type record struct {
	hash string
	// input is the fingerprint of the wanted object that last gave this hash.
	input fingerprint
	// inSync is a version of the object that needed no write, and unmet what it lacked.
	inSync string
	unmet  []Unmet
	// existed tells a deletion from a first creation.
	existed bool
	// replaced is the object that we deleted to create it again. A cache may still show it.
	replaced types.UID
	// stored means that a write of ours has put this hash on the object.
	stored bool
	// settled is the difference that our own last write left standing.
	settled string
	// takenFrom are the managers whose fields we took over and have yet to
	// remove. The object no longer names them.
	takenFrom []string
	budget    budget

	failure  error
	failures int
	retryAt  time.Time
}

// adopt drops the conclusions that were drawn under another policy.
func (m *memory) adopt(policy Policy) {
	if reflect.DeepEqual(m.policy, policy) {
		return
	}
	m.policy = policy
	m.policy.Ignore, m.policy.InteractiveManagers = slices.Clone(policy.Ignore), slices.Clone(policy.InteractiveManagers)
	for _, r := range m.records {
		r.input, r.inSync = fingerprint{}, ""
	}
}

func (m *memory) record(kind, name, hash string) *record {
	key := recordKey{kind, name}
	r := m.records[key]
	switch {
	case r == nil:
		r = &record{hash: hash}
	case r.hash != hash:
		r = &record{hash: hash, existed: r.existed, replaced: r.replaced}
	}
	m.records[key] = r
	return r
}

// fail spaces retries even when events, not the work queue, bring the next pass:
// a refusal whose text differs each time would otherwise loop through status.
func (r *record) fail(err error, now time.Time) {
	r.failure, r.retryAt = err, now.Add(doubled(firstFailureWait, r.failures, maxFailureWait))
	r.failures++
}

func (r *record) succeed() { r.failure, r.failures, r.retryAt = nil, 0, time.Time{} }

func doubled(first time.Duration, times int, limit time.Duration) time.Duration {
	return min(first<<min(times, 20), limit)
}
