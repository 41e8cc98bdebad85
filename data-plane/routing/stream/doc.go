// Package stream carries a Gateway's routing.Config from the controller to a proxy.
//
// It is one bidirectional gRPC call over TLS, with JSON messages. The proxy
// sends its ServiceAccount token, which alone decides what it receives: first
// the whole Config, then changes. Each waits for the acknowledgement of the one
// before, so a slow proxy gets fewer, larger changes and never a backlog.
package stream
