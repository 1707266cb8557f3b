{{- /* A Deployment and a disruption budget for each service of each pool. Admission serves all pools. */}}
{{- $external := .Values.nats.external }}
{{- $passwords := ternary $external.passwordSecret "moorage-nats" (ne $external.url "") }}
{{- $authority := ternary $external.caSecret "moorage-nats" (ne $external.url "") }}
{{- $firstPool := ternary "default" (keys .Values.pools | sortAlpha | first) (hasKey .Values.pools "default") }}
{{- $allNames := (get .Values.pools $firstPool).schedulerNames }}
{{- range .Values.pools }}
{{- $allNames = concat $allNames .schedulerNames | uniq }}
{{- end }}

{{- range $poolName, $pool := .Values.pools }}
{{- range $service, $key := include "moorage.services" $ | fromYaml }}
{{- $onLog := ne $service "admission" }}
{{- if or $onLog (eq $poolName $firstPool) }}
{{- $own := get $.Values $key }}
{{- $inCluster := has $service (list "watcher" "binder" "admission") }}
{{- $name := printf "moorage-%s" $service }}
{{- $labels := include "moorage.selector" $service | fromYaml }}

{{- $options := dict "listen-address" "0.0.0.0" "health-port" 9090 "metrics-port" 9090 }}
{{- $_ := set $options "namespace" (include "moorage.configNamespace" $) }}
{{- $_ := set $options "scheduler-name" (ternary $pool.schedulerNames $allNames $onLog) }}
{{- if $onLog }}
{{- $name = ternary $name (printf "%s-%s" $name $poolName) (eq $poolName "default") }}
{{- $_ := set $labels "moorage.io/pool" $poolName }}
{{- $_ := set $options "log-name" $poolName }}
{{- $_ := set $options "nats-url" ($external.url | default (include "moorage.natsServers" (list $ 4222) | fromJsonArray | join ",")) }}
{{- if $passwords }}{{ $_ := set $options "nats-user" $service }}{{ end }}
{{- if $authority }}{{ $_ := set $options "nats-ca" "/etc/moorage/nats/ca.crt" }}{{ end }}
{{- end }}
{{- if eq $service "watcher" }}
{{- $_ := set $options "node-selector" ($pool.nodeSelector | default "") }}
{{- $_ := set $options "policy-configmap" $.Values.policyConfigMaps }}
{{- else if eq $service "scheduler-core" }}
{{- $options = mergeOverwrite $options (dict "shadow" $.Values.shadow "take-over" $.Values.takeOver "log-size" $.Values.logSize "log-replicas" $.Values.nats.replicas) }}
{{- else if and (eq $service "console") $.Values.console.allowFrom }}
{{- $host := printf "%s.%s" $name $.Release.Namespace }}
{{- $_ := set $options "console-address" "0.0.0.0" }}
{{- $_ := set $options "allow-host" (concat (list $name $host (printf "%s.svc" $host) (printf "%s.svc.cluster.local" $host)) $own.hosts) }}
---
apiVersion: v1
kind: Service
{{ include "moorage.metadata" (list $ $name $service $.Release.Namespace) }}
spec:
  selector: {{ toJson $labels }}
  ports:
    - {name: http, port: 9080}
{{- end }}
{{- range $given := list $.Values.options $own.options }}
{{- range $option, $value := $given }}
{{- if has $option (list "shadow" "take-over" "scheduler-name" "log-name" "namespace" "health-port" "metrics-port") }}
{{- fail (printf "options.%s: the chart sets this one. See shadow, takeOver, pools and configNamespace" $option) }}
{{- end }}
{{- $_ := set $options $option $value }}
{{- end }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "moorage.metadata" (list $ $name $service $.Release.Namespace) }}
spec:
  replicas: {{ $own.replicas }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {{ toJson $labels }}
  template:
    metadata:
      labels: {{ merge (dict) $labels ($own.podLabels | default dict) | toJson }}
      {{- with $own.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      {{- include "moorage.podSettings" (list $ $service $own $labels) | nindent 6 }}
      containers:
        - name: {{ $service }}
          image: {{ include "moorage.image" $ | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          args: [{{ $service }}]
          env:
            {{- range $option, $value := $options }}
            {{- $text := kindIs "string" $value | ternary $value (toJson $value) }}
            {{- if kindIs "slice" $value }}{{ $text = join " " $value }}{{ end }}
            {{- if $text }}
            - {name: MOORAGE_{{ $option | upper | replace "-" "_" }}, value: {{ toJson $text }}}
            {{- end }}
            {{- end }}
            {{- if and $onLog $passwords }}
            - name: MOORAGE_NATS_PASSWORD
              valueFrom:
                secretKeyRef: {name: {{ $passwords | quote }}, key: {{ $service }}}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 9090}
            {{- if eq $service "admission" }}
            - {name: webhook, containerPort: 9089}
            {{- end }}
          startupProbe: {httpGet: {path: /healthz, port: metrics}, periodSeconds: 2, failureThreshold: 90, timeoutSeconds: 5}
          livenessProbe: {httpGet: {path: /healthz, port: metrics}, periodSeconds: 10, failureThreshold: 6, timeoutSeconds: 10}
          readinessProbe: {httpGet: {path: /readyz, port: metrics}, periodSeconds: 5, timeoutSeconds: 5}
          {{- if eq $service "admission" }}
          # The API server goes on calling a replica for a moment after it is told to stop.
          lifecycle: {preStop: {sleep: {seconds: 5}}}
          {{- end }}
          resources: {{ toJson $own.resources }}
          {{- include "moorage.confined" . | nindent 10 }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- if $inCluster }}
            {{- include "moorage.tokenMount" . | nindent 12 }}
            {{- end }}
            {{- if and $onLog $authority }}
            - {name: nats, mountPath: /etc/moorage/nats, readOnly: true}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {medium: Memory, sizeLimit: 16Mi}}
        {{- if $inCluster }}
        {{- include "moorage.tokenVolume" . | nindent 8 }}
        {{- end }}
        {{- if and $onLog $authority }}
        - name: nats
          secret: {secretName: {{ $authority | quote }}, items: [{key: ca.crt, path: ca.crt}]}
        {{- end }}
---
{{ include "moorage.disruptionBudget" (list $ $name $service $labels) }}
{{- end }}
{{- end }}
{{- end }}
