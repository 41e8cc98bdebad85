package stream_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"

	"github.com/gatewright/gatewright/data-plane/internal/testnet"
	"github.com/gatewright/gatewright/data-plane/routing"
	"github.com/gatewright/gatewright/data-plane/routing/stream"
)

// A controller sends a proxy its Config, and hears what the proxy could not serve.
func Example() {
	ctx, done := context.WithCancel(context.Background())
	defer done()
	ca := testnet.NewCA()
	certificate := testnet.Pair(ca.Issue(stream.ServerName))

	server := stream.NewServer(func() (*tls.Certificate, error) { return &certificate, nil },
		func(_ context.Context, token string, send stream.Send) error {
			defer done()
			// A real controller checks the token, and sends only its Gateway's Config.
			refusal, err := send(stream.Update{Whole: true, Config: routing.Config{
				Listeners: map[string]*routing.Listener{"web": {Port: 80, Protocol: routing.HTTP}},
			}})
			fmt.Printf("the proxy with the token %q says: %s\n", token, refusal)
			return err
		})
	socket := testnet.Must(new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0"))
	go server.Serve(socket) //nolint:errcheck // It ends with Stop.
	defer server.Stop()

	client := stream.Client{
		Address: socket.Addr().String(), CACert: ca.PEM, TokenFile: "testdata/token",
		Apply: func(update stream.Update) error {
			fmt.Println("asked for port", update.Config.Listeners["web"].Port)
			return errors.New("the port is taken")
		},
	}
	if err := client.Run(ctx); err != nil {
		fmt.Println(err)
	}
	// Output:
	// asked for port 80
	// the proxy with the token "example" says: the port is taken
}
