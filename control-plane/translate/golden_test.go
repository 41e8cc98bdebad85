package translate_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gatewright/gatewright/data-plane/routing"
	"github.com/gatewright/gatewright/gateways"
	"github.com/gatewright/gatewright/internal/golden"
)

func TestTranslationMatchesItsGoldenFile(t *testing.T) {
	inputs := must(filepath.Glob("testdata/*.in.yaml"))
	if len(inputs) == 0 {
		t.Fatal("testdata has no inputs")
	}
	for _, path := range inputs {
		t.Run(filepath.Base(path), func(t *testing.T) {
			input := string(must(os.ReadFile(path)))
			c := newCluster(t).apply(input).settle()

			var output struct {
				Configs  map[string]routing.Config `json:"configs"`
				Statuses map[string]summary        `json:"statuses"`
				Fetched  []string                  `json:"fetched,omitempty"`
			}
			output.Configs, output.Statuses = map[string]routing.Config{}, map[string]summary{}
			for name, s := range c.served {
				output.Configs[name] = s.Config
				own := summary{"sets": {fmt.Sprint(*s.Verdict.AttachedListenerSets)}}
				own.add("conditions", s.Verdict.Conditions)
				own.addListeners(s.Verdict.Listeners...)
				for _, extra := range s.Verdict.Extra {
					own["extra"] = append(own["extra"], fmt.Sprintf("%s %d/%s", extra.Name, extra.Port, extra.Protocol))
				}
				output.Statuses["Gateway "+name] = own
			}
			for ref, object := range c.objects {
				if s := summarise(object); len(s) > 0 {
					output.Statuses[ref.String()] = s
				}
			}
			for _, ref := range c.fetched {
				output.Fetched = append(output.Fetched, ref.String())
			}

			text := string(must(json.Marshal(output)))
			for _, match := range placeholder.FindAllString(input, -1) {
				text = strings.ReplaceAll(text, strings.Trim(string(must(json.Marshal(expand(match)))), `"`), match)
			}
			golden.Equal(t, strings.Replace(path, ".in.", ".out.", 1), json.RawMessage(text))
		})
	}
}

// summary is a status with one line for each condition, so that a golden file can be read.
type summary map[string][]string

func (s summary) add(key string, conditions []metav1.Condition) {
	for _, c := range conditions {
		line := fmt.Sprintf("%s=%s", c.Type, c.Status)
		if c.Reason != c.Type && c.Reason != string(gatewayv1.ListenerReasonNoConflicts) {
			line += fmt.Sprintf(" (%s) %s", c.Reason, c.Message)
		}
		s[key] = append(s[key], line)
	}
}

func (s summary) addListeners(listeners ...gatewayv1.ListenerStatus) {
	for _, listener := range listeners {
		var kinds []gatewayv1.Kind
		for _, kind := range listener.SupportedKinds {
			kinds = append(kinds, kind.Kind)
		}
		key := "listener " + string(listener.Name)
		s[key] = []string{fmt.Sprintf("%d of %v", listener.AttachedRoutes, kinds)}
		s.add(key, listener.Conditions)
	}
}

func summarise(object gateways.Object) summary {
	var fields struct {
		Status struct {
			gatewayv1.RouteStatus
			gatewayv1.PolicyStatus
			gatewayv1.ListenerSetStatus
		}
	}
	if _, isGateway := object.(*gatewayv1.Gateway); isGateway || json.Unmarshal(must(json.Marshal(object)), &fields) != nil {
		return nil
	}
	s := summary{}
	describe := func(ref gatewayv1.ParentReference, controller gatewayv1.GatewayController) string {
		key := fmt.Sprintf("%s %s %s", ptr.Deref(ref.Kind, ""), ref.Name, ptr.Deref(ref.SectionName, ""))
		if controller != controllerName {
			key += " by " + string(controller)
		}
		return strings.TrimSpace(key)
	}
	for _, parent := range fields.Status.Parents {
		s.add(describe(parent.ParentRef, parent.ControllerName), parent.Conditions)
	}
	for _, ancestor := range fields.Status.Ancestors {
		s.add(describe(ancestor.AncestorRef, ancestor.ControllerName), ancestor.Conditions)
	}
	s.add("conditions", fields.Status.Conditions)
	for _, listener := range fields.Status.Listeners {
		s.addListeners(gatewayv1.ListenerStatus(listener))
	}
	return s
}
