// Package controller reconciles GatewayClasses and Gateways.
//
// [Add] puts both reconcilers into any controller-runtime manager. They bring
// their own cache and scheme, so the manager's need not suit them.
//
// Each pass over a Gateway takes four steps: resolve its settings, build its
// objects with package gateways, converge them with package drift, and report
// status. A failure in the first two leaves whatever is running alone.
package controller
