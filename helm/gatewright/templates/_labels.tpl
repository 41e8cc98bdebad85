{{- define "gatewright.selector" -}}
app.kubernetes.io/name: gatewright
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: controller
{{- end }}

{{/* Ours win over global.extraLabels. */}}
{{- define "gatewright.labels" -}}
{{- $labels := include "gatewright.strings" (.Values.global).extraLabels | fromYaml }}
{{- range $key, $value := include "gatewright.selector" . | fromYaml }}
{{- $_ := set $labels $key $value }}
{{- end }}
{{- $_ := set $labels "app.kubernetes.io/version" .Chart.AppVersion }}
{{- $_ := set $labels "app.kubernetes.io/managed-by" .Release.Service }}
{{- $_ := set $labels "helm.sh/chart" (printf "gatewright-%s" .Chart.Version | replace "+" "_" | trunc 63 | trimAll "-_.") }}
{{- toYaml $labels }}
{{- end }}

{{/*
A map with every value as a string, and without nulls. toString would print
20240101 as 2.0240101e+07.
*/}}
{{- define "gatewright.strings" -}}
{{- $strings := dict }}
{{- range $key, $value := . }}
{{- if kindIs "string" $value }}
{{- $_ := set $strings $key $value }}
{{- else if not (kindIs "invalid" $value) }}
{{- $_ := set $strings $key (toJson $value) }}
{{- end }}
{{- end }}
{{- toYaml $strings }}
{{- end }}
