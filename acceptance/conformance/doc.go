// Package conformance runs the Gateway API's own conformance suite, unmodified, against the
// chart and the real image. Run it with `make conformance`.
package conformance
