{{- /*
Each component's rights in Kubernetes: by namespace, where "" is the whole cluster. The tests run with exactly these.
scheduler-core, the descheduler and the console have none, and no token.
*/}}
{{- define "moorage.rights.watcher" }}
"":
  - apiGroups: [""]
    resources: [pods, nodes, namespaces, persistentvolumeclaims, persistentvolumes]
    verbs: [list, watch]
  - {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [list, watch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csinodes, csidrivers, csistoragecapacities, volumeattachments]
    verbs: [list, watch]
  - {apiGroups: [resource.k8s.io], resources: [deviceclasses, resourceslices, resourceclaims], verbs: [list, watch]}
  - {apiGroups: [scheduling.x-k8s.io, scheduling.volcano.sh], resources: [podgroups], verbs: [list, watch]}
  - {apiGroups: [deckhouse.io], resources: [deschedulers], verbs: [list, watch]}
  - {apiGroups: [metrics.k8s.io], resources: [nodes, pods], verbs: [list]}
{{- $home := include "moorage.configNamespace" . }}
{{- $policies := .Values.policyConfigMaps | default (list "descheduler" "descheduler-policy" "descheduler-policy-configmap") }}
{{- $maps := concat (list "yunikorn-defaults" "yunikorn-configs" "moorage-last-good-config") $policies }}
{{- $rules := dict }}
{{- range $resource, $names := dict "configmaps" $maps "secrets" .Values.prometheusTokenSecrets }}
{{- range $names }}
{{- $namespace := contains "/" . | ternary (dir .) $home }}
{{- $verbs := eq $resource "secrets" | ternary (list "get") (list "list" "watch") }}
{{- $rule := dict "apiGroups" (list "") "resources" (list $resource) "resourceNames" (list (base .)) "verbs" $verbs }}
{{- $_ := set $rules $namespace (append (get $rules $namespace | default list) $rule) }}
{{- end }}
{{- end }}
{{ toYaml $rules }}
{{- end }}

{{- define "moorage.rights.binder" }}
"":
  - {apiGroups: [""], resources: [pods], verbs: [get, create, delete]}
  - {apiGroups: [""], resources: [pods/binding, pods/eviction], verbs: [create]}
  - {apiGroups: [""], resources: [pods/status], verbs: [patch]}
  - {apiGroups: [""], resources: [pods/finalizers], verbs: [update]}
  - {apiGroups: [""], resources: [persistentvolumes, persistentvolumeclaims], verbs: [get, patch]}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [get, create, patch]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims, resourceclaims/status], verbs: [get, patch]}
  - {apiGroups: [resource.k8s.io], resources: [deviceclasses], verbs: [get]}
  - apiGroups: [scheduling.x-k8s.io, scheduling.volcano.sh]
    resources: [podgroups, podgroups/status]
    verbs: [get, patch]
  - {apiGroups: [deckhouse.io], resources: [deschedulers/status], verbs: [patch]}
{{ include "moorage.configNamespace" . | quote }}:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [moorage-last-good-config], verbs: [update]}
  - {apiGroups: [""], resources: [configmaps], verbs: [create]}
{{- end }}

{{- define "moorage.rights.admission" }}
"":
  - {apiGroups: [""], resources: [namespaces], verbs: [get, list, watch]}
  - {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [get, list, watch]}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [zz-moorage-mutations, moorage-validations]
    verbs: [patch]
{{ .Release.Namespace | quote }}:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [yunikorn-defaults, yunikorn-configs]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [moorage-admission-authorities]
    verbs: [get, list, watch, update]
{{- end }}

{{- define "moorage.rights.nats" }}
{{ .Release.Namespace | quote }}:
  - {apiGroups: [""], resources: [secrets], resourceNames: [moorage-nats], verbs: [get, patch]}
{{- end }}

{{- $components := include "moorage.services" . | fromYaml | keys | sortAlpha }}
{{- if not .Values.nats.external.url }}
{{- $components = append $components "nats" }}
{{- end }}
{{- range $component := $components }}
{{- $name := printf "moorage-%s" $component }}
---
apiVersion: v1
kind: ServiceAccount
{{ include "moorage.metadata" (list $ $name $component $.Release.Namespace) }}
automountServiceAccountToken: false
{{- if has $component (list "watcher" "binder" "admission" "nats") }}
{{- range $namespace, $rules := include (printf "moorage.rights.%s" $component) $ | fromYaml }}
{{- $kind := empty $namespace | ternary "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
{{ include "moorage.metadata" (list $ $name $component $namespace) }}
rules:
  {{- range $rules }}
  - {{ toJson . }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ include "moorage.metadata" (list $ $name $component $namespace) }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
{{- end }}
{{- end }}
