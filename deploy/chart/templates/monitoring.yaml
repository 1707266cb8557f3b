{{- if .Values.metrics.podMonitor.enabled }}
{{- if and .Values.networkPolicy.enabled (not .Values.metrics.allowFrom) }}
{{- fail "metrics.allowFrom: name Prometheus' pods, or the NetworkPolicy keeps them out" }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
{{ include "moorage.metadata" (list . "moorage" "metrics" .Release.Namespace) }}
    {{- range $key, $value := .Values.metrics.podMonitor.labels }}
    {{ $key | quote }}: {{ $value | quote }}
    {{- end }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: moorage}
  podMetricsEndpoints:
    - port: metrics
{{- end }}
