package faults

import (
	"context"
	"io"
	"net/http"
	"path"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
)

// watches are those that pass through a gate.
type watches struct {
	mu   sync.Mutex
	open map[*watchBody]struct{}
	// blind holds back new watches until it is closed.
	blind chan struct{}
	// stale are the watches that were ended, by path and selectors, and have yet to come back.
	stale   map[string]int
	expired []string
}

// watchBody ends cleanly when it is cancelled, so that the client tries to resume.
type watchBody struct {
	io.ReadCloser
	key    string
	since  time.Time
	ctx    context.Context
	cancel func()
	closed func()
}

func (b *watchBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if b.ctx.Err() != nil {
		return n, io.EOF
	}
	return n, err
}

func (b *watchBody) Close() error {
	b.closed()
	return b.ReadCloser.Close()
}

func (s *watches) pass(r *http.Request, server http.RoundTripper) (*http.Response, error) {
	if !isWatch(r) {
		return server.RoundTrip(r)
	}
	query := r.URL.Query()
	body := &watchBody{key: r.URL.Path + query.Get("labelSelector") + query.Get("fieldSelector") + r.Header.Get("Accept"), since: time.Now()}
	s.mu.Lock()
	blind := s.blind
	s.mu.Unlock()
	if blind != nil {
		select {
		case <-blind:
		case <-r.Context().Done():
			return nil, errCut
		}
	}
	if s.expires(body.key, path.Base(r.URL.Path), query.Get("sendInitialEvents") != "true") {
		return reply(http.StatusOK, metav1.WatchEvent{
			Type: string(watch.Error), Object: runtime.RawExtension{Object: status(http.StatusGone, metav1.StatusReasonExpired)},
		})
	}
	body.ctx, body.cancel = context.WithCancel(r.Context())
	response, err := server.RoundTrip(r.WithContext(body.ctx))
	if err != nil {
		body.cancel()
		return nil, err
	}
	body.ReadCloser, response.Body = response.Body, body
	body.closed = func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.open, body)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open == nil {
		s.open = map[*watchBody]struct{}{}
	}
	s.open[body] = struct{}{}
	return response, nil
}

func (s *watches) expires(key, resource string, resumes bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stale[key] == 0 {
		return false
	}
	s.stale[key]--
	if resumes {
		s.expired = append(s.expired, resource)
	}
	return resumes
}

// unseen makes changes that no watch of the replica reports. Each watch then
// learns that its version has expired, as after a compaction of etcd.
func (w *world) unseen(r *replica, changes ...step) {
	s := &r.gate.watches
	blind := make(chan struct{})
	s.mu.Lock()
	s.blind, s.stale = blind, map[string]int{}
	s.mu.Unlock()
	defer close(blind)
	w.await("the watches to end", func() error {
		s.mu.Lock()
		defer s.mu.Unlock()
		for body := range s.open {
			// client-go does not resume a watch that ends within a second.
			if body.ctx.Err() == nil && time.Since(body.since) > 2*time.Second {
				s.stale[body.key]++
				body.cancel()
			}
		}
		return expect(len(s.open) == 0, "%d are open", len(s.open))
	})
	for _, change := range changes {
		change()
	}
}

// gone lists the resources whose watches were answered with 410.
func (s *watches) gone() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Compact(slices.Sorted(slices.Values(s.expired)))
}
