package testcluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"testing"
)

// The blocks of ports lie below the range that the kernel hands out.
const firstPort, blocks, blockSize = 10000, 40, 500

// ports is this process's block. Listening on its first port keeps other test processes out of it.
var ports struct {
	sync.Mutex
	claim       net.Listener
	first, used int
}

// Address returns a free loopback address for a server that cannot report the
// port it is given. Nothing else takes it in the meantime.
func Address(t testing.TB) string {
	t.Helper()
	address, err := freeAddress()
	Must(t, err)
	return address
}

func freeAddress() (string, error) {
	ports.Lock()
	defer ports.Unlock()
	for i := 0; ports.claim == nil; i++ {
		if i == blocks {
			return "", errors.New("no free block of ports")
		}
		first := firstPort + (os.Getpid()+i)%blocks*blockSize
		if claim, err := listen(first); err == nil {
			ports.claim, ports.first = claim, first
		}
	}
	for range blockSize {
		ports.used++
		if listener, err := listen(ports.first + ports.used%blockSize); err == nil {
			return listener.Addr().String(), listener.Close()
		}
	}
	return "", errors.New("no free port")
}

func listen(port int) (net.Listener, error) {
	return new(net.ListenConfig).Listen(context.Background(), "tcp", fmt.Sprint("127.0.0.1:", port))
}
