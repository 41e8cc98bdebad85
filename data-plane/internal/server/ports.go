package server

import (
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/gatewright/gatewright/data-plane/internal/table"
)

const (
	rebindEvery = time.Second
	// acceptPause keeps a socket's loop from spinning when, say, descriptors run out.
	acceptPause = 50 * time.Millisecond
)

// bind makes the sockets match the table. A socket stays open for as long as any listener wants its port.
func (s *Server) bind() {
	s.unbound = map[table.Port]error{}
	if s.stopped {
		return
	}
	s.closeSockets(func(at table.Port) bool { return s.table.Protocol(at) == "" })
	for _, at := range s.table.Ports() {
		if s.sockets[at] != nil {
			continue
		}
		if socket, err := s.open(at); err != nil {
			s.unbound[at] = err
		} else {
			s.sockets[at] = socket
			s.log.Info("listening", "port", at.String())
		}
	}
}

func (s *Server) open(at table.Port) (io.Closer, error) {
	address := net.JoinHostPort(s.options.BindAddress, strconv.Itoa(int(at.Number)))
	if at.UDP {
		return s.openUDP(at, address)
	}
	local, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, err
	}
	socket, err := net.ListenTCP("tcp", local)
	if err != nil {
		return nil, err
	}
	go s.accept(at, socket)
	return socket, nil
}

func (s *Server) accept(at table.Port, socket *net.TCPListener) {
	for {
		accepted, err := socket.AcceptTCP()
		if err != nil {
			if s.gone(at, err) {
				return
			}
		} else if conn := s.connections.admit(accepted, at); conn != nil {
			go s.serve(conn)
		}
	}
}

// gone reports whether a socket's error means that it was closed. After any other, it pauses.
func (s *Server) gone(at table.Port, err error) bool {
	if errors.Is(err, net.ErrClosed) {
		return true
	}
	s.log.Error("cannot receive on a port", "port", at.String(), "error", err)
	time.Sleep(acceptPause)
	return false
}

// rebind keeps trying the ports that were taken.
func (s *Server) rebind() {
	for tick := time.Tick(rebindEvery); ; {
		select {
		case <-s.ctx.Done():
			return
		case <-tick:
		}
		s.mu.Lock()
		if len(s.unbound) > 0 {
			s.bind()
			_ = s.report()
		}
		s.mu.Unlock()
	}
}

func (s *Server) portProblems() (problems []string) {
	for at, err := range s.unbound {
		problems = append(problems, fmt.Sprintf("port %s: %v", at, err))
	}
	slices.Sort(problems)
	return problems
}

// stop closes sockets, and keeps updates from opening any.
func (s *Server) stop(which func(table.Port) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopped = true
	s.closeSockets(which)
}

func (s *Server) closeSockets(which func(table.Port) bool) {
	for at, socket := range s.sockets {
		if which(at) {
			_ = socket.Close()
			delete(s.sockets, at)
			s.log.Info("no longer listening", "port", at.String())
		}
	}
}
