// Command traffic is a Gateway's client inside the cluster, so that its requests pass through the
// Service as a user's do. It takes orders on port 8080:
//
//	POST /flows?url=URL   starts continuous traffic to an http, https, ws or grpc URL
//	GET  /report          returns every answer and failure so far, as JSON
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"net/url"
	"sync"
	"time"
)

const (
	// lifetime ends the traffic of a test that died.
	lifetime    = 10 * time.Minute
	pause       = 25 * time.Millisecond
	timeout     = 20 * time.Second
	maxFailures = 20
)

// exchange sends one request or message, and describes the answer.
type exchange func(context.Context) (string, error)

type report struct {
	mutex    sync.Mutex
	Answers  map[string]int
	Failures []string
}

func main() {
	results := &report{Answers: map[string]int{}}
	http.HandleFunc("POST /flows", func(w http.ResponseWriter, r *http.Request) {
		if err := results.start(r.FormValue("url")); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
		}
	})
	http.HandleFunc("GET /report", func(w http.ResponseWriter, _ *http.Request) {
		results.mutex.Lock()
		defer results.mutex.Unlock()
		if err := json.NewEncoder(w).Encode(results); err != nil {
			log.Print(err)
		}
	})
	server := http.Server{Addr: ":8080", ReadHeaderTimeout: timeout}
	time.AfterFunc(lifetime, func() { log.Fatal("no test lasts this long") })
	log.Fatal(server.ListenAndServe())
}

func (r *report) start(address string) error {
	target, err := url.Parse(address)
	if err != nil {
		return err
	}
	var flows []exchange
	switch target.Scheme {
	case "http", "https":
		flows = []exchange{requests(target, true), requests(target, false)}
	case "ws":
		flows = []exchange{webSocket(target)}
	case "grpc":
		flows = []exchange{grpcStream(target)}
	default:
		return fmt.Errorf("%s: the scheme must be http, https, ws or grpc", address)
	}
	for _, flow := range flows {
		go r.follow(target.Scheme, flow)
	}
	return nil
}

// follow counts nothing until the first answer, since the route may not be served yet.
func (r *report) follow(scheme string, flow exchange) {
	var begun bool
	for range time.Tick(pause) {
		answer, err := flow(context.Background())
		begun = begun || err == nil
		r.mutex.Lock()
		switch {
		case err == nil:
			r.Answers[scheme+": "+answer]++
		case !begun:
			log.Printf("%s, before its first answer: %v", scheme, err)
		case len(r.Failures) < maxFailures:
			r.Failures = append(r.Failures, fmt.Sprintf("%s %s: %v", time.Now().Format(time.StampMilli), scheme, err))
		}
		r.mutex.Unlock()
	}
}
