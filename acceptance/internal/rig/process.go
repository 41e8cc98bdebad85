package rig

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// Folder holds a run's configuration and logs.
type Folder string

// Path locates a file of the folder.
func (f Folder) Path(name string) string { return filepath.Join(string(f), name) }

// Write returns the path of the file that it wrote.
func (f Folder) Write(name, content string) (string, error) {
	return f.Path(name), os.WriteFile(f.Path(name), []byte(content), 0o600)
}

// Process is a server that was started.
type Process struct{ *exec.Cmd }

// Start runs a command until ctx ends, and appends its output to NAME.log.
func (f Folder) Start(ctx context.Context, name string, env []string, command ...string) (Process, error) {
	output, err := os.OpenFile(f.Path(name+".log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return Process{}, err
	}
	defer output.Close() //nolint:errcheck // The child has its own descriptor.
	p := Process{exec.CommandContext(ctx, command[0], command[1:]...)}
	p.Env, p.Stdout, p.Stderr = append(os.Environ(), env...), output, output
	return p, p.Start()
}

// Stop kills the process, and waits for it.
func (p Process) Stop() {
	// Both fail only to say that the process has ended.
	_ = p.Process.Kill()
	_ = p.Wait()
}

// Output runs a command to its end.
func Output(ctx context.Context, command ...string) (string, error) {
	text, err := exec.CommandContext(ctx, command[0], command[1:]...).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", strings.Join(command, " "), err, text)
	}
	return string(text), err
}

// Await repeats check until it succeeds, for five minutes at most.
func Await(ctx context.Context, what string, pause time.Duration, check func() error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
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
