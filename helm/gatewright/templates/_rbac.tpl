{{/* A role and its binding. Takes root, name, rules and, for a Role, namespace. */}}
{{- define "gatewright.grant" -}}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
{{ include "gatewright.grantMetadata" . }}
rules:
  {{- .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ include "gatewright.grantMetadata" . }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ quote .name }}
subjects:
  - kind: ServiceAccount
    name: {{ include "gatewright.name" .root }}
    namespace: {{ quote .root.Release.Namespace }}
{{- end }}

{{- define "gatewright.grantMetadata" -}}
metadata:
  name: {{ quote .name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "gatewright.labels" .root | nindent 4 }}
{{- end }}

{{/* GatewayClasses have no namespace, so no Role can grant these. */}}
{{- define "gatewright.classRules" -}}
- apiGroups: [gateway.networking.k8s.io]
  resources: [gatewayclasses]
  verbs: [list, watch]
- apiGroups: [gateway.networking.k8s.io]
  resources: [gatewayclasses/status]
  verbs: [update]
{{- end }}

{{/* For every namespace whose Gateways are served. */}}
{{- define "gatewright.gatewayRules" -}}
- apiGroups: [gateway.networking.k8s.io]
  resources: [gateways]
  verbs: [list, watch]
# An owner reference that blocks deletion needs the right to the finalizers.
- apiGroups: [gateway.networking.k8s.io]
  resources: [gateways/status, gateways/finalizers]
  verbs: [update]
- apiGroups: [gatewright.io]
  resources: [gatewayconfigs]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [serviceaccounts, services]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [apps]
  resources: [deployments]
  verbs: [get, list, watch, create, patch, delete]
# To say in status why a pod does not start.
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch]
# To say in status which pull secret is missing or unfit.
- apiGroups: [""]
  resources: [secrets]
  verbs: [get]
# To leave the replica count to an autoscaler.
- apiGroups: [autoscaling]
  resources: [horizontalpodautoscalers]
  verbs: [list, watch]
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create, patch]
{{- end }}

{{/* For the release's namespace. */}}
{{- define "gatewright.releaseRules" -}}
- apiGroups: [gatewright.io]
  resources: [gatewayconfigs]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [{{ include "gatewright.valuesName" . | quote }}]
  verbs: [list, watch]
{{- with include "gatewright.consulCASecret" . }}
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [{{ quote . }}]
  verbs: [get]
{{- end }}
# Leader election. RBAC cannot limit a create by name.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ include "gatewright.name" . | quote }}]
  verbs: [get, update]
- apiGroups: [""]
  resources: [events]
  verbs: [create, patch]
{{- end }}
