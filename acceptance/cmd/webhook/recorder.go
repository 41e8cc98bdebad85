package main

import (
	"fmt"
	"net/http"
	"path"
	"sync"

	admissionv1 "k8s.io/api/admission/v1"
)

// recorder lists write requests. Admission sees even those that change nothing,
// which a resourceVersion does not show.
type recorder struct {
	mutex  sync.Mutex
	writes []string
}

func (r *recorder) record(request *admissionv1.AdmissionRequest) ([]byte, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.writes = append(r.writes, fmt.Sprintf("%s %s %s", request.Operation,
		path.Join(request.Resource.Resource, request.SubResource), path.Join(request.Namespace, request.Name)))
	return nil, nil
}

func (r *recorder) list(w http.ResponseWriter, _ *http.Request) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	reply(w, r.writes)
}
