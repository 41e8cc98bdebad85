// Package routing is the model of one Gateway's traffic: plain data with every
// reference resolved, which the control plane produces and a data plane serves.
// It names no proxy, and imports nothing of Kubernetes.
//
// The JSON form is what controllers and proxies of different releases exchange,
// so fields are only ever added.
package routing
