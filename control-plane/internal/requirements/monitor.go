package requirements

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/gatewright/gatewright/control-plane/internal/wakeup"
)

const recheckEvery = 3 * time.Second

// Monitor notices a need that is lost while the controller runs. It asks only
// after a request has been denied, so an idle controller sends nothing for it.
type Monitor struct {
	checker *Checker
	log     logr.Logger
	gauge   prometheus.Gauge
	suspect wakeup.Signal

	mu      sync.Mutex
	missing Missing
}

// NewMonitor keeps the number of missing things in gauge.
func NewMonitor(checker *Checker, log logr.Logger, gauge prometheus.Gauge) *Monitor {
	return &Monitor{checker: checker, log: log, gauge: gauge, suspect: wakeup.New()}
}

// Suspect asks for a check.
func (m *Monitor) Suspect() { m.suspect.Send() }

// Err is what the last check found missing.
func (m *Monitor) Err() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.missing) == 0 {
		return nil
	}
	return m.missing
}

// Run checks on suspicion, and again and again while anything is missing, until ctx ends.
func (m *Monitor) Run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-m.suspect:
		}
		err := m.checker.Check(ctx)
		if missing, known := errors.AsType[Missing](err); known || err == nil {
			m.set(missing)
		}
		if err != nil {
			m.Suspect()
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(recheckEvery):
		}
	}
}

func (m *Monitor) set(missing Missing) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case slices.Equal(missing, m.missing):
	case len(missing) > 0:
		m.log.Error(missing, "not ready")
	default:
		m.log.Info("permissions and CRDs are complete again")
	}
	m.missing = missing
	m.gauge.Set(float64(len(missing)))
}

// Wrap returns a transport that raises suspicion when a request is denied.
func (m *Monitor) Wrap(next http.RoundTripper) http.RoundTripper { return transport{m, next} }

type transport struct {
	monitor *Monitor
	next    http.RoundTripper
}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	// A watch is authorised only when it opens, and client-go keeps one open for
	// up to ten minutes. Renewing it resumes where it stopped, with no list.
	query := request.URL.Query()
	watch := query.Get("watch") == "true"
	if watch {
		query.Set("timeoutSeconds", "30")
		if query.Get("sendInitialEvents") == "true" {
			query.Set("timeoutSeconds", "60") // as long as a list may take
		}
		request = request.Clone(request.Context())
		request.URL.RawQuery = query.Encode()
	}
	response, err := t.next.RoundTrip(request)
	switch {
	case err != nil:
	case watch && response.StatusCode == http.StatusNotFound:
		t.monitor.Suspect()
	case response.StatusCode == http.StatusForbidden:
		body, err := io.ReadAll(response.Body)
		if err = errors.Join(err, response.Body.Close()); err != nil {
			return nil, err
		}
		response.Body = io.NopCloser(bytes.NewReader(body))
		// Quotas and policies answer 403 too, but only authorisation says "cannot".
		if bytes.Contains(body, []byte(" cannot ")) {
			t.monitor.Suspect()
		}
	}
	return response, err
}

// WrappedRoundTripper lets client-go reach the real transport, to close idle connections.
func (t transport) WrappedRoundTripper() http.RoundTripper { return t.next }
