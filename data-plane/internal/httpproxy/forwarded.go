package httpproxy

import (
	"net/http"
	"strings"
)

const (
	forwardedFor   = "X-Forwarded-For"
	forwardedHost  = "X-Forwarded-Host"
	forwardedProto = "X-Forwarded-Proto"
)

// dropForwarding removes what a client claims about earlier proxies.
func dropForwarding(header http.Header) {
	for name := range header {
		if name[0] != 'X' && name[0] != 'F' {
			continue
		}
		// CGI and its heirs read an underscore as a hyphen.
		plain := http.CanonicalHeaderKey(strings.ReplaceAll(name, "_", "-"))
		if strings.HasPrefix(plain, "X-Forwarded-") || plain == "Forwarded" || plain == "X-Real-Ip" {
			delete(header, name)
		}
	}
}

// setForwarding describes this hop. Any forwarding headers that in still has are from a trusted proxy.
func (x *exchange) setForwarding(out http.Header, in *http.Request) {
	// One allocation holds all three values.
	values := []string{x.client.address, in.Host, x.scheme()}
	out[forwardedFor], out[forwardedHost], out[forwardedProto] = values[0:1:1], values[1:2:2], values[2:3:3]
	if !x.client.trusted {
		return
	}
	if earlier := in.Header[forwardedFor]; len(earlier) > 0 {
		values[0] = strings.Join(earlier, ", ") + ", " + x.client.address
	}
	for _, name := range []string{forwardedHost, forwardedProto, "Forwarded"} {
		if earlier := in.Header[name]; len(earlier) > 0 {
			out[name] = earlier
		}
	}
}
