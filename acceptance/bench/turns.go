package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"github.com/gatewright/gatewright/acceptance/internal/rig"
)

// turn is short beside the seconds over which a shared machine changes its speed, and long beside a request.
const turn = 250 * time.Millisecond

// runner is one side of a comparison.
type runner struct {
	// folder is in the command line of each of its processes.
	folder rig.Folder
	// start begins the work, and must not block.
	start func()
	// progress counts the finished items, and tells when the last of them was.
	progress func() (done int, last time.Time, err error)

	processes []procfs.Proc
	done      int
	ran       time.Duration
}

// takeTurns lets one runner work at a time, with the others' processes stopped, until each has done
// that many items. The one behind goes next, so that all meet the same changes in the machine's speed.
func takeTurns(ctx context.Context, items int, runners ...*runner) (err error) {
	defer func() {
		for _, r := range runners {
			err = errors.Join(err, r.signal(syscall.SIGCONT))
		}
	}()
	for _, r := range runners {
		if r.processes, err = processesOf(r.folder); err != nil {
			return err
		}
		if err := r.signal(syscall.SIGSTOP); err != nil {
			return err
		}
	}
	for ctx.Err() == nil {
		next := slices.MinFunc(runners, func(a, b *runner) int { return cmp.Compare(a.done, b.done) })
		if next.done >= items {
			return nil
		}
		if err := next.takeTurn(items); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (r *runner) takeTurn(items int) error {
	if err := r.signal(syscall.SIGCONT); err != nil {
		return err
	}
	began := time.Now()
	if r.ran == 0 {
		r.start()
	}
	time.Sleep(turn)
	if err := r.signal(syscall.SIGSTOP); err != nil {
		return err
	}
	ended := time.Now()
	done, last, err := r.progress()
	if r.done = done; done >= items {
		ended = last
	}
	// The last item may have ended just before the previous turn did, and shown only now.
	r.ran += max(ended.Sub(began), 0)
	if err == nil && r.ran > stuckAfter(items) {
		err = fmt.Errorf("%s has done only %d of %d in %s", r.folder, done, items, r.ran)
	}
	return err
}

func stuckAfter(items int) time.Duration {
	return time.Minute + time.Duration(items)*100*time.Millisecond
}

func (r *runner) signal(signal syscall.Signal) (err error) {
	for _, process := range r.processes {
		err = errors.Join(err, syscall.Kill(process.PID, signal))
	}
	return err
}

// processesOf sees only this PID namespace, whose processes we have all started.
func processesOf(folder rig.Folder) ([]procfs.Proc, error) {
	all, err := procfs.AllProcs()
	return slices.DeleteFunc(all, func(process procfs.Proc) bool {
		arguments, _ := process.CmdLine() // One that has ended has none.
		return !slices.ContainsFunc(arguments, func(argument string) bool { return strings.Contains(argument+"/", string(folder)+"/") })
	}), err
}
