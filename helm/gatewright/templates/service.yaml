apiVersion: v1
kind: Service
metadata:
  name: {{ include "gatewright.serviceName" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "gatewright.labels" . | nindent 4 }}
spec:
  selector:
    {{- include "gatewright.selector" . | nindent 4 }}
  {{- /* A controller that has lost a permission is not Ready, but can still configure proxies. */}}
  publishNotReadyAddresses: true
  ports:
    - name: tls-stream
      port: 9443
      targetPort: stream
