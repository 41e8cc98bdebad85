{{- define "gatewright.image" -}}
{{- $values := .Values.image | default dict }}
{{- $image := required "image.repository is empty: name the controller's image" $values.repository }}
{{- if regexMatch "@|:[^/]*$" $image }}
{{- fail "image.repository holds a tag or a digest: move it to image.tag or image.digest" }}
{{- end }}
{{- with include "gatewright.tag" . }}
{{- $image = printf "%s:%s" $image . }}
{{- end }}
{{- with $values.digest }}
{{- $image = printf "%s@%s" $image . }}
{{- end }}
{{- include "gatewright.mirror" (dict "image" $image "registry" (.Values.global).imageRegistry) }}
{{- end }}

{{/* Empty when a digest alone names the image. */}}
{{- define "gatewright.tag" -}}
{{ (.Values.image).tag | default (empty (.Values.image).digest | ternary .Chart.AppVersion "") }}
{{- end }}

{{/* Moves .image under .registry. Global.MirrorImage is its twin in Go. */}}
{{- define "gatewright.mirror" -}}
{{- $mirror := regexReplaceAll "/+$" (.registry | default "") "" }}
{{- $host := regexFind "^(localhost|[^/]*[.:A-Z][^/]*)/" .image }}
{{- $path := trimPrefix $host .image }}
{{- if has $host (list "" "docker.io/" "index.docker.io/") }}
{{- $host = "docker.io/" }}
{{- if not (contains "/" $path) }}
{{- $path = printf "library/%s" $path }}
{{- end }}
{{- end }}
{{- $under := regexReplaceAll "^index[.]docker[.]io/" (printf "%s/" $mirror) "docker.io/" }}
{{- if or (not $mirror) (hasPrefix $under (print $host $path)) }}
{{- .image }}
{{- else }}
{{- printf "%s/%s" $mirror $path }}
{{- end }}
{{- end }}

{{/* global.imagePullSecrets as [{name: ...}], each once, or nothing. */}}
{{- define "gatewright.pullSecrets" -}}
{{- $secrets := list }}
{{- range (.Values.global).imagePullSecrets }}
{{- $name := . }}
{{- if kindIs "map" . }}{{ $name = .name }}{{ end }}
{{- if $name }}{{ $secrets = append $secrets (dict "name" $name) }}{{ end }}
{{- end }}
{{- with uniq $secrets }}{{ toYaml . }}{{ end }}
{{- end }}
