// Package buildinfo tells which version a program is.
package buildinfo

import (
	"runtime/debug"
	"strings"
)

// Version returns what the linker set, else the version that `go install` fetched, else "dev".
func Version(linked string) string {
	if linked != "" {
		return linked
	}
	// Without the v, it is the image's tag too.
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") {
		return info.Main.Version[1:]
	}
	return "dev"
}
