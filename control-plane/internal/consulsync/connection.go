package consulsync

import "time"

// Connection says how to reach Consul, and what holds for all Gateways in it.
type Connection struct {
	// Address is the host and port of the HTTP API.
	Address string
	TLS     bool
	// CACert is PEM. If it is empty, the system's roots are trusted.
	CACert string
	// ServerName is expected in the servers' certificate; the host of Address if empty.
	ServerName string
	// Token needs the rights in [TokenRules].
	Token string
	// AuthMethod is where pods log in. If it is empty, no ACL object is read or written.
	AuthMethod string
	// Timeout bounds each request but the blocking queries; 5s if zero.
	Timeout time.Duration
	// Metrics has each proxy serve Prometheus metrics on its pod's address.
	Metrics bool
}

// String keeps the token out of logs.
func (c Connection) String() string { return c.Address }

// TokenRules are the rights that the controller's token needs. The acl rule is
// needed only with an auth method.
const TokenRules = `acl = "write"
mesh = "write"
node_prefix "" { policy = "write" }
service_prefix "" { policy = "write" }
`
