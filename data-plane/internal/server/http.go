package server

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/netip"

	"github.com/hashicorp/go-hclog"
)

const (
	maxHeaderBytes = 64 << 10
	maxStreams     = 250
	// A stream's window is a fraction of its connection's, so that one stalled upload does not stop the others.
	streamWindow     = 256 << 10
	connectionWindow = 1 << 20
)

// startHTTP starts the one http.Server, which all ports share.
func (s *Server) startHTTP() {
	s.http = &http.Server{
		Handler:           s.handler,
		Protocols:         new(http.Protocols),
		ReadHeaderTimeout: s.options.HeaderTimeout,
		IdleTimeout:       s.options.IdleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		HTTP2: &http.HTTP2Config{
			MaxConcurrentStreams: maxStreams, MaxReadFrameSize: 16 << 10,
			MaxReceiveBufferPerStream: streamWindow, MaxReceiveBufferPerConnection: connectionWindow,
		},
		// Clients can cause most of these at will.
		ErrorLog:    s.log.StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Debug}),
		ConnContext: s.connContext,
	}
	s.http.Protocols.SetHTTP1(true)
	s.http.Protocols.SetHTTP2(true)
	s.http.Protocols.SetUnencryptedHTTP2(true)
	s.handoff = &handoff{conns: make(chan net.Conn)}
	s.handoff.ctx, s.handoff.cancel = context.WithCancel(s.ctx)
	go s.http.Serve(s.handoff) //nolint:errcheck // It ends only when the handoff is closed.
}

// serveHTTP takes client, which is raw or the TLS connection over it.
func (s *Server) serveHTTP(client net.Conn, raw *conn) {
	raw.writeTimeout = s.options.IdleTimeout
	select {
	case s.handoff.conns <- client:
	case <-s.handoff.ctx.Done():
		_ = client.Close()
	}
}

func (s *Server) connContext(ctx context.Context, accepted net.Conn) context.Context {
	if secure, ok := accepted.(*tls.Conn); ok {
		accepted = secure.NetConn()
	}
	c := accepted.(*conn) //nolint:errcheck // The handoff carries nothing else.
	from, _ := netip.ParseAddrPort(c.RemoteAddr().String())
	return s.handler.WithClient(ctx, &c.session, from.Addr())
}

// handoff is the net.Listener through which the http.Server gets the connections that turn out to be HTTP.
type handoff struct {
	conns  chan net.Conn
	ctx    context.Context
	cancel context.CancelFunc
}

func (h *handoff) Accept() (net.Conn, error) {
	select {
	case c := <-h.conns:
		return c, nil
	case <-h.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (h *handoff) Close() error   { h.cancel(); return nil }
func (h *handoff) Addr() net.Addr { return &net.TCPAddr{} }
