package server

import (
	"context"
	"net"
	"sync"
	"time"

	"github.com/gatewright/gatewright/data-plane/internal/table"
	"github.com/gatewright/gatewright/data-plane/internal/telemetry"
)

// connections counts clients' connections from accept to close, whatever serves them.
type connections struct {
	limit   int
	metrics *telemetry.Metrics
	mu      sync.Mutex
	open    map[*conn]struct{}
}

// conn is a client's connection.
type conn struct {
	// The interface hides TCPConn's WriteTo, which would bypass Read.
	halfCloser
	session table.Session
	owner   *connections
	// peeked has been read from the client, and is to be read again.
	peeked []byte
	// writeTimeout bounds each write, where http.Server's would bound a whole response.
	writeTimeout time.Duration
}

// halfCloser is a TCP or TLS connection.
type halfCloser interface {
	net.Conn
	CloseWrite() error
}

func newConnections(limit int, metrics *telemetry.Metrics) *connections {
	return &connections{limit: limit, metrics: metrics, open: map[*conn]struct{}{}}
}

// admit closes a connection over the limit, and returns nil. Its client can then try another replica at once.
func (cs *connections) admit(accepted *net.TCPConn, at table.Port) *conn {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if len(cs.open) >= cs.limit {
		cs.metrics.OverLimit.Inc()
		_ = accepted.Close()
		return nil
	}
	c := &conn{halfCloser: accepted, owner: cs, session: table.Session{Port: at.Number}}
	cs.open[c] = struct{}{}
	cs.metrics.Connections.Set(float64(len(cs.open)))
	return c
}

// wait returns how many connections are open, once that is none or ctx ends.
func (cs *connections) wait(ctx context.Context) int {
	for tick := time.Tick(10 * time.Millisecond); ; <-tick {
		cs.mu.Lock()
		open := len(cs.open)
		cs.mu.Unlock()
		if open == 0 || ctx.Err() != nil {
			return open
		}
	}
}

func (cs *connections) closeAll() {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.limit = 0
	for c := range cs.open {
		_ = c.halfCloser.Close()
	}
}

func (c *conn) Read(p []byte) (int, error) {
	if len(c.peeked) == 0 {
		return c.halfCloser.Read(p)
	}
	n := copy(p, c.peeked)
	if c.peeked = c.peeked[n:]; len(c.peeked) == 0 {
		c.peeked = nil
	}
	return n, nil
}

func (c *conn) Write(p []byte) (int, error) {
	if c.writeTimeout > 0 {
		_ = c.SetWriteDeadline(time.Now().Add(c.writeTimeout))
	}
	return c.halfCloser.Write(p)
}

func (c *conn) Close() error {
	cs := c.owner
	cs.mu.Lock()
	delete(cs.open, c)
	cs.metrics.Connections.Set(float64(len(cs.open)))
	cs.mu.Unlock()
	return c.halfCloser.Close()
}
