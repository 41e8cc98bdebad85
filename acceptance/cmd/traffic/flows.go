package main

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/gorilla/websocket"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	reflection "google.golang.org/grpc/reflection/grpc_reflection_v1"
)

// requests sends GETs. Go repeats one that fails on a kept connection, so
// only a flow with a new connection for each shows every failure.
func requests(target *url.URL, keepAlive bool) exchange {
	client := http.Client{Timeout: timeout, Transport: &http.Transport{
		DisableKeepAlives: !keepAlive,
		ForceAttemptHTTP2: keepAlive,
		// The answer names the certificate, and the test judges it.
		TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
	}}
	return func(ctx context.Context) (string, error) {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
		if err != nil {
			return "", err
		}
		response, err := client.Do(request)
		if err != nil {
			return "", err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		if err != nil {
			return "", err
		}
		answer := strings.TrimSpace(string(body))
		if response.StatusCode != http.StatusOK {
			return "", fmt.Errorf("%s: %s", response.Status, answer)
		}
		if response.TLS != nil {
			answer += " with a certificate for " + strings.Join(response.TLS.PeerCertificates[0].DNSNames, ",")
		}
		return answer, nil
	}
}

// webSocket never dials again once it is connected, so a broken socket fails for good.
func webSocket(target *url.URL) exchange {
	var socket *websocket.Conn
	return func(ctx context.Context) (answer string, err error) {
		if socket == nil {
			dialer := websocket.Dialer{HandshakeTimeout: timeout}
			if socket, _, err = dialer.DialContext(ctx, target.String(), nil); err != nil { //nolint:bodyclose // The library has closed it.
				return "", err
			}
		}
		if err := socket.WriteMessage(websocket.TextMessage, []byte("echo")); err != nil {
			return "", err
		}
		_, message, err := socket.ReadMessage()
		return string(message), err
	}
}

// grpcStream likewise keeps to the first stream that answers.
func grpcStream(target *url.URL) exchange {
	connection, invalid := grpc.NewClient("passthrough:///"+target.Host, grpc.WithTransportCredentials(insecure.NewCredentials()))
	var kept reflection.ServerReflection_ServerReflectionInfoClient
	return func(ctx context.Context) (answer string, err error) {
		if invalid != nil {
			return "", invalid
		}
		stream := kept
		if stream == nil {
			if stream, err = reflection.NewServerReflectionClient(connection).ServerReflectionInfo(ctx); err != nil {
				return "", err
			}
		}
		// The cause of a failed send is what the receive returns.
		_ = stream.Send(&reflection.ServerReflectionRequest{MessageRequest: &reflection.ServerReflectionRequest_ListServices{}})
		if _, err := stream.Recv(); err != nil {
			return "", err
		}
		kept = stream
		return "services", nil
	}
}
