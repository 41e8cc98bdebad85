package stream_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gatewright/gatewright/data-plane/internal/testnet"
	"github.com/gatewright/gatewright/data-plane/routing"
	"github.com/gatewright/gatewright/data-plane/routing/stream"
)

func follow(t *testing.T, client stream.Client) {
	ended := make(chan error)
	go func() { ended <- client.Run(t.Context()) }()
	t.Cleanup(func() {
		if err := <-ended; err != nil {
			t.Error(err)
		}
	})
}

// offer drops a value that nobody waits for.
func offer[T any](to chan<- T, value T) {
	select {
	case to <- value:
	default:
	}
}

func TestUpdatesArriveWholeInOrderAndAreAcknowledged(t *testing.T) {
	large := routing.Config{Routes: map[string]*routing.Route{}}
	for i := range 1000 {
		large.Routes[fmt.Sprint(i)] = &routing.Route{Name: fmt.Sprint(i)}
	}
	sent := []stream.Update{{Whole: true}, {Whole: true, Config: large}, {Config: routing.Config{Routes: map[string]*routing.Route{"1": nil}}}}
	ca, refusals, received := testnet.NewCA(), make(chan string, len(sent)), make(chan stream.Update, len(sent))
	address, _ := testnet.Controller(t, ca, func(ctx context.Context, _ string, send stream.Send) error {
		for _, update := range sent {
			refusal, _ := send(update)
			refusals <- refusal
		}
		<-ctx.Done()
		return nil
	})
	follow(t, stream.Client{Address: address, CACert: ca.PEM, TokenFile: testnet.TokenFile(t, "a"), Apply: func(update stream.Update) error {
		if received <- update; update.Config.Len() > 1 {
			return errors.New("too many")
		}
		return nil
	}})
	for i, want := range []string{"", "too many", ""} {
		if diff := cmp.Diff(sent[i], <-received); diff != "" {
			t.Errorf("update %d (-want +got):\n%s", i, diff)
		}
		if got := <-refusals; got != want {
			t.Errorf("update %d: got the refusal %q, want %q", i, got, want)
		}
	}
}

func TestARefusedClientComesBackWithItsRotatedToken(t *testing.T) {
	ca, tokens, file := testnet.NewCA(), make(chan string, 2), testnet.TokenFile(t, "old\n")
	address, _ := testnet.Controller(t, ca, func(_ context.Context, token string, _ stream.Send) error {
		offer(tokens, token)
		return errors.New("expired")
	})
	follow(t, stream.Client{Address: address, CACert: ca.PEM, TokenFile: file, Lost: func(err error) {
		if strings.Contains(err.Error(), "expired") {
			_ = os.WriteFile(file, []byte("new"), 0o600)
		}
	}})
	if first, second := <-tokens, <-tokens; first != "old" || second != "new" {
		t.Errorf("got the tokens %q and %q", first, second)
	}
}

func TestAnImpostorNeverSeesTheToken(t *testing.T) {
	address, _ := testnet.Controller(t, testnet.NewCA(), func(context.Context, string, stream.Send) error {
		t.Error("the call was made")
		return nil
	})
	lost := make(chan error, 1)
	follow(t, stream.Client{Address: address, CACert: testnet.NewCA().PEM, TokenFile: testnet.TokenFile(t, "a"), Lost: func(err error) { offer(lost, err) }})
	// A stall can end a try before its handshake does.
	testnet.Eventually(t, "the certificate is refused", func() bool {
		err := <-lost
		t.Log(err)
		return strings.Contains(err.Error(), "unknown authority")
	})
}

func TestACACertificateThatIsNotPEMEndsTheClient(t *testing.T) {
	if err := (stream.Client{CACert: "rubbish"}).Run(t.Context()); err == nil || !strings.Contains(err.Error(), "not PEM") {
		t.Errorf("got %v", err)
	}
}
