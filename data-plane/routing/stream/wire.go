package stream

import (
	"encoding/json"

	"google.golang.org/grpc"

	"github.com/gatewright/gatewright/data-plane/routing"
)

const (
	// Audience is what a proxy's token must be issued for. No other service accepts such a token.
	Audience = "gatewright.io/config"
	// ServerName is the name in the controller's certificate, whatever its address.
	ServerName = "config.gatewright.io"

	service  = "gatewright.config.v1.Config"
	method   = "Follow"
	tokenKey = "authorization"
	bearer   = "Bearer "

	// partSize keeps a message small, however many routes there are.
	partSize   = 256
	maxMessage = 512 << 20
)

// Update is the whole Config, or a change to the one before.
type Update struct {
	Whole  bool           `json:"whole,omitempty"`
	Config routing.Config `json:"config"`
}

// part is a piece of an Update, which takes effect only with its last piece.
type part struct {
	Update
	More bool `json:"more,omitempty"`
}

// ack answers an Update. Error names what the proxy could not serve; it serves the rest.
type ack struct {
	Error string `json:"error,omitempty"`
}

var description = grpc.StreamDesc{StreamName: method, ServerStreams: true, ClientStreams: true}

// codec is JSON so that the model's Go types are the only schema.
type codec struct{}

func (codec) Name() string                       { return "json" }
func (codec) Marshal(v any) ([]byte, error)      { return json.Marshal(v) }
func (codec) Unmarshal(data []byte, v any) error { return json.Unmarshal(data, v) }
