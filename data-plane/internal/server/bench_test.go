package server_test

import (
	"bytes"
	"io"
	"net/http/httputil"
	"net/url"
	"sync"
	"testing"

	"github.com/gatewright/gatewright/data-plane/internal/server"
	"github.com/gatewright/gatewright/data-plane/internal/testnet"
)

// converse writes a message, and reads one that ends with end.
func converse(conn io.ReadWriter, buffer, message, end []byte) (err error) {
	if _, err = conn.Write(message); err != nil {
		return err
	}
	for read := 0; err == nil && !bytes.HasSuffix(buffer[:read], end); {
		var n int
		n, err = conn.Read(buffer[read:])
		read += n
	}
	return err
}

// oneBuffer is pool enough for one connection.
type oneBuffer struct {
	sync.Mutex
	bytes [32 << 10]byte
}

func (b *oneBuffer) Get() []byte { b.Lock(); return b.bytes[:] }
func (b *oneBuffer) Put([]byte)  { b.Unlock() }

// BenchmarkRequest sets the proxy beside a bare ReverseProxy. Client and backend allocate nothing.
func BenchmarkRequest(b *testing.B) {
	socket := listen(b, testnet.Host()+":0")
	go func() {
		for conn, err := socket.Accept(); err == nil; conn, err = socket.Accept() {
			go func() {
				buffer, end := make([]byte, 4096), []byte("\r\n\r\n")
				response := []byte("HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: 3\r\n\r\nend")
				for message := response[:0]; converse(conn, buffer, message, end) == nil; {
					message = response
				}
			}()
		}
	}()
	p := start(b, server.Options{})
	p.backend("one", socket.Addr().String())
	p.route(to("one"))
	bare := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: socket.Addr().String()})
	bare.BufferPool = &oneBuffer{}
	for name, address := range map[string]string{"proxy": p.address(httpPort), "bare": serve(b, bare.ServeHTTP)} {
		b.Run(name, func(b *testing.B) {
			conn, buffer := dial(b, "tcp", address), make([]byte, 4096)
			request, end := []byte("GET /a/b HTTP/1.1\r\nHost: a.test\r\n\r\n"), []byte("end")
			b.ReportAllocs()
			for b.Loop() {
				check(b, converse(conn, buffer, request, end))
			}
		})
	}
}
