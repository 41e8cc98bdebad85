package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"os"
	"slices"
	"time"

	"github.com/gatewright/gatewright/acceptance/internal/rig"
)

const (
	controllerAccount = "gatewright-controller"
	// sampleNamespace is the one whose requests are logged with their bodies.
	sampleNamespace = "sample"

	auditPolicy = `
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived, ResponseStarted]
rules:
  - level: None
    resources: [{group: coordination.k8s.io}, {group: events.k8s.io}, {resources: [events]}]
  - {level: Request, users: &controller ["system:serviceaccount:` + rig.Release + `:` + controllerAccount + `"], namespaces: [` + sampleNamespace + `]}
  - {level: Metadata, users: *controller}
`
)

// request is a line of the API server's audit log.
type request struct {
	Verb           string
	RequestURI     string
	ObjectRef      struct{ Resource, Subresource, Namespace, Name string }
	RequestObject  json.RawMessage
	StageTimestamp time.Time
}

// isWrite leaves out the reviews that the controller asks for at its start, which store nothing.
func (r request) isWrite() bool {
	return slices.Contains([]string{"create", "update", "patch", "delete"}, r.Verb) && r.ObjectRef.Resource != "selfsubjectaccessreviews"
}

// audit follows the log of the controller's requests.
type audit struct {
	reader  *bufio.Reader
	partial []byte
}

func openAudit(path string) (*audit, error) {
	file, err := os.Open(path)
	return &audit{reader: bufio.NewReader(file)}, err
}

// next returns the requests since the last call, less watches.
func (a *audit) next() (requests []request, err error) {
	for {
		line, err := a.reader.ReadBytes('\n')
		if a.partial = append(a.partial, line...); errors.Is(err, io.EOF) {
			return requests, nil
		}
		var r request
		if err = errors.Join(err, json.Unmarshal(a.partial, &r)); err != nil {
			return nil, err
		}
		if a.partial = a.partial[:0]; r.Verb != "watch" {
			requests = append(requests, r)
		}
	}
}

// tally holds the requests from some point of the log on.
type tally struct {
	audit    *audit
	resource string
	requests []request
	// written are the objects of the resource, by namespace and name. last is the time of the last write of any.
	written map[[2]string]bool
	last    time.Time
}

func (a *audit) tally(resource string) *tally {
	return &tally{audit: a, resource: resource, written: map[[2]string]bool{}}
}

func (t *tally) gather() error {
	requests, err := t.audit.next()
	t.requests = append(t.requests, requests...)
	for _, write := range writes(requests) {
		if t.last = write.StageTimestamp; write.ObjectRef.Resource == t.resource {
			t.written[[2]string{write.ObjectRef.Namespace, write.ObjectRef.Name}] = true
		}
	}
	return err
}

func writes(requests []request) []request {
	return slices.DeleteFunc(slices.Clone(requests), func(r request) bool { return !r.isWrite() })
}
