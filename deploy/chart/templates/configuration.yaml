{{- with .Values.yunikornDefaults }}
---
apiVersion: v1
kind: ConfigMap
{{ include "moorage.metadata" (list $ "yunikorn-defaults" "configuration" $.Release.Namespace) }}
data:
  {{- range $key, $value := . }}
  {{ $key | quote }}: {{ kindIs "string" $value | ternary $value (toJson $value) | toJson }}
  {{- end }}
{{- end }}
{{- with .Values.deschedulerPolicy }}
---
apiVersion: v1
kind: ConfigMap
{{ include "moorage.metadata" (list $ "descheduler" "configuration" $.Release.Namespace) }}
data:
  policy.yaml: |
    {{- merge (dict) . (dict "apiVersion" "descheduler/v1alpha2" "kind" "DeschedulerPolicy") | toYaml | nindent 4 }}
{{- end }}
