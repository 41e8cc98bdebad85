package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// sample is a Gateway, and the writes that the controller sent for it.
type sample struct {
	gateway *gatewayv1.Gateway
	writes  []request
}

var resourceVersion = regexp.MustCompile(`"resourceVersion":"\d+"`)

// timePlainClient sends the sample's writes for each Gateway of a new fleet.
// It reads, watches and decodes nothing, so no controller can be faster.
func (c *cost) timePlainClient(ctx context.Context, o options, round int, like sample) (err error) {
	f, err := newFleet(ctx, o, fmt.Sprintf("plain%d", round), c.size)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.stop()) }()
	config, err := clientcmd.BuildConfigFromFlags("", f.account)
	if err != nil {
		return err
	}
	through, err := rest.HTTPClientFor(config)
	if err = errors.Join(err, settle(ctx)); err != nil {
		return err
	}
	started, server := time.Now(), serverSeconds()
	err = each(c.size, func(i int) error {
		gateway := f.gateways[i]
		rename := strings.NewReplacer(like.gateway.Name, gateway.Name, sampleNamespace, gateway.Namespace, string(like.gateway.UID), string(gateway.UID))
		for _, write := range like.writes {
			method, kind, body := http.MethodPatch, "application/apply-patch+yaml", rename.Replace(string(write.RequestObject))
			if write.Verb == "update" {
				method, kind = http.MethodPut, "application/json"
				body = resourceVersion.ReplaceAllString(body, `"resourceVersion":"`+gateway.ResourceVersion+`"`)
			}
			request, err := http.NewRequestWithContext(ctx, method, strings.TrimSuffix(config.Host, "/")+rename.Replace(write.RequestURI), strings.NewReader(body))
			if err != nil {
				return err
			}
			request.Header = http.Header{"Content-Type": {kind}, "Accept": {"application/vnd.kubernetes.protobuf, */*"}}
			if err := send(through, request); err != nil {
				return err
			}
		}
		return nil
	})
	c.plain.add(time.Since(started), serverSeconds()-server)
	return err
}
