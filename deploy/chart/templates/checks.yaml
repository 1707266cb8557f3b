{{- /* What the schema cannot say. */}}
{{- $services := include "moorage.services" . | fromYaml }}
{{- if and $services.admission (ne (include "moorage.configNamespace" .) .Release.Namespace) }}
{{- fail "configNamespace: admission reads the ConfigMaps in its own namespace. Copy them there, or set admission.enabled=false" }}
{{- end }}
{{- if and .Values.configNamespace (ne .Values.configNamespace .Release.Namespace) (or .Values.yunikornDefaults .Values.deschedulerPolicy) }}
{{- fail "configNamespace: yunikornDefaults and deschedulerPolicy are written only to the release's namespace. Leave them or it empty" }}
{{- end }}
{{- if and .Values.deschedulerPolicy .Values.policyConfigMaps (not (has "descheduler" .Values.policyConfigMaps)) }}
{{- fail "policyConfigMaps: add descheduler, which is the ConfigMap that deschedulerPolicy is written to" }}
{{- end }}
{{- $served := dict }}
{{- range $name, $pool := .Values.pools }}
{{- if and (gt (len $.Values.pools) 1) (not $pool.nodeSelector) }}
{{- fail (printf "pools.%s.nodeSelector: with several pools, each needs one" $name) }}
{{- end }}
{{- range $pool.schedulerNames }}
{{- if hasKey $served . }}
{{- fail (printf "pools.%s.schedulerNames: %s is also served by the pool %s" $name . (get $served .)) }}
{{- end }}
{{- $_ := set $served . $name }}
{{- end }}
{{- end }}
{{- if and .Values.console.allowFrom (not .Values.networkPolicy.enabled) }}
{{- fail "console.allowFrom: only a NetworkPolicy can enforce it. Set networkPolicy.enabled=true" }}
{{- end }}
