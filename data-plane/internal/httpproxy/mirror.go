package httpproxy

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"time"

	"github.com/gatewright/gatewright/data-plane/internal/upstream"
)

const (
	// The bounds on mirrored requests in flight. The second keeps one stuck backend from using up the first.
	maxMirrored           = 256
	maxMirroredPerBackend = 64
	mirrorTimeout         = 10 * time.Second
)

type mirror struct {
	backend *upstream.Backend
	request *http.Request
	http2   bool
}

// prepareMirrors copies a request. A copy with a body waits for the end of the
// exchange, so that a slow mirror can never hold the real request back.
func (x *exchange) prepareMirrors(out *http.Request) {
	if len(out.Header["Upgrade"]) > 0 {
		return
	}
	for _, spec := range x.decision.Filters.Mirrors {
		if backend := x.handler.Table.Backend(spec.Backend); backend != nil && spec.Next() {
			x.mirrors = append(x.mirrors, mirror{backend, out.Clone(context.Background()), x.usesHTTP2(backend, out)})
		}
	}
	if x.body == nil {
		x.sendMirrors()
	}
}

func (x *exchange) sendMirrors() {
	h, whole := x.handler, true
	var content []byte
	if x.body != nil {
		content, whole = x.body.whole()
	}
	for _, m := range x.mirrors {
		total, own := h.mirrored.Add(1), m.backend.Mirrored.Add(1)
		done := func(answered bool) {
			h.mirrored.Add(-1)
			m.backend.Mirrored.Add(-1)
			if !answered {
				h.Metrics.DroppedMirrors.Inc()
			}
		}
		if whole && total <= maxMirrored && own <= maxMirroredPerBackend {
			go func() { done(m.send(content)) }()
		} else {
			done(false)
		}
	}
}

func (m mirror) send(content []byte) (answered bool) {
	ctx, cancel := context.WithTimeout(context.Background(), mirrorTimeout)
	defer cancel()
	if _, ok := m.request.Header["User-Agent"]; !ok {
		m.request.Header["User-Agent"] = nil
	}
	for endpoint := range m.backend.Tries() {
		request := m.request.Clone(ctx)
		request.Body, request.ContentLength, request.TransferEncoding = nil, int64(len(content)), nil
		if len(content) > 0 {
			request.Body = io.NopCloser(bytes.NewReader(content))
		}
		response, err := m.backend.Send(request, endpoint, m.http2)
		if err == nil {
			// Reading a short answer lets the connection be used again.
			_, _ = io.CopyN(io.Discard, response.Body, maxKept)
			response.Body.Close()
			return true
		}
		if !neverArrived(err) {
			break
		}
	}
	return false
}
