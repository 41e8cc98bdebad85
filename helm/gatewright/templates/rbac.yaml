{{- $name := include "gatewright.clusterName" . }}
{{- include "gatewright.grant" (dict "root" . "name" (printf "%s:cluster" $name) "rules" (include "gatewright.clusterRules" .)) }}

{{- /* The empty namespace stands for the whole cluster. */}}
{{- range (.Values.controller).watchNamespaces | default (list "") | uniq }}
{{- include "gatewright.grant" (dict "root" $ "name" (printf "%s:gateways" $name) "namespace" . "rules" (include "gatewright.gatewayRules" $)) }}
{{- end }}

{{- include "gatewright.grant" (dict "root" . "name" (include "gatewright.name" .) "namespace" .Release.Namespace "rules" (include "gatewright.releaseRules" .)) }}
