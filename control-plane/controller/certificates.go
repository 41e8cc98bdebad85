package controller

import (
	"context"
	"path"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gatewright/gatewright/control-plane/drift"
	"github.com/gatewright/gatewright/data-plane/routing"
	"github.com/gatewright/gatewright/gateways/consul"
)

func certificateSecret(gateway types.NamespacedName) types.NamespacedName {
	return types.NamespacedName{Namespace: gateway.Namespace, Name: consul.CertificateSecret(gateway.Namespace, gateway.Name)}
}

// keepCertificates fills the Secret that a Consul gateway's pods mount. It exists only while a listener has a certificate.
func (r *gatewayReconciler) keepCertificates(ctx context.Context, report *report, config *routing.Config, labels map[string]string) error {
	files := map[string][]byte{}
	for _, listener := range config.Listeners {
		for _, name := range listener.Certificates {
			chain, key := consul.CertificateFiles(name)
			files[path.Base(chain)], files[path.Base(key)] = []byte(config.Certificates[name].Chain), []byte(config.Certificates[name].Key)
		}
	}
	gateway, notes := client.ObjectKeyFromObject(report.gateway), r.notes.of(report.gateway)
	if len(files) == 0 {
		if notes.noCertificates {
			return nil
		}
		err := r.removeCertificates(ctx, report.gateway)
		notes.noCertificates = err == nil
		return err
	}
	notes.noCertificates = false
	key := certificateSecret(gateway)
	r.registrar.owners.Store(key, gateway)
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name, Labels: labels}, Data: files}
	results, err := r.registrar.secrets.Converge(ctx, report.gateway, []client.Object{secret}, drift.Policy{})
	r.explain(ctx, report.gateway, results[0])
	report.add(results[0])
	return err
}

func (r *gatewayReconciler) removeCertificates(ctx context.Context, gateway *gatewayv1.Gateway) error {
	var secret corev1.Secret
	if err := r.client.Get(ctx, certificateSecret(client.ObjectKeyFromObject(gateway)), &secret); err != nil {
		return client.IgnoreNotFound(err)
	}
	return r.registrar.secrets.Delete(ctx, gateway, &secret)
}
