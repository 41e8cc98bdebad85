package server_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gatewright/gatewright/data-plane/internal/server"
	"github.com/gatewright/gatewright/data-plane/internal/testnet"
	"github.com/gatewright/gatewright/data-plane/routing"
)

// tcpEcho echoes, and says "bye" once the client has finished.
func tcpEcho(t testing.TB) string {
	socket := listen(t, testnet.Host()+":0")
	go func() {
		for conn, err := socket.Accept(); err == nil; conn, err = socket.Accept() {
			go func() {
				_, _ = io.Copy(conn, conn)
				fmt.Fprint(conn, "bye")
				_ = conn.Close()
			}()
		}
	}()
	return socket.Addr().String()
}

// udpEcho answers with its name, the sender's address and the datagram's length.
func udpEcho(t testing.TB, name string) string {
	socket := testnet.Must(new(net.ListenConfig).ListenPacket(t.Context(), "udp", testnet.Host()+":0"))
	t.Cleanup(func() { _ = socket.Close() })
	go func() {
		buffer := make([]byte, 1<<16)
		for n, from, err := socket.ReadFrom(buffer); err == nil; n, from, err = socket.ReadFrom(buffer) {
			_, _ = socket.WriteTo(fmt.Append(nil, name, " ", from, " ", n), from)
		}
	}()
	return socket.LocalAddr().String()
}

func ask(t testing.TB, conn net.Conn, size int) []string {
	t.Helper()
	testnet.Must(conn.Write(make([]byte, size)))
	reply := make([]byte, 100)
	n, err := conn.Read(reply)
	check(t, err)
	return strings.Fields(string(reply[:n]))
}

// closes reports whether the proxy ends a connection, rather than the test's patience.
func closes(conn net.Conn) bool {
	_, err := io.ReadAll(conn)
	return err == nil || !strings.Contains(err.Error(), "timeout")
}

func TestTCPSkipsRefusingEndpointsAndPassesAHalfClose(t *testing.T) {
	p := parallel(t)
	p.backend("tcp", p.refusing(0), tcpEcho(t))
	p.listener("tcp", routing.Listener{Port: rawPort, Protocol: routing.TCP}, "tcp")
	for range 3 {
		conn := dial(t, "tcp", p.address(rawPort)).(*net.TCPConn) //nolint:errcheck // It is TCP.
		talkOn(conn).echoes(t, "TCP")
		check(t, conn.CloseWrite())
		equal(t, "after the half close", string(testnet.Must(io.ReadAll(conn))), "bye")
	}
	p.await(`connections_total{route_kind="TCPRoute",route_namespace="ns",route="tcp",backend="ns/tcp:80",result="connected"} 3`)
	p.listener("tcp", routing.Listener{Port: rawPort, Protocol: routing.TCP}, "")
	equal(t, "an unresolved backend closes", closes(dial(t, "tcp", p.address(rawPort))), true)
	p.await("open_connections 0")
	p.apply(routing.Config{Listeners: listeners{"tcp": nil}})
	listen(t, p.address(rawPort))
}

func TestAUDPSessionKeepsItsEndpointWhileThatIsReady(t *testing.T) {
	p := parallel(t)
	addresses := map[string]string{"a": udpEcho(t, "a"), "b": udpEcho(t, "b")}
	p.backend("udp", addresses["a"], addresses["b"])
	p.listener("udp", routing.Listener{Port: httpPort, Protocol: routing.UDP}, "udp")
	conn := dial(t, "udp", p.address(httpPort))
	first := ask(t, conn, 0)
	p.echoing("unrelated")
	equal(t, "the same session", ask(t, conn, 60000), []string{first[0], first[1], "60000"})
	other := map[string]string{"a": "b", "b": "a"}[first[0]]
	p.backend("udp", addresses[other])
	equal(t, "after its endpoint left", ask(t, conn, 1)[0], other)
	equal(t, "TCP on the same port", p.send("GET /").Status, 404)
}

func TestUDPSessionsAreBoundedAndExpire(t *testing.T) {
	t.Parallel()
	const sessions = `connections_total{route_kind="UDPRoute",route_namespace="ns",route="udp",backend="ns/udp:80",result="connected"}`
	withFiveClients := func(options server.Options) *proxy {
		p := start(t, options)
		p.backend("udp", udpEcho(t, "a"))
		p.listener("udp", routing.Listener{Port: rawPort, Protocol: routing.UDP}, "udp")
		for range 5 {
			testnet.Must(dial(t, "udp", p.address(rawPort)).Write(nil))
		}
		return p
	}
	p := withFiveClients(server.Options{MaxUDPSessions: 2, UDPIdleTimeout: time.Hour})
	p.await(sessions + " 5")
	p.await("udp_sessions 2")

	p = withFiveClients(server.Options{UDPIdleTimeout: 10 * time.Millisecond})
	// A session that expires before its first datagram is sent on is started again, and counts twice.
	testnet.Eventually(t, "five sessions have begun", func() bool { return p.metric(sessions) >= 5 })
	p.await("udp_sessions 0")
}

func TestConnectionsOverTheLimitAreClosed(t *testing.T) {
	t.Parallel()
	p := start(t, server.Options{MaxConnections: 1, HeaderTimeout: time.Hour})
	first := dial(t, "tcp", p.address(tlsPort))
	p.await("open_connections 1")
	equal(t, "closed", closes(dial(t, "tcp", p.address(httpPort))), true)
	p.await("connections_over_limit_total 1")
	check(t, first.Close())
	p.await("open_connections 0")
	equal(t, "with room again", p.send("GET /").Status, 404)
}

func TestSlowHeadersAndHandshakesAreCutOff(t *testing.T) {
	t.Parallel()
	p := start(t, server.Options{HeaderTimeout: 20 * time.Millisecond})
	for port, begun := range map[int]string{httpPort: "GET / HTTP/1.1\r\nHost:", tlsPort: "\x16\x03\x01"} {
		for _, sent := range []string{"", begun} {
			conn := dial(t, "tcp", p.address(port))
			fmt.Fprint(conn, sent)
			equal(t, fmt.Sprintf("closed after %q", sent), closes(conn), true)
		}
	}
}

func TestIdleClientsAndThoseThatStopReadingAreCutOff(t *testing.T) {
	t.Parallel()
	p := start(t, server.Options{IdleTimeout: 50 * time.Millisecond})
	abandoned := make(chan error, 1)
	p.backend("endless", serve(t, func(w http.ResponseWriter, _ *http.Request) {
		_, err := io.Copy(w, rand.NewChaCha8([32]byte{}))
		abandoned <- err
	}))
	p.route(to("endless", "/endless"))
	for _, path := range []string{"/", "/endless"} {
		fmt.Fprintf(dial(t, "tcp", p.address(httpPort)), "GET %s HTTP/1.1\r\nHost: a.test\r\n\r\n", path)
	}
	equal(t, "the backend is released", <-abandoned != nil, true)
	p.await("open_connections 0")
}

func TestHugeHeadersAreRefused(t *testing.T) {
	p := parallel(t)
	equal(t, "60 KiB", p.send("GET /", "A: "+strings.Repeat("x", 60<<10)).Status, 404)
	equal(t, "80 KiB", p.send("GET /", "A: "+strings.Repeat("x", 80<<10)).Status, 431)
}
