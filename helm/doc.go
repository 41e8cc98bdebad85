// Package helm reads the Gatewright chart's values into the types of package
// gateways. It takes the document that the chart keeps in its ConfigMap, or a
// values file as a user wrote it, and needs neither Helm nor a cluster. A [Tree]
// merges several files and --set arguments over the chart's defaults, as Helm does.
//
// The chart itself is in the gatewright directory.
package helm
