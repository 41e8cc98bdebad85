package faults

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var errCut = errors.New("cut off")

// afterWrites lets writes through one at a time. When gap() more have taken
// effect it calls strike, and neither that write nor those behind it get an answer.
func afterWrites(gap func() int, strike func()) fault {
	var (
		mu      sync.Mutex
		strikes atomic.Int64
		left    = gap()
	)
	return func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
		if !isWrite(r) {
			return server.RoundTrip(r)
		}
		before := strikes.Load()
		mu.Lock()
		defer mu.Unlock()
		if strikes.Load() != before {
			return nil, errCut
		}
		response, err := server.RoundTrip(r)
		if err != nil || response.StatusCode >= http.StatusMultipleChoices {
			return response, err
		}
		if left--; left != 0 {
			return response, nil
		}
		strike()
		strikes.Add(1)
		left = gap()
		return nil, errors.Join(errCut, response.Body.Close())
	}
}

// afterWrite strikes once, after the kth write.
func afterWrite(k int, strike func()) fault {
	return afterWrites(func() (gap int) { gap, k = k, -1; return gap }, strike)
}

// where limits a fault to the requests whose path has that text.
func where(text string, f fault) fault {
	return func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
		if strings.Contains(r.URL.Path, text) {
			return f(r, server)
		}
		return server.RoundTrip(r)
	}
}

// failures are the ways in which a request fails. Reads and reviews meet only the first readFailures.
var failures = []failure{
	{name: "429", code: http.StatusTooManyRequests, reason: metav1.StatusReasonTooManyRequests},
	{name: "500", code: http.StatusInternalServerError, reason: metav1.StatusReasonInternalError},
	{name: "504", code: http.StatusGatewayTimeout, reason: metav1.StatusReasonTimeout},
	// A quota or a webhook can answer so though the object has not changed, and then no event follows.
	{name: "409", code: http.StatusConflict, reason: metav1.StatusReasonConflict},
	{name: "500 after the write", code: http.StatusInternalServerError, reason: metav1.StatusReasonInternalError, late: true},
	{name: "504 after the write", code: http.StatusGatewayTimeout, reason: metav1.StatusReasonTimeout, late: true},
	{name: "cut after the write", late: true},
}

var stalls = []failure{{name: "stall", stall: true}, {name: "stall after the write", stall: true, late: true}}

const readFailures = 3

func lotteryFailures() []failure {
	if *stall {
		return slices.Concat(failures, stalls)
	}
	return slices.Clone(failures)
}

type failure struct {
	name string
	// Without a code there is no answer.
	code   int32
	reason metav1.StatusReason
	// late lets the request take effect first.
	late  bool
	stall bool
}

func (f failure) strike(r *http.Request, server http.RoundTripper) (*http.Response, error) {
	if f.late {
		if response, err := server.RoundTrip(r); err == nil {
			_ = response.Body.Close()
		}
	}
	if f.stall {
		select {
		case <-r.Context().Done():
		case <-time.After(time.Minute): // The API server's own limit.
		}
	}
	if f.code == 0 {
		return nil, errCut
	}
	response, err := reply(int(f.code), status(f.code, f.reason))
	if err == nil && f.code == http.StatusTooManyRequests {
		response.Header.Set("Retry-After", "1")
	}
	return response, err
}

// lottery fails a share of the requests. Each method and path fails at most
// twice running, so that a run of bad luck cannot stretch a back-off past the test's patience.
type lottery struct {
	share float64

	mu      sync.Mutex
	random  *rand.Rand
	streaks map[string]int
	// deck deals each failure once before any comes again.
	deck  []failure
	dealt map[string]int
}

func (w *world) newLottery(share float64) *lottery {
	return &lottery{share: share, random: w.fork(), streaks: map[string]int{}, dealt: map[string]int{}}
}

func (l *lottery) fault(r *http.Request, server http.RoundTripper) (*http.Response, error) {
	if failure, drawn := l.draw(r); drawn {
		return failure.strike(r, server)
	}
	return server.RoundTrip(r)
}

func (l *lottery) draw(r *http.Request) (f failure, drawn bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	key := r.Method + r.URL.Path
	if l.streaks[key] == 2 || l.random.Float64() >= l.share {
		delete(l.streaks, key)
		return f, false
	}
	l.streaks[key]++
	if !isWrite(r) {
		l.dealt["reads"]++
		return failures[l.random.IntN(readFailures)], true
	}
	if len(l.deck) == 0 {
		l.deck = lotteryFailures()
		shuffle(l.random, l.deck)
	}
	f, l.deck = l.deck[0], l.deck[1:]
	l.dealt[f.name]++
	return f, true
}

func (l *lottery) tally() map[string]int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.dealt)
}

// failEachWriteOnce fails every other write to each path, starting with the first.
func failEachWriteOnce(f failure) fault {
	var failed sync.Map
	return func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
		if isWrite(r) {
			if _, again := failed.LoadAndDelete(r.URL.Path); !again {
				failed.Store(r.URL.Path, true)
				return f.strike(r, server)
			}
		}
		return server.RoundTrip(r)
	}
}

// failFirstWrites takes each failure out of pending as it strikes. The keys are parts of paths.
func failFirstWrites(pending *sync.Map) fault {
	return func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
		if isWrite(r) {
			for _, part := range strings.Split(r.URL.Path, "/") {
				value, _ := pending.LoadAndDelete(part)
				if f, first := value.(failure); first {
					return f.strike(r, server)
				}
			}
		}
		return server.RoundTrip(r)
	}
}

func status(code int32, reason metav1.StatusReason) *metav1.Status {
	return &metav1.Status{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
		Status:   metav1.StatusFailure, Code: code, Reason: reason, Message: "injected: " + string(reason),
	}
}

func reply(code int, body any) (*http.Response, error) {
	data, err := json.Marshal(body)
	return &http.Response{
		StatusCode: code, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(bytes.NewReader(data)),
	}, err
}

func shuffle[T any](random *rand.Rand, items []T) {
	random.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
}
