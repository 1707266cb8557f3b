{{/* What each service may publish to in one log. Takes the log's name. */}}
{{- define "moorage.natsSubjects" -}}
{{- $log := printf "moorage_%s_log" . }}
{{- $reading := list (printf "$JS.API.CONSUMER.CREATE.%s" $log) (printf "$JS.FC.%s.>" $log) -}}
watcher:
  - moorage.{{ . }}.log.*.watcher.*
  - moorage.{{ . }}.presence.watcher
  - $KV.moorage_{{ . }}_leases.watcher.*
scheduler-core:
  - moorage.{{ . }}.log.*.core
  - moorage.{{ . }}.checkpoint.>
  - moorage.{{ . }}.presence.core
  - $KV.moorage_{{ . }}_leases.core.*
  - $JS.API.STREAM.>
  - $JS.API.CONSUMER.>
  - $JS.FC.{{ $log }}.>
binder:
  - moorage.{{ . }}.log.*.binder
  - moorage.{{ . }}.presence.binder
  - $KV.moorage_{{ . }}_leases.binder.*
  - $JS.API.CONSUMER.MSG.NEXT.{{ $log }}.*
  - $JS.ACK.{{ $log }}.>
descheduler:
  - moorage.{{ . }}.log.*.descheduler
  - moorage.{{ . }}.presence.descheduler
  - $KV.moorage_{{ . }}_leases.descheduler.*
  {{- toYaml $reading | nindent 2 }}
console:
  - moorage.{{ . }}.question.*
  - _INBOX.moorage-explain.>
  - _INBOX.moorage-queues.>
  {{- toYaml $reading | nindent 2 }}
{{- end }}

{{- define "moorage.natsConfig" -}}
{{- $users := include "moorage.natsUsers" . | fromYamlArray -}}
include "../../run/nats/passwords.conf"
server_name: $POD_NAME
port: 4222
http_port: 8222
jetstream {
  store_dir: /data
  max_memory_store: 0
  max_file_store: {{ mul .Values.logSize (len .Values.pools) | add 256 }}MB
}
tls {
  cert_file: /run/nats/ca.crt
  key_file: /run/nats/tls.key
}
{{- if gt (int .Values.nats.replicas) 1 }}
cluster {
  name: moorage
  port: 6222
  # Clients know every server by name, and the certificate has no addresses.
  no_advertise: true
  routes: {{ include "moorage.natsServers" (list . 6222) }}
  tls {
    cert_file: /run/nats/ca.crt
    key_file: /run/nats/tls.key
    ca_file: /run/nats/ca.crt
  }
}
{{- end }}
authorization {
  users: [
    {{- range $user := $users }}
    {{- $publish := list "$JS.API.STREAM.INFO.*" "$JS.API.STREAM.MSG.GET.*" }}
    {{- $subscribe := list }}
    {{- range $log, $_ := $.Values.pools }}
    {{- $publish = concat $publish (get (include "moorage.natsSubjects" $log | fromYaml) $user) | uniq }}
    {{- $subscribe = append $subscribe (printf "moorage.%s.presence.*" $log) }}
    {{- if eq $user "console" }}
    {{- $subscribe = append $subscribe (printf "moorage.%s.question.*" $log) }}
    {{- end }}
    {{- end }}
    {{- /* The commands that read the log are run in the console's pod. */}}
    {{- range eq $user "console" | ternary (list "console" "explain" "queues" "deschedule" "record" "shadow") (list $user) }}
    {{- $subscribe = append $subscribe (printf "_INBOX.moorage-%s.>" .) }}
    {{- end }}
    {
      user: {{ $user }}
      password: $PASSWORD_{{ $user | replace "-" "_" }}
      permissions {
        publish: {{ toRawJson $publish }}
        subscribe: {{ toRawJson $subscribe }}
      }
    }
    {{- end }}
  ]
}
{{- end }}
