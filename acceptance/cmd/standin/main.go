// Command standin takes the place of a data plane in the test images. It ignores its arguments,
// so that it can sit where another program is expected, and reads its part from the environment:
//
//	STANDIN_ROLE     init exits at once; server runs until it is told to stop
//	STANDIN_PORTS    the ports that a server answers on, separated by commas; may be empty
//	STANDIN_VERSION  the version that each answer names
package main

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"
)

func main() {
	switch role := os.Getenv("STANDIN_ROLE"); role {
	case "init":
		log.Print("initialised")
	case "server":
		stopped, release := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
		for _, port := range strings.FieldsFunc(os.Getenv("STANDIN_PORTS"), func(r rune) bool { return r == ',' }) {
			go serve(port)
		}
		<-stopped.Done()
		release()
	default:
		log.Fatalf("unknown role %q: set STANDIN_ROLE to init or server", role)
	}
}

func serve(port string) {
	pod, err := os.Hostname()
	if err != nil {
		log.Fatal(err)
	}
	server := http.Server{
		Addr:              ":" + port,
		ReadHeaderTimeout: 10 * time.Second,
		Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, "stand-in %s on port %s as user %d in pod %s\n", os.Getenv("STANDIN_VERSION"), port, os.Getuid(), pod)
		}),
	}
	log.Fatal(server.ListenAndServe())
}
