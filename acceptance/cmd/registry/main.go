// Command registry is the private registry of the test clusters: it keeps images in memory
// and serves them to the one user named by REGISTRY_USERNAME and REGISTRY_PASSWORD.
package main

import (
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"
	"time"

	"github.com/google/go-containerregistry/pkg/registry"
)

func main() {
	address := flag.String("listen", "127.0.0.1:5000", "the address to serve on")
	flag.Parse()
	username, password := os.Getenv("REGISTRY_USERNAME"), os.Getenv("REGISTRY_PASSWORD")
	if username == "" || password == "" {
		log.Fatal("the registry has no user: set REGISTRY_USERNAME and REGISTRY_PASSWORD")
	}
	server := http.Server{
		Addr:              *address,
		Handler:           requireLogin(username, password, registry.New()),
		ReadHeaderTimeout: 10 * time.Second,
	}
	log.Fatal(server.ListenAndServe())
}

func requireLogin(username, password string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if u, p, _ := r.BasicAuth(); u != username || p != password {
			w.Header().Set("WWW-Authenticate", `Basic realm="private"`)
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprintln(w, `{"errors":[{"code":"UNAUTHORIZED","message":"authentication required"}]}`)
			return
		}
		next.ServeHTTP(w, r)
	})
}
