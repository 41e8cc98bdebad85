// Package gateways builds the ServiceAccount, Deployment and Service that run
// a Gateway API Gateway.
//
// The builders are pure: they use no client, clock or logger, give the same
// objects for the same input, and neither change that input nor share memory
// with it. Call [Build] for all objects, or [ServiceAccount], [Deployment] and
// [Service] for one. [Platform.Resolve] merges layered settings into an [Input].
//
// The pod's containers come from a [Dataplane]; packages builtin, consul and custom
// hold three. To keep the objects in a cluster, see package control-plane/drift.
//
// +kubebuilder:validation:Optional
package gateways
