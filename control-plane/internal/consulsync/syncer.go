package consulsync

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/go-logr/logr"

	"github.com/gatewright/gatewright/data-plane/routing"
)

// Options configure a Syncer.
type Options struct {
	// Owner marks all that the Syncer creates. It must stay the same over restarts
	// and upgrades, and differ from that of every other installation on the same Consul.
	Owner string
	// Changed, if set, is called when a Gateway's Status has changed. It must not block.
	Changed func(Key)
	Log     logr.Logger
}

// Syncer keeps Consul as wanted. Every method but Run returns at once, and may
// be called at any time, from any goroutine.
type Syncer struct {
	options Options

	mu         sync.Mutex
	connection *Connection
	gateways   map[Key]*Gateway
	statuses   map[Key]Status
	complete   bool
}

// New returns a Syncer, which does nothing until it is run and connected.
func New(options Options) *Syncer {
	return &Syncer{options: options, gateways: map[Key]*Gateway{}, statuses: map[Key]Status{}}
}

// Run works until ctx ends. Only the leader may call it.
func (s *Syncer) Run(ctx context.Context) error {
	<-ctx.Done()
	return nil
}

// Connect says how to reach Consul. Nil stops all requests, and removes nothing.
func (s *Syncer) Connect(connection *Connection) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.connection = connection
}

// Set says what a Gateway needs. The caller may go on to modify its maps and slices.
func (s *Syncer) Set(gateway Gateway) {
	gateway.Pods, gateway.Services = slices.Clone(gateway.Pods), maps.Clone(gateway.Services)
	if c := gateway.Config; c != nil {
		gateway.Config = &routing.Config{Listeners: maps.Clone(c.Listeners), Routes: maps.Clone(c.Routes), Backends: maps.Clone(c.Backends)}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.gateways[gateway.Key] = &gateway
}

// Hold leaves all that Consul has of a Gateway as it is, until the next Set or Remove.
func (s *Syncer) Hold(key Key) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.gateways[key] = nil
}

// Remove takes a Gateway out of Consul, as soon as Consul allows. It costs nothing for one that is not there.
func (s *Syncer) Remove(key Key) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.gateways, key)
}

// Complete says that every Gateway has been Set or held, so that what belongs to any other is removed.
func (s *Syncer) Complete() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.complete = true
}

// Status says how a Gateway stands.
func (s *Syncer) Status(key Key) Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.statuses[key]
}
