package main

import (
	"io/fs"
	"os"
	"runtime/debug"
	"strconv"
	"strings"

	"github.com/gatewright/gatewright/data-plane/internal/server"
)

const (
	// headroom is how much garbage may gather beyond what GOGC allows. A proxy's live
	// heap is so small that it would otherwise be collected dozens of times a second,
	// while a higher GOGC would multiply the heap of a Gateway with many routes.
	headroom = 10 << 20
	// connectionCost is about what a busy connection holds, with its backend's.
	connectionCost = 96 << 10
	// noLimit and above is how cgroup v1 says "max".
	noLimit = 1 << 60
)

// ballast counts as live heap, but is never touched and so takes no memory.
var ballast []byte

// memoryLimit returns the container's limit in bytes, or 0. The runtime finds the CPU limit itself.
func memoryLimit(cgroup fs.FS) int64 {
	for _, name := range []string{"memory.max", "memory/memory.limit_in_bytes"} {
		text, _ := fs.ReadFile(cgroup, name)
		if limit, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err == nil && limit > 0 && limit < noLimit {
			return limit
		}
	}
	return 0
}

// tuneGC gives way to GOGC and GOMEMLIMIT.
func tuneGC(limit int64) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	ballast = make([]byte, headroom)
	if limit > 0 {
		// The rest is for the program's text and its sockets' buffers.
		debug.SetMemoryLimit(limit/5*4 + int64(len(ballast)))
	}
}

// connectionsFor returns how many connections fit in a memory limit.
func connectionsFor(limit int64) int {
	if limit == 0 {
		return server.DefaultMaxConnections
	}
	return int(min(max(limit/connectionCost, 1), server.DefaultMaxConnections))
}
