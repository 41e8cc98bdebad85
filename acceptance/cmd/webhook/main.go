// Command webhook is the admission webhook of the acceptance suite.
//
//	/mirror   moves a Pod's or a Deployment's images to MIRROR_HOST and adds the pull secret MIRROR_SECRET
//	/record   admits a write and remembers it
//	/writes   lists what /record has seen
//
// It serves TLS with the PEM text in TLS_CERTIFICATE and TLS_KEY.
package main

import (
	"crypto/tls"
	"encoding/json"
	"log"
	"net/http"
	"os"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
)

func main() {
	certificate, err := tls.X509KeyPair([]byte(os.Getenv("TLS_CERTIFICATE")), []byte(os.Getenv("TLS_KEY")))
	if err != nil {
		log.Fatalf("set TLS_CERTIFICATE and TLS_KEY to a PEM key pair: %v", err)
	}
	var writes recorder
	routes := http.NewServeMux()
	routes.Handle("POST /mirror", admit(mirror{host: os.Getenv("MIRROR_HOST"), secret: os.Getenv("MIRROR_SECRET")}.rewrite))
	routes.Handle("POST /record", admit(writes.record))
	routes.HandleFunc("GET /writes", writes.list)
	server := http.Server{
		Addr:              ":8443",
		Handler:           routes,
		TLSConfig:         &tls.Config{Certificates: []tls.Certificate{certificate}},
		ReadHeaderTimeout: 10 * time.Second,
	}
	log.Fatal(server.ListenAndServeTLS("", ""))
}

// admit allows every request, with the JSON patch that review returns for it, if any.
func admit(review func(*admissionv1.AdmissionRequest) ([]byte, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var body admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&body); err != nil || body.Request == nil {
			http.Error(w, "the body is not an AdmissionReview request", http.StatusBadRequest)
			return
		}
		patch, err := review(body.Request)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		response := &admissionv1.AdmissionResponse{UID: body.Request.UID, Allowed: true}
		if patch != nil {
			response.Patch, response.PatchType = patch, new(admissionv1.PatchTypeJSONPatch)
		}
		reply(w, admissionv1.AdmissionReview{TypeMeta: body.TypeMeta, Response: response})
	}
}

func reply(w http.ResponseWriter, body any) {
	w.Header().Set("Content-Type", "application/json")
	if err := json.NewEncoder(w).Encode(body); err != nil {
		log.Printf("replying: %v", err)
	}
}
