{{- if ((.Values.monitoring).serviceMonitor).enabled -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "gatewright.metricsName" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "gatewright.labels" . | nindent 4 }}
spec:
  clusterIP: None
  selector:
    {{- include "gatewright.selector" . | nindent 4 }}
  ports:
    - name: metrics
      port: 8080
      targetPort: metrics
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "gatewright.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "gatewright.monitoringLabels" . | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "gatewright.selector" . | nindent 6 }}
  endpoints:
    - port: metrics
      {{- with .Values.monitoring.serviceMonitor.interval }}
      interval: {{ . }}
      {{- end }}
      {{- /* Or Prometheus would put the controller's namespace in place of a Gateway's. */}}
      honorLabels: true
      relabelings:
        - action: replace
          targetLabel: job
          replacement: {{ include "gatewright.job" . | quote }}
{{- end }}
