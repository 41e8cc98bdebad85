package httpproxy

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"
)

const (
	// maxKept is how much of a body is kept, for another try and for mirrors.
	maxKept = 64 << 10
	// bodyPause is how long an HTTP/1 client may pause in a body. HTTP/2 has no limit, as gRPC streams idle.
	bodyPause = 60 * time.Second
	// linger is how long the rest of an unwanted body is read, so that closing does not reset the response.
	linger = 5 * time.Second
)

var (
	errBody    = errors.New("the request's body could not be read")
	errNotKept = errors.New("too much of the request's body was sent to send it again")
)

// body streams a request's body to one try after another, and keeps its start.
type body struct {
	source io.Reader
	// length is what the client declared, or -1.
	length int64
	// http1 sets the connection's deadlines. It is nil for HTTP/2.
	http1 *http.ResponseController

	// reading is held while waiting for the client, and is taken before mu.
	reading sync.Mutex
	mu      sync.Mutex
	// kept is all that was read, unless that is more than maxKept.
	kept   []byte
	read   int
	err    error
	closed bool
}

func newBody(w http.ResponseWriter, r *http.Request) *body {
	b := &body{source: r.Body, length: r.ContentLength}
	if r.ProtoMajor == 1 {
		b.http1 = http.NewResponseController(w)
	}
	return b
}

// attach gives a request the body from its start, and reports whether that is still possible.
func (b *body) attach(out *http.Request) bool {
	ctx := out.Context()
	// With GetBody, the transport itself repeats a request that an HTTP/2 backend turned away as it shut down.
	out.GetBody = func() (io.ReadCloser, error) {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.read > len(b.kept) {
			return nil, errNotKept
		}
		reader, writer := io.Pipe()
		return &try{PipeReader: reader, pump: func() { b.pump(ctx, writer) }}, nil
	}
	var err error
	out.Body, err = out.GetBody()
	return err == nil
}

// try is the body of one try. Transports wait for a Read to return before they
// give up, so it reads through a pipe, which can be closed while the client is silent.
type try struct {
	*io.PipeReader
	pump func()
}

func (t *try) Read(p []byte) (int, error) {
	// Not before it is wanted: reading is what tells a client to "100 Continue".
	if t.pump != nil {
		go t.pump()
		t.pump = nil
	}
	return t.PipeReader.Read(p)
}

func (b *body) pump(ctx context.Context, to *io.PipeWriter) {
	defer context.AfterFunc(ctx, func() { to.CloseWithError(context.Cause(ctx)) })()
	buffer := buffers{}.Get()
	defer buffers{}.Put(buffer)
	for offset := 0; ; {
		n, err := b.readAt(buffer, offset)
		if offset += n; n > 0 {
			if _, err := to.Write(buffer[:n]); err != nil {
				return
			}
		}
		if err != nil {
			to.CloseWithError(err)
			return
		}
	}
}

func (b *body) readAt(p []byte, offset int) (int, error) {
	// An abandoned try may be waiting for the client, so look first without joining it.
	if n, err := b.replay(p, offset); n > 0 || err != nil {
		return n, err
	}
	b.reading.Lock()
	defer b.reading.Unlock()
	if n, err := b.replay(p, offset); n > 0 || err != nil {
		return n, err
	}
	if !b.awaitClient() {
		return 0, http.ErrBodyReadAfterClose
	}
	n, err := b.source.Read(p)
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.read, b.err = b.read+n, err; b.read <= maxKept {
		b.kept = append(b.kept, p[:n]...)
	} else {
		b.kept = nil
	}
	return n, err
}

// replay returns nothing at all if the client must be asked.
func (b *body) replay(p []byte, offset int) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case offset < len(b.kept):
		return copy(p, b.kept[offset:]), nil
	case offset < b.read:
		return 0, errNotKept
	case b.err != nil:
		return 0, b.err
	}
	return 0, nil
}

// awaitClient starts the clock on a read, unless the body is closed.
func (b *body) awaitClient() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.http1 != nil && !b.closed {
		// net/http lifts the deadline itself at the end of the body.
		_ = b.http1.SetReadDeadline(time.Now().Add(bodyPause))
	}
	return !b.closed
}

// arrived reports whether the client has sent all of the body.
func (b *body) arrived() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return errors.Is(b.err, io.EOF)
}

// broken reports whether the client failed to send the body.
func (b *body) broken() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.err != nil && !errors.Is(b.err, io.EOF)
}

// whole returns the body, if all of it arrived and was kept.
func (b *body) whole() ([]byte, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	// HTTP/2 tells of the end in a read of its own, and the backend may have answered before that.
	ended := errors.Is(b.err, io.EOF) || b.err == nil && int64(b.read) == b.length
	return b.kept, ended && b.read == len(b.kept)
}

// close stops reading, as a handler must before it returns.
func (b *body) close() {
	b.mu.Lock()
	b.closed = true
	b.mu.Unlock()
	if b.http1 == nil || b.arrived() {
		return
	}
	_ = b.http1.SetReadDeadline(time.Now())
	b.reading.Lock()
	defer b.reading.Unlock()
	_ = b.http1.SetReadDeadline(time.Now().Add(linger))
}
