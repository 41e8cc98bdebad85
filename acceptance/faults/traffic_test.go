package faults

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"
)

const httpPort, httpsPort = 80, 443

func newClient(keepAlive bool) *http.Client {
	return &http.Client{Timeout: time.Minute, Transport: &http.Transport{
		DisableKeepAlives: !keepAlive, ForceAttemptHTTP2: true,
		// The answer names the certificate, and the check judges it.
		TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
	}}
}

var fresh = newClient(false)

type answer struct {
	code              int
	body, certificate string
}

// ask sends a POST, since Go repeats a failed GET in silence.
func ask(ctx context.Context, client *http.Client, ip string, port int32, host string) (answer, error) {
	scheme := "http"
	if port == httpsPort {
		scheme = "https"
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, fmt.Sprintf("%s://%s:%d", scheme, ip, port), nil)
	if err != nil {
		return answer{}, err
	}
	request.Host = host
	return send(client, request)
}

func get(ctx context.Context, address, path string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+path, nil)
	if err != nil {
		return "", err
	}
	got, err := send(fresh, request)
	if err != nil {
		return "", err
	}
	return got.body, expect(got.code == http.StatusOK, "%s answers %d: %s", request.URL, got.code, got.body)
}

func send(client *http.Client, request *http.Request) (answer, error) {
	response, err := client.Do(request)
	if err != nil {
		return answer{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	got := answer{code: response.StatusCode, body: string(body)}
	if response.TLS != nil {
		got.certificate = response.TLS.PeerCertificates[0].Subject.CommonName
	}
	return got, err
}

// startTraffic sends requests for a Gateway's first route, over HTTP and HTTPS,
// on kept and on new connections. One failure fails the test.
func (w *world) startTraffic(g *gateway) (stop func()) {
	ip, host := w.kubelet.podOf(g.uid).ip, g.anchor.host()
	ctx, cancel := context.WithCancel(w.ctx)
	var flows sync.WaitGroup
	for _, port := range []int32{httpPort, httpsPort} {
		for _, keepAlive := range []bool{true, false} {
			flows.Go(func() {
				client := newClient(keepAlive)
				defer client.CloseIdleConnections()
				for pause(ctx, 20*time.Millisecond) {
					got, err := ask(context.Background(), client, ip, port, host)
					if err != nil || got.code != http.StatusOK || !strings.HasPrefix(got.body, host) {
						w.Errorf("a request for %s:%d failed at %s: %+v, %v", host, port, time.Now().Format(time.StampMilli), got, err)
						return
					}
					w.requests.Add(1)
				}
			})
		}
	}
	return func() { cancel(); flows.Wait() }
}

// awaitTraffic returns once the proxies have served some more.
func (w *world) awaitTraffic() {
	enough := w.requests.Load() + 50
	w.await("traffic", func() error { return expect(w.requests.Load() >= enough, "too few requests were served") })
}
