// Package helm reads the Gatewright chart's values into the types of package
// gateways. It takes the document that the chart keeps in its ConfigMap, or a
// values file as a user wrote it, and needs neither Helm nor a cluster.
//
// The chart itself is in the gatewright directory.
package helm
