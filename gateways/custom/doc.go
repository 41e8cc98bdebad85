// Package custom is the data plane that runs the platform's own containers,
// from Settings.Custom. They listen on each listener's port and find their
// routes by their own means.
package custom
