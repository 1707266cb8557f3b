{{- if .Values.networkPolicy.enabled }}
{{- $services := include "moorage.services" . | fromYaml }}
{{- $ours := dict "app.kubernetes.io/name" "moorage" }}
{{- $ingress := dict }}
{{- range $service, $_ := $services }}
{{- $rules := list }}
{{- with $.Values.metrics.allowFrom }}
{{- $rules = append $rules (dict "from" . "ports" (list (dict "port" 9090))) }}
{{- end }}
{{- if eq $service "admission" }}
{{- /* No selector can name the API server. */}}
{{- $rules = append $rules (dict "ports" (list (dict "port" 9089))) }}
{{- else if and (eq $service "console") $.Values.console.allowFrom }}
{{- $rules = append $rules (dict "from" $.Values.console.allowFrom "ports" (list (dict "port" 9080))) }}
{{- end }}
{{- $_ := set $ingress $service $rules }}
{{- end }}
{{- if not .Values.nats.external.url }}
{{- $users := dict "key" "app.kubernetes.io/component" "operator" "In" "values" (include "moorage.natsUsers" . | fromYamlArray) }}
{{- $clients := dict "podSelector" (dict "matchLabels" $ours "matchExpressions" (list $users)) }}
{{- $servers := dict "podSelector" (dict "matchLabels" (include "moorage.selector" "nats" | fromYaml)) }}
{{- $fromClients := dict "from" (list $clients) "ports" (list (dict "port" 4222)) }}
{{- $fromServers := dict "from" (list $servers) "ports" (list (dict "port" 6222)) }}
{{- $_ := set $ingress "nats" (list $fromClients $fromServers) }}
{{- end }}
{{- range $component, $rules := $ingress }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "moorage.metadata" (list $ (printf "moorage-%s" $component) $component $.Release.Namespace) }}
spec:
  podSelector:
    matchLabels:
      {{- include "moorage.selector" $component | nindent 6 }}
  policyTypes: [Ingress]
  {{- with $rules }}
  ingress:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- end }}
