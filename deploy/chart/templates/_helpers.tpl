{{/* The services that run, by command, each with its key in the values. */}}
{{- define "moorage.services" -}}
watcher: watcher
scheduler-core: schedulerCore
{{- if not .Values.shadow }}
binder: binder
{{- if .Values.descheduler.enabled }}
descheduler: descheduler
{{- end }}
{{- if .Values.admission.enabled }}
admission: admission
{{- end }}
{{- end }}
{{- if .Values.console.enabled }}
console: console
{{- end }}
{{- end }}

{{/* Those that use the log, whether they run or not, so that turning one on does not restart NATS. */}}
{{- define "moorage.natsUsers" -}}
[watcher, scheduler-core, binder, descheduler, console]
{{- end }}

{{- define "moorage.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{- define "moorage.configNamespace" -}}
{{ .Values.configNamespace | default .Release.Namespace }}
{{- end }}

{{/* Takes a component. */}}
{{- define "moorage.selector" -}}
app.kubernetes.io/name: moorage
app.kubernetes.io/component: {{ . }}
{{- end }}

{{/* Takes the root, a name, a component and a namespace, which is empty for the cluster's scope. */}}
{{- define "moorage.metadata" -}}
{{- $root := index . 0 -}}
metadata:
  name: {{ index . 1 }}
  {{- with index . 3 }}
  namespace: {{ . | quote }}
  {{- end }}
  labels:
    {{- include "moorage.selector" (index . 2) | nindent 4 }}
    app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
{{- end }}

{{/* What all of Moorage's pods share. Takes the root, a component, its values and its pods' labels. */}}
{{- define "moorage.podSettings" -}}
{{- $values := (index . 0).Values }}
{{- $own := index . 2 -}}
# Moorage's own pods never wait for Moorage.
schedulerName: default-scheduler
serviceAccountName: moorage-{{ index . 1 }}
automountServiceAccountToken: false
# A Service's variables could pass for options.
enableServiceLinks: false
{{- with $values.priorityClassName | default (ternary "" "moorage" $values.shadow) }}
priorityClassName: {{ . | quote }}
{{- end }}
{{- with $values.image.pullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
{{- with $own.nodeSelector | default $values.nodeSelector }}
nodeSelector: {{ toJson . }}
{{- end }}
{{- with $own.tolerations | default $values.tolerations }}
tolerations: {{ toJson . }}
{{- end }}
{{- with $own.affinity }}
affinity: {{ toJson . }}
{{- end }}
topologySpreadConstraints:
  {{- $labels := index . 3 }}
  {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
  - topologyKey: {{ . }}
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels: {{ toJson $labels }}
  {{- end }}
securityContext:
  runAsNonRoot: true
  {{- with $values.runAsUser }}
  runAsUser: {{ int64 . }}
  runAsGroup: {{ int64 . }}
  fsGroup: {{ int64 . }}
  {{- end }}
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "moorage.confined" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* The ServiceAccount's token, for just the containers that call Kubernetes. */}}
{{- define "moorage.tokenVolume" -}}
- name: token
  projected:
    sources:
      - serviceAccountToken: {path: token}
      - configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}
{{- end }}

{{- define "moorage.tokenMount" -}}
- {name: token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
{{- end }}

{{/* Takes the root, a name, a component and its pods' labels. */}}
{{- define "moorage.disruptionBudget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "moorage.metadata" (list (index . 0) (index . 1) (index . 2) (index . 0).Release.Namespace) }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{ toJson (index . 3) }}
{{- end }}

{{/* Takes the root and a port, and gives the address of each of the chart's NATS servers. */}}
{{- define "moorage.natsServers" -}}
{{- $servers := list }}
{{- range until (int (index . 0).Values.nats.replicas) }}
{{- $servers = append $servers (printf "tls://moorage-nats-%d.moorage-nats.%s.svc:%d" . (index $ 0).Release.Namespace (index $ 1)) }}
{{- end }}
{{- toJson $servers }}
{{- end }}
