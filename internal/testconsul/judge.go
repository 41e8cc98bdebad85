package testconsul

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/hashicorp/consul/api"
)

// admit fills in Consul's defaults, and makes those of its checks that a gateway's entries could fail.
func admit(entry api.ConfigEntry) error {
	for key, value := range entry.GetMeta() {
		if len(key) > 128 || len(value) > 512 {
			return fmt.Errorf("meta %q is too long", key)
		}
	}
	switch entry := entry.(type) {
	case *api.APIGatewayConfigEntry:
		return admitGateway(entry)
	case *api.HTTPRouteConfigEntry:
		return admitRules(entry.Rules)
	case *api.TCPRouteConfigEntry:
		if len(entry.Services) > 1 {
			return errors.New("a tcp-route takes one service")
		}
	case *api.ServiceConfigEntry:
		entry.TransparentProxy = cmp.Or(entry.TransparentProxy, &api.TransparentProxyConfig{})
	}
	return nil
}

func admitGateway(gateway *api.APIGatewayConfigEntry) error {
	if len(gateway.Listeners) == 0 {
		return errors.New("an api-gateway needs a listener")
	}
	for i, listener := range gateway.Listeners {
		for _, earlier := range gateway.Listeners[:i] {
			if earlier.Name == listener.Name || earlier.Port == listener.Port && (earlier.Hostname != listener.Hostname || earlier.Protocol != listener.Protocol) {
				return fmt.Errorf("listeners %q and %q clash", earlier.Name, listener.Name)
			}
		}
		if listener.Protocol != "http" && listener.Protocol != "tcp" {
			return fmt.Errorf("listener %q has an unknown protocol", listener.Name)
		}
	}
	return nil
}

func admitRules(rules []api.HTTPRouteRule) error {
	for _, rule := range rules {
		for i := range rule.Services {
			rule.Services[i].Weight = max(rule.Services[i].Weight, 1)
		}
		for i := range rule.Matches {
			path := &rule.Matches[i].Path
			if path.Match == "" {
				*path = api.HTTPPathMatch{Match: api.HTTPPathMatchPrefix, Value: "/"}
			}
			if path.Match != api.HTTPPathMatchRegularExpression && !strings.HasPrefix(path.Value, "/") {
				return fmt.Errorf("path %q does not start with a slash", path.Value)
			}
		}
	}
	return nil
}

// judge gives gateways and routes their verdicts. As in Consul, a new one changes the entry's index.
func (e *entries) judge() {
	for _, entry := range e.stored {
		var status *api.ConfigEntryStatus
		var verdict api.Condition
		switch entry := entry.(type) {
		case *api.APIGatewayConfigEntry:
			status, verdict = &entry.Status, e.judgeGateway(entry)
		case *api.HTTPRouteConfigEntry:
			var services []string
			for _, rule := range entry.Rules {
				for _, service := range rule.Services {
					services = append(services, service.Name)
				}
			}
			status, verdict = &entry.Status, e.judgeRoute("http", entry.Parents, services)
		case *api.TCPRouteConfigEntry:
			var services []string
			for _, service := range entry.Services {
				services = append(services, service.Name)
			}
			status, verdict = &entry.Status, e.judgeRoute("tcp", entry.Parents, services)
		default:
			continue
		}
		if conditions := []api.Condition{verdict}; !reflect.DeepEqual(status.Conditions, conditions) {
			status.Conditions = conditions
			e.touch(entry)
		}
	}
}

var accepted = api.Condition{Type: "Accepted", Status: api.ConditionStatusTrue, Reason: "Accepted"}

func refusal(kind, reason, message string) api.Condition {
	return api.Condition{Type: kind, Status: api.ConditionStatusFalse, Reason: reason, Message: message}
}

func (e *entries) judgeGateway(gateway *api.APIGatewayConfigEntry) api.Condition {
	for _, listener := range gateway.Listeners {
		for _, certificate := range listener.TLS.Certificates {
			if e.stored[entryID{certificate.Kind, certificate.Name}] == nil {
				return refusal("Accepted", string(api.GatewayReasonInvalidCertificates), "a certificate is missing")
			}
		}
	}
	return accepted
}

func (e *entries) judgeRoute(protocol string, parents []api.ResourceReference, services []string) api.Condition {
	if len(services) == 0 {
		return refusal("Accepted", string(api.RouteReasonNoUpstreamServicesTargeted), "the route has no service")
	}
	for _, service := range services {
		declared := "tcp"
		if defaults, ok := e.stored[entryID{api.ServiceDefaults, service}].(*api.ServiceConfigEntry); ok {
			declared = cmp.Or(defaults.Protocol, declared)
		}
		if declared != protocol {
			return refusal("Accepted", string(api.RouteReasonInvalidDiscoveryChain), "a service has another protocol than the route")
		}
	}
	for _, parent := range parents {
		gateway, ok := e.stored[entryID{api.APIGateway, parent.Name}].(*api.APIGatewayConfigEntry)
		if !ok {
			return refusal("Bound", string(api.RouteReasonGatewayNotFound), "the gateway is missing")
		}
		if !slices.ContainsFunc(gateway.Listeners, func(l api.APIGatewayListener) bool { return l.Name == parent.SectionName && l.Protocol == protocol }) {
			return refusal("Bound", string(api.RouteReasonFailedToBind), "no listener suits the route")
		}
	}
	return accepted
}
