{{/* The cut falls in the suffix, never in the release's name. */}}
{{- define "gatewright.metricsName" -}}
{{ include "gatewright.serviceName" . | trunc 55 | trimSuffix "-" }}-metrics
{{- end }}

{{/* The job label of this release's series, which keeps each release's alerts to itself. */}}
{{- define "gatewright.job" -}}
{{ .Release.Namespace }}/{{ include "gatewright.name" . }}
{{- end }}

{{/* Ours win over monitoring.labels, and those over global.extraLabels. */}}
{{- define "gatewright.monitoringLabels" -}}
{{- $global := include "gatewright.strings" (.Values.global).extraLabels | fromYaml }}
{{- $extra := include "gatewright.strings" .Values.monitoring.labels | fromYaml | mergeOverwrite $global }}
{{- include "gatewright.labels" (dict "Release" .Release "Chart" .Chart "Values" (dict "global" (dict "extraLabels" $extra))) }}
{{- end }}
