package testcluster

import (
	"fmt"
	"net"
	"os"
	"sync/atomic"
	"testing"
)

var addresses atomic.Int32

// Address returns a free loopback address for a server that cannot report the
// port it is given. The port is below the range that the kernel hands out, and
// depends on the process, so nothing takes it in the meantime.
func Address(t testing.TB) string {
	t.Helper()
	for range 100 {
		address := fmt.Sprintf("127.0.0.1:%d", 10000+os.Getpid()%200*100+int(addresses.Add(1))%100)
		if listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", address); err == nil {
			Must(t, listener.Close())
			return address
		}
	}
	t.Fatal("no free port")
	return ""
}
