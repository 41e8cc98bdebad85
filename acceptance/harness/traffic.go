package harness

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
)

const trafficName = "traffic"

// Traffic is a pod that runs acceptance/cmd/traffic, a client that never pauses.
type Traffic struct{ team *Team }

type trafficReport struct {
	Answers  map[string]map[string]int
	Failures []string
}

// count adds up a flow's answers that contain text.
func (r trafficReport) count(flow, text string) (total int) {
	for answer, count := range r.Answers[flow] {
		if strings.Contains(answer, text) {
			total += count
		}
	}
	return total
}

// TrafficClient starts the pod, and does not wait for it.
func (tm *Team) TrafficClient() Traffic {
	tm.t.Helper()
	tm.startApp(trafficName, trafficName)
	return Traffic{team: tm}
}

// Send starts flows to http, https, ws or grpc URLs, and waits until each has had an answer.
// From then on every failure counts.
func (tr Traffic) Send(urls ...string) {
	t := tr.team.t
	t.Helper()
	Await(t, "the traffic client", func(ct *assert.CollectT) { tr.report(ct) })
	for _, url := range urls {
		require.NoError(t, tr.request("POST", "flows").Param("url", url).Do(t.Context()).Error())
	}
	tr.Await("", "")
}

// Await waits until each flow whose name begins with prefix has had new answers that contain text.
func (tr Traffic) Await(prefix, text string) {
	t := tr.team.t
	t.Helper()
	const enough = 5
	before := tr.report(t)
	var now trafficReport
	Await(t, fmt.Sprintf("more answers with %q on the flows %q", text, prefix), func(ct *assert.CollectT) {
		if now = tr.report(ct); len(now.Failures) > 0 {
			return
		}
		var flows int
		for flow := range now.Answers {
			if strings.HasPrefix(flow, prefix) {
				flows++
				assert.GreaterOrEqual(ct, now.count(flow, text)-before.count(flow, text), enough, "%s has had %v", flow, now.Answers[flow])
			}
		}
		assert.NotZero(ct, flows, "there is no such flow")
	})
	require.Empty(t, now.Failures, "requests failed")
}

// AssertUnbroken requires that every flow still gets answers, and that none has ever failed.
func (tr Traffic) AssertUnbroken() {
	t := tr.team.t
	t.Helper()
	tr.Await("", "")
	report := tr.report(t)
	for flow := range report.Answers {
		t.Logf("%s: %d answers", flow, report.count(flow, ""))
	}
}

func (tr Traffic) report(t require.TestingT) (report trafficReport) {
	body, err := tr.request("GET", "report").DoRaw(tr.team.t.Context())
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(body, &report))
	return report
}

func (tr Traffic) request(verb, path string) *rest.Request {
	return tr.team.cluster.clientset.CoreV1().RESTClient().Verb(verb).Namespace(tr.team.Namespace).
		Resource("services").Name(fmt.Sprintf("%s:%d", trafficName, appPort)).SubResource("proxy").Suffix(path)
}
