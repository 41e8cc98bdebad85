package drift

import (
	"maps"
	"time"
)

const (
	// freeCorrections of one field are immediate; later ones wait longer each time.
	freeCorrections = 5
	// An object gets this many fields' budgets, against a rival that never repeats a path.
	fieldsPerObject = 6
	firstFightWait  = time.Second
	maxFightWait    = 5 * time.Minute
	// Each forgiveAfter without drift gives one correction back.
	forgiveAfter = 5 * time.Minute
	// A fight is over after minCalm plus twice the time that the rival takes to answer.
	minCalm = 5 * time.Second
)

// budget slows our corrections down against a writer that reverts them. The
// work queue's back-off cannot: every one of those writes succeeds.
type budget struct {
	strikes   map[string]int
	total     int
	corrected time.Time
	// reaction is how long the last correction stood; zero while it still does.
	reaction time.Duration
	fight    *Drift
	calm     time.Duration
}

// wait says how long the correction of drift has to be put off.
func (b *budget) wait(drift *Drift, now time.Time) time.Duration {
	if b.total == 0 {
		return 0
	}
	if b.reaction == 0 {
		b.reaction = max(now.Sub(b.corrected), 1)
		b.forgive(int(b.reaction / forgiveAfter))
	}
	// The least-corrected field decides, so that a fight does not shield other drift.
	strikes := b.total
	for _, field := range strikeKeys(drift) {
		strikes = min(strikes, b.strikes[field])
	}
	over := max(strikes, b.total/fieldsPerObject) - freeCorrections
	if over < 0 {
		return 0
	}
	wait := b.corrected.Add(doubled(firstFightWait, over, maxFightWait)).Sub(now)
	if wait > 0 {
		b.fight, b.calm = drift, minCalm+2*b.reaction
	}
	return max(wait, 0)
}

func (b *budget) spend(drift *Drift, now time.Time) {
	if b.strikes == nil {
		b.strikes = map[string]int{}
	}
	for _, field := range strikeKeys(drift) {
		b.strikes[field]++
	}
	b.total++
	b.corrected, b.reaction = now, 0
}

func (b *budget) forgive(corrections int) {
	b.total = max(b.total-corrections, 0)
	for field := range b.strikes {
		b.strikes[field] -= corrections
	}
	maps.DeleteFunc(b.strikes, func(_ string, strikes int) bool { return strikes <= 0 })
}

// rest is for an object that is in sync. It returns how long its fight has left to stand.
func (b *budget) rest(now time.Time) time.Duration {
	left := b.corrected.Add(b.calm).Sub(now)
	if b.fight == nil || left <= 0 {
		b.fight = nil
		return 0
	}
	return left
}

func strikeKeys(drift *Drift) []string {
	if drift.Deleted {
		return []string{""}
	}
	return drift.Fields
}
