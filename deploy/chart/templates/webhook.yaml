{{- if (include "moorage.services" . | fromYaml).admission }}
# Admission fills these in. It may not create them, so once they are deleted no replica can bring them back.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
{{ include "moorage.metadata" (list . "zz-moorage-mutations" "admission" "") }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
{{ include "moorage.metadata" (list . "moorage-validations" "admission" "") }}
---
apiVersion: v1
kind: Secret
{{ include "moorage.metadata" (list . "moorage-admission-authorities" "admission" .Release.Namespace) }}
---
apiVersion: v1
kind: Service
{{ include "moorage.metadata" (list . "moorage-admission" "admission" .Release.Namespace) }}
spec:
  selector:
    {{- include "moorage.selector" "admission" | nindent 4 }}
  ports:
    - {name: https, port: 443, targetPort: webhook}
{{- end }}
