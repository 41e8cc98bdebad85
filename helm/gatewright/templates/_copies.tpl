{{/* Takes values. Not empty when they turn copies on, which {} does. */}}
{{- define "gatewright.copies" -}}
{{- if kindIs "map" (.pullSecretCopies).namespaceSelector }}true{{ end }}
{{- end }}

{{/* The names of the Secrets to copy, as a list, or nothing. */}}
{{- define "gatewright.copiedSecrets" -}}
{{- if include "gatewright.copies" .Values }}
{{- $names := list }}
{{- range concat ((.Values.global).imagePullSecrets | default list) ((.Values.gateway).imagePullSecrets | default list) }}
{{- $names = append $names (kindIs "map" . | ternary . (dict "name" .)).name }}
{{- end }}
{{- with $names | compact | uniq }}{{ toJson . }}{{ end }}
{{- end }}
{{- end }}

{{/*
What the controller may do to Secrets beyond reading. The upgrade that turns
copies off leaves it the right to remove them.
*/}}
{{- define "gatewright.copyVerbs" -}}
{{- $live := lookup "v1" "ConfigMap" .Release.Namespace (include "gatewright.valuesName" .) }}
{{- if include "gatewright.copies" .Values -}}
[create, update, delete]
{{- else if include "gatewright.copies" (dig "data" "values.yaml" "" ($live | default dict) | fromYaml) -}}
[delete]
{{- end }}
{{- end }}
