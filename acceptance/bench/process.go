package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/prometheus/procfs"
)

// process is a server that the benchmark started.
type process struct{ *exec.Cmd }

// start runs a command, with its output in NAME.log.
func (r *rig) start(ctx context.Context, name string, env []string, command ...string) (process, error) {
	output, err := os.Create(r.path(name + ".log"))
	if err != nil {
		return process{}, err
	}
	defer output.Close() //nolint:errcheck // The child has its own descriptor.
	p := process{exec.CommandContext(ctx, command[0], command[1:]...)}
	p.Env, p.Stdout, p.Stderr = append(os.Environ(), env...), output, output
	return p, p.Start()
}

func (p process) stop() {
	// Both fail only to say that the process has ended.
	_ = p.Process.Kill()
	_ = p.Wait()
}

// peakMiB is the most memory that the process has had resident.
func (p process) peakMiB() (float64, error) {
	proc, err := procfs.NewProc(p.Process.Pid)
	if err != nil {
		return 0, err
	}
	status, err := proc.NewStatus()
	return float64(status.VmHWM) / (1 << 20), err
}

// pinned prefixes a command so that it runs on those cores alone. With none, it runs on any.
func pinned(cores string, command ...string) []string {
	if cores == "" {
		return command
	}
	return append([]string{"taskset", "--cpu-list", cores}, command...)
}

func output(ctx context.Context, command ...string) (string, error) {
	text, err := exec.CommandContext(ctx, command[0], command[1:]...).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", strings.Join(command, " "), err, text)
	}
	return string(text), err
}

func (r *rig) path(name string) string { return filepath.Join(r.folder, name) }

func (r *rig) write(name, content string) (string, error) {
	return r.path(name), os.WriteFile(r.path(name), []byte(content), 0o600)
}

// settle waits until the processes of this PID namespace are idle,
// so that what is left of one measurement's work does not slow the next.
func settle(ctx context.Context) error {
	const window, idleShare = 300 * time.Millisecond, 0.15
	var last float64
	return await(ctx, "the processes to go idle", window, func() error {
		procs, err := procfs.AllProcs()
		if err != nil {
			return err
		}
		var total float64
		for _, proc := range procs {
			if stat, err := proc.Stat(); err == nil {
				total += stat.CPUTime()
			}
		}
		share := (total - last) / window.Seconds()
		if last = total; share > idleShare {
			return fmt.Errorf("they use %.1f cores", share)
		}
		return nil
	})
}

// await repeats check until it succeeds.
func await(ctx context.Context, what string, pause time.Duration, check func() error) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	for {
		err := check()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("gave up waiting for %s: %w", what, err)
		case <-time.After(pause):
		}
	}
}
