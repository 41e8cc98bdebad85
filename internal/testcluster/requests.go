package testcluster

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"k8s.io/client-go/rest"
)

// Request is an API request, in the terms of RBAC.
type Request struct {
	Verb, Group, Resource, Namespace, Name string
	Status                                 int
}

func (r Request) String() string { return fmt.Sprintf("%s %s %s", r.Verb, r.Resource, r.Name) }

// Requests counts what a client sends. It is safe for concurrent use.
type Requests struct {
	mu         sync.Mutex
	seen       []Request
	unanswered int
}

// Record returns a copy of config whose requests are counted.
func (r *Requests) Record(config *rest.Config) *rest.Config {
	return Intercept(config, func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		seen, isResource := parse(request)
		if !isResource {
			return next.RoundTrip(request)
		}
		// Counted before it is sent, so that whoever sees its effect also sees the request.
		r.mu.Lock()
		i := len(r.seen)
		r.seen = append(r.seen, seen)
		r.unanswered++
		r.mu.Unlock()
		response, err := next.RoundTrip(request)
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.unanswered--; err == nil {
			r.seen[i].Status = response.StatusCode
		}
		return response, err
	})
}

// All returns every request for a resource so far.
func (r *Requests) All() []Request {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.seen)
}

// Unanswered counts the requests that are under way. A watch is answered once it is open.
func (r *Requests) Unanswered() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.unanswered
}

// Writes returns the attempted writes so far, less Events, Leases and reviews.
func (r *Requests) Writes() []Request {
	return slices.DeleteFunc(r.All(), func(request Request) bool {
		return slices.Contains([]string{"get", "list", "watch"}, request.Verb) ||
			slices.Contains([]string{"events", "leases", "selfsubjectaccessreviews", "tokenreviews"}, request.Resource)
	})
}

// Intercept returns a copy of config whose requests pass through handle.
func Intercept(config *rest.Config, handle func(*http.Request, http.RoundTripper) (*http.Response, error)) *rest.Config {
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return interceptor{handle, next} })
	return config
}

type interceptor struct {
	handle func(*http.Request, http.RoundTripper) (*http.Response, error)
	next   http.RoundTripper
}

func (i interceptor) RoundTrip(request *http.Request) (*http.Response, error) {
	return i.handle(request, i.next)
}

var verbs = map[string]string{
	http.MethodGet: "get", http.MethodPost: "create", http.MethodPut: "update", http.MethodPatch: "patch", http.MethodDelete: "delete",
}

func parse(request *http.Request) (Request, bool) {
	seen := Request{Verb: verbs[request.Method]}
	parts := strings.Split(strings.Trim(request.URL.Path, "/"), "/")
	switch {
	case parts[0] == "api" && len(parts) > 2:
		parts = parts[2:]
	case parts[0] == "apis" && len(parts) > 3:
		seen.Group, parts = parts[1], parts[3:]
	default:
		return seen, false
	}
	if parts[0] == "namespaces" && len(parts) > 2 {
		seen.Namespace, parts = parts[1], parts[2:]
	}
	seen.Resource = parts[0]
	if len(parts) > 1 {
		seen.Name = parts[1]
	}
	if len(parts) > 2 {
		seen.Resource += "/" + parts[2]
	}
	if request.URL.Query().Get("watch") == "true" {
		seen.Verb = "watch"
	} else if seen.Verb == "get" && seen.Name == "" {
		seen.Verb = "list"
	}
	return seen, true
}
