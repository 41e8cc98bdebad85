package server

import (
	"bytes"
	"crypto/tls"
	"io"
	"net"
	"slices"
	"testing"

	"github.com/gatewright/gatewright/data-plane/internal/testnet"
)

// Whatever a client sends, the backend of a passthrough route must get exactly that.
func FuzzPeekServerName(f *testing.F) {
	client, server := net.Pipe()
	go tls.Client(client, &tls.Config{ServerName: "a.test"}).HandshakeContext(f.Context()) //nolint:errcheck // Nothing answers it.
	name, hello, err := peekServerName(server)
	if name != "a.test" || err != nil {
		f.Fatalf("got %q, %v", name, err)
	}
	f.Add(hello)
	f.Add(hello[:len(hello)/2])
	f.Add([]byte("GET / HTTP/1.1\r\n\r\n"))
	f.Fuzz(func(t *testing.T, sent []byte) {
		rest := bytes.NewReader(sent)
		_, peeked, _ := peekServerName(readOnly{from: rest})
		if got := slices.Concat(peeked, testnet.Must(io.ReadAll(rest))); !bytes.Equal(got, sent) || len(peeked) > maxHello {
			t.Fatalf("sent %x, but got %x", sent, got)
		}
	})
}
