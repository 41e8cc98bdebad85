package server_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/gatewright/gatewright/data-plane/internal/server"
	"github.com/gatewright/gatewright/data-plane/internal/telemetry"
	"github.com/gatewright/gatewright/data-plane/routing"
)

func TestSeriesLastAsLongAsTheirRouteUsesTheirBackend(t *testing.T) {
	p := parallel(t)
	p.echoing("one", "two")
	p.route(to("one", "/one"), to("two", "/two"))
	for _, path := range []string{"/one", "/two", "/chosen-by-a-client"} {
		p.send("GET " + path)
	}
	const series = `requests_total{route_kind="HTTPRoute",route_namespace="ns",route="web",backend="ns/`
	p.await(series + `two:80",code="2xx"} 1`)
	p.await(`requests_total{route_kind="",route_namespace="",route="",backend="",code="4xx"} 1`)
	p.route(to("one"))
	p.send("GET /")
	p.await(series + `one:80",code="2xx"} 2`)

	text := p.admin("/metrics").Body.String()
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(text))
	check(t, err)
	equal(t, "series", len(families["gatewright_proxy_requests_total"].GetMetric()), 2)
	p.apply(routing.Config{Routes: routes{"web": nil}})
	equal(t, "a removed route shows", strings.Contains(p.admin("/metrics").Body.String(), `route="web"`), false)
}

type lines chan string

func (l lines) Write(p []byte) (int, error) { l <- string(p); return len(p), nil }

func TestTheAccessLogHasAJSONLineForARequest(t *testing.T) {
	t.Parallel()
	log := make(lines, 1)
	p := start(t, server.Options{AccessLog: log})
	address := serve(t, echo("one"))
	p.backend("one", address)
	p.route(to("one"))
	size := len(p.send("GET /a?token=secret", `User-Agent: "quoted"`, "Authorization: secret").Text)
	line := <-log
	var got telemetry.Access
	check(t, json.Unmarshal([]byte(line), &got))
	equal(t, "shows a secret", strings.Contains(line, "secret"), false)
	equal(t, "line", got, telemetry.Access{
		Time: got.Time, Client: got.Client, Millis: got.Millis, Port: httpPort, Protocol: "HTTP/1.1", Method: "GET", Host: "a.test", Path: "/a",
		UserAgent: `"quoted"`, Status: 200, BytesSent: int64(size), Kind: routing.HTTPRoute, Route: "ns/web", Backend: "ns/one:80", Endpoint: address,
	})
}
