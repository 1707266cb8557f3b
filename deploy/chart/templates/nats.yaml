{{- if not .Values.nats.external.url }}
{{- $nats := .Values.nats }}
{{- $labels := include "moorage.selector" "nats" | fromYaml }}
{{- $metadata := include "moorage.metadata" (list . "moorage-nats" "nats" .Release.Namespace) }}
# The first server to start generates the passwords and the certificate, so no rendered manifest holds them.
apiVersion: v1
kind: Secret
{{ $metadata }}
---
apiVersion: v1
kind: ConfigMap
{{ $metadata }}
data:
  nats.conf: |
    {{- include "moorage.natsConfig" . | nindent 4 }}
---
apiVersion: v1
kind: Service
{{ $metadata }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{ toJson $labels }}
  ports:
    - {name: client, port: 4222, appProtocol: tcp}
    - {name: cluster, port: 6222, appProtocol: tcp}
---
apiVersion: apps/v1
kind: StatefulSet
{{ $metadata }}
spec:
  serviceName: moorage-nats
  replicas: {{ $nats.replicas }}
  podManagementPolicy: Parallel
  # Time for a server to catch up before the next one is replaced.
  minReadySeconds: 10
  selector:
    matchLabels: {{ toJson $labels }}
  template:
    metadata:
      labels: {{ merge (dict) $labels ($nats.podLabels | default dict) | toJson }}
      {{- $checksum := dict "moorage.io/config-checksum" (include "moorage.natsConfig" . | sha256sum) }}
      annotations: {{ merge $checksum ($nats.podAnnotations | default dict) | toJson }}
    spec:
      {{- include "moorage.podSettings" (list . "nats" $nats $labels) | nindent 6 }}
      initContainers:
        - name: credentials
          image: {{ include "moorage.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - nats-credentials
            - --namespace={{ .Release.Namespace }}
            - --to=/run/nats
            - --host=*.moorage-nats.{{ .Release.Namespace }}.svc
            - --host=localhost
            {{- range include "moorage.natsUsers" . | fromYamlArray }}
            - --user={{ . }}
            {{- end }}
          resources: {{ toJson $nats.resources }}
          {{- include "moorage.confined" . | nindent 10 }}
          volumeMounts:
            - {name: credentials, mountPath: /run/nats}
            {{- include "moorage.tokenMount" . | nindent 12 }}
      containers:
        - name: nats
          image: {{ $nats.image | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [nats-server, --config=/etc/nats/nats.conf]
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
          ports:
            - {name: client, containerPort: 4222}
            - {name: cluster, containerPort: 6222}
            - {name: monitor, containerPort: 8222}
          livenessProbe: {httpGet: {path: /varz, port: monitor}, periodSeconds: 10, failureThreshold: 6, timeoutSeconds: 5}
          readinessProbe: {httpGet: {path: /healthz, port: monitor}, periodSeconds: 5, timeoutSeconds: 5}
          resources: {{ toJson $nats.resources }}
          {{- include "moorage.confined" . | nindent 10 }}
          volumeMounts:
            - {name: config, mountPath: /etc/nats, readOnly: true}
            - {name: credentials, mountPath: /run/nats, readOnly: true}
            - {name: data, mountPath: /data}
      volumes:
        - {name: config, configMap: {name: moorage-nats}}
        - {name: credentials, emptyDir: {medium: Memory, sizeLimit: 1Mi}}
        {{- include "moorage.tokenVolume" . | nindent 8 }}
        {{- if not $nats.persistence.enabled }}
        - {name: data, emptyDir: {}}
        {{- end }}
  {{- if $nats.persistence.enabled }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $nats.persistence.storageClass }}
        storageClassName: {{ . | quote }}
        {{- end }}
        resources:
          requests: {storage: {{ $nats.persistence.size | quote }}}
  {{- end }}
---
{{ include "moorage.disruptionBudget" (list . "moorage-nats" "nats" $labels) }}
{{- end }}
