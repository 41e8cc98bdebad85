package gateways

import (
	"errors"
	"fmt"
	"net/netip"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// ErrAddressType marks a spec.addresses entry of another type than IPAddress.
var ErrAddressType = errors.New("only the type IPAddress is supported")

// RequestedAddress returns the static IP address that spec.addresses asks for,
// or "" when any will do. It fails when one Service could not meet the request.
func RequestedAddress(gateway *gatewayv1.Gateway) (string, error) {
	for i, address := range gateway.Spec.Addresses {
		if address.Type != nil && *address.Type != gatewayv1.IPAddressType {
			return "", fmt.Errorf("spec.addresses[%d].type is %s: %w", i, *address.Type, ErrAddressType)
		}
	}
	requested := ""
	for i, address := range gateway.Spec.Addresses {
		if address.Value == "" {
			continue
		}
		ip, err := netip.ParseAddr(address.Value)
		if err != nil || ip.Zone() != "" {
			return "", fmt.Errorf("spec.addresses[%d].value: %q is not an IP address; correct or remove it", i, address.Value)
		}
		value := ip.Unmap().String()
		if requested != "" && requested != value {
			return "", fmt.Errorf("spec.addresses[%d]: a Gateway can have one static address; remove %s or %s", i, requested, value)
		}
		requested = value
	}
	return requested, nil
}
