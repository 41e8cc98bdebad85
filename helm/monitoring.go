package helm

// Monitoring adds objects for the Prometheus Operator, whose CRDs must be installed.
type Monitoring struct {
	// Has Prometheus scrape the controller.
	ServiceMonitor ServiceMonitor `json:"serviceMonitor,omitempty"`

	// Alerts on a stuck pull, a fight with another writer, and failing reconciles.
	PrometheusRule PrometheusRule `json:"prometheusRule,omitempty"`

	// Labels of both objects, for a Prometheus that selects by label.
	Labels map[string]string `json:"labels,omitempty"`
}

// ServiceMonitor shapes the scraping of the controller.
type ServiceMonitor struct {
	// Whether to create it, and a Service for the metrics port.
	Enabled bool `json:"enabled,omitempty"`

	// The time between scrapes, such as `30s`. Empty leaves it to Prometheus.
	// The alerts need `2m` or less.
	// +kubebuilder:validation:Pattern=`^([0-9]+(ms|s|m|h))+$`
	Interval string `json:"interval,omitempty"`
}

// PrometheusRule shapes the alerts.
type PrometheusRule struct {
	// Whether to create it. It needs the ServiceMonitor.
	Enabled bool `json:"enabled,omitempty"`
}
