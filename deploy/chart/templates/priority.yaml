{{- /* A trial must not preempt anything to make room for itself. */}}
{{- if not (or .Values.priorityClassName .Values.shadow) }}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
{{ include "moorage.metadata" (list . "moorage" "priority" "") }}
value: 1000000000
description: Moorage's own pods, which every workload waits for.
{{- end }}
