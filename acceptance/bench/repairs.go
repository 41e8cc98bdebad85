package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

const (
	repairs      = 200
	foreignImage = "tampered"
)

// timeDeployment runs act, and returns the milliseconds from its end until the Gateway's Deployment has one of our images.
func (f *fleet) timeDeployment(ctx context.Context, gateway client.ObjectKey, act func(*appsv1.Deployment) error) (float64, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: gateway.Namespace, Name: gateway.Name + "-" + gatewrightClass}}
	watcher, err := f.Watch(ctx, &appsv1.DeploymentList{}, client.InNamespace(deployment.Namespace), client.MatchingFields{"metadata.name": deployment.Name},
		&client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}})
	if err != nil {
		return 0, err
	}
	defer watcher.Stop()
	if err := act(deployment); err != nil {
		return 0, err
	}
	started := time.Now()
	for event := range watcher.ResultChan() {
		live, ok := event.Object.(*appsv1.Deployment)
		if ok && live.Generation > deployment.Generation && live.Spec.Template.Spec.Containers[0].Image != foreignImage {
			return time.Since(started).Seconds() * 1000, nil
		}
	}
	return 0, fmt.Errorf("the Deployment of %s did not come right", gateway)
}

func (f *fleet) timeRepair(ctx context.Context, gateway *gatewayv1.Gateway) (float64, error) {
	patch := `[{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "` + foreignImage + `"}]`
	return f.timeDeployment(ctx, client.ObjectKeyFromObject(gateway), func(deployment *appsv1.Deployment) error {
		return f.Patch(ctx, deployment, client.RawPatch(types.JSONPatchType, []byte(patch)), client.FieldOwner("kubectl-edit"))
	})
}

func (f *fleet) timeRepairs(ctx context.Context) (times series, err error) {
	for i := range repairs {
		took, err := f.timeRepair(ctx, f.gateways[i*max(len(f.gateways)/repairs, 1)%len(f.gateways)])
		if err != nil {
			return nil, err
		}
		times = append(times, took)
	}
	_, _, err = f.until(ctx, 0, "")
	return times, err
}

// spread is the time that a new pull secret takes to reach all Gateways, and the times of other work meanwhile.
type spread struct {
	all                time.Duration
	repair, newGateway float64
}

func (f *fleet) timeSpread(ctx context.Context) (s spread, err error) {
	if err := f.InstallChart(ctx, "--set=gatewayClass.create=false,gateway.imagePullSecrets={registry}"); err != nil {
		return s, err
	}
	started := time.Now()
	// The slowest of several, as any one may have been near the head of the queue.
	for i := range 5 {
		repair, err := f.timeRepair(ctx, f.gateways[len(f.gateways)*(2*i+1)/10])
		key := client.ObjectKey{Namespace: sampleNamespace, Name: fmt.Sprintf("meanwhile%d", i)}
		created, err2 := f.timeDeployment(ctx, key, func(*appsv1.Deployment) error {
			_, err := f.createGateway(ctx, key.Namespace, key.Name)
			return err
		})
		if err := errors.Join(err, err2); err != nil {
			return s, err
		}
		s.repair, s.newGateway = max(s.repair, repair), max(s.newGateway, created)
	}
	_, last, err := f.until(ctx, len(f.gateways), "serviceaccounts")
	s.all = last.Sub(started)
	return s, err
}
