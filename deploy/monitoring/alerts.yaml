# Prometheus alert rules for Moorage. Scrape every service; the cluster's figures come from the console.
# Replicas are folded together by dropping `instance` and `pod`, so any label that tells node pools apart is kept.
groups:
  - name: moorage-scheduler
    rules:
      - alert: MoorageNoLeader
        expr: >-
          max without (instance, pod) (moorage_lease_held{group="core"}) == 0
          or absent(moorage_lease_held{group="core"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No scheduler-core leads, so no pod is placed.
          description: Check that a scheduler-core runs and can reach NATS.
      - alert: MoorageWatchStale
        expr: min without (instance, pod) (moorage_core_kind_stale{kind=~"pods|nodes|namespaces|priorityclasses|config"}) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No watcher reports {{ $labels.kind }}, so no pod is placed.
          description: Check the watcher's log, its rights and the API server.
      - alert: MoorageOptionalWatchStale
        expr: min without (instance, pod) (moorage_core_kind_stale{kind!~"pods|nodes|namespaces|priorityclasses|config"}) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No watcher reports {{ $labels.kind }}, so whatever needs them waits.
          description: Check the watcher's log and its rights.
      - alert: MoorageBindsStuck
        expr: >-
          min without (instance, pod) (moorage_core_binds_outstanding) > 0
          unless on () sum(rate(moorage_binder_results_total{action="bind", outcome="done"}[5m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Binds are ordered, and none is carried out.
          description: Check that a binder runs and can reach the API server.
      - alert: MoorageBindsRefused
        expr: >-
          sum without (instance, pod, outcome) (rate(moorage_binder_results_total{action="bind", outcome="refused"}[10m]))
          / sum without (instance, pod, outcome) (rate(moorage_binder_results_total{action="bind"}[10m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The API server refuses {{ $value | humanizePercentage }} of binds.
          description: The pods' Events say why. Look for an admission webhook, or for missing rights.
      - alert: MoorageFoldBehind
        expr: moorage_log_lag_messages > 1000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is {{ $value }} messages behind the log."
          description: It may lack CPU. A standby that is behind takes over slowly.
      - alert: MoorageLogStartsOver
        expr: max without (instance, pod) (increase(moorage_log_fresh_starts_total[1h])) > 2
        labels: {severity: warning}
        annotations:
          summary: Services keep having to start over on the log.
          description: NATS may be losing its storage, or --log-size may be too small.
      - alert: MoorageEventsDropped
        expr: sum without (instance, pod) (rate(moorage_binder_events_total{outcome=~"dropped|failed"}[10m])) > 0
        for: 30m
        labels: {severity: info}
        annotations:
          summary: Kubernetes Events are being lost ({{ $labels.outcome }}).
          description: Placement is not affected. The API server is too busy, or the binder may not create Events.

  - name: moorage-workload
    rules:
      - alert: MoorageQueueConfigInvalid
        expr: max without (instance, pod) (moorage_queue_config_valid) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The queue configuration was refused. The last good one, if any, stays in force.
          description: The console and the ConfigMap's Events say why, as does `moorage validate`.
      - alert: MoorageQueueStarved
        expr: >-
          max without (instance, pod, resource, state) (
            moorage_queue_resource{state="used"}
            < ignoring (state) (0.8 * moorage_queue_resource{state="guaranteed"})
            and ignoring (state) moorage_queue_resource{state="waiting"} > 0
          )
          and max without (instance, pod, reason) (moorage_queue_pods_waiting{reason="Unschedulable"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Queue {{ $labels.queue }} is below its guarantee, and its pods find no room.
          description: "`moorage explain` says why. Its pods may fit no node, or preemption may be off or fenced."
      - alert: MooragePodsWaitLong
        expr: max without (instance, pod) (moorage_queue_longest_wait_seconds) > 6 * 3600
        labels: {severity: info}
        annotations:
          summary: A pod in queue {{ $labels.queue }} has waited for {{ $value | humanizeDuration }}.
          description: The console's Waiting page says why.
      - alert: MoorageManyEvictions
        expr: max without (instance, pod) (increase(moorage_evictions_total{outcome="done"}[15m])) > 500
        labels: {severity: warning}
        annotations:
          summary: Over 500 pods were evicted in 15 minutes ({{ $labels.cause }}).
          description: The console's Evictions page lists them.
      - alert: MoorageDeschedulingPolicyInvalid
        expr: max without (instance, pod) (moorage_descheduler_invalid_policies) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A descheduling policy has a fault, and is not applied.
          description: Its status or Events say why, as does `moorage validate`.
