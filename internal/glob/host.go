package glob

import "strings"

// CoversHost reports whether the Gateway API hostname wide matches every name
// that hostname does. The empty one matches all.
func CoversHost(wide, hostname string) bool {
	suffix, wildcard := strings.CutPrefix(wide, "*")
	return wide == "" || wide == hostname || wildcard && strings.HasSuffix(hostname, suffix)
}
