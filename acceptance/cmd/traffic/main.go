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
	mutex sync.Mutex
	// Answers counts each flow's answers by their text.
	Answers  map[string]map[string]int
	Failures []string
}

func main() {
	results := &report{Answers: map[string]map[string]int{}}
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
	switch target.Scheme {
	case "http", "https":
		r.follow(target.Scheme+" on a kept connection", requests(target, true))
		r.follow(target.Scheme+" on new connections", requests(target, false))
	case "ws":
		r.follow("WebSocket", webSocket(target))
	case "grpc":
		r.follow("gRPC stream", grpcStream(target))
	default:
		return fmt.Errorf("%s: the scheme must be http, https, ws or grpc", address)
	}
	return nil
}

func (r *report) follow(name string, flow exchange) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.Answers[name] = map[string]int{}
	go func() {
		for range time.Tick(pause) {
			answer, err := flow(context.Background())
			r.record(name, answer, err)
		}
	}()
}

// record counts no failure before a flow's first answer, since its route may not be served yet.
func (r *report) record(name, answer string, err error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	switch {
	case err == nil:
		r.Answers[name][answer]++
	case len(r.Answers[name]) == 0:
		log.Printf("%s, before its first answer: %v", name, err)
	case len(r.Failures) < maxFailures:
		r.Failures = append(r.Failures, fmt.Sprintf("%s %s: %v", time.Now().Format(time.StampMilli), name, err))
	}
}
