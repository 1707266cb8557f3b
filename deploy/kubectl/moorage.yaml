# Generated from deploy/chart by `make manifests`. See docs/deployment.md.
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: moorage
  labels:
    app.kubernetes.io/name: moorage
    app.kubernetes.io/component: priority
    app.kubernetes.io/version: "0.1.0"
value: 1000000000
description: Moorage's own pods, which every workload waits for.
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: moorage-admission
  namespace: "moorage"
  labels:
    app.kubernetes.io/name: moorage
    app.kubernetes.io/component: admission
    app.kubernetes.io/version: "0.1.0"
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: moorage
      app.kubernetes.io/component: admission
  policyTypes: [Ingress]
  ingress:
    - ports:
      - port: 9089
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: moorage-binder
  namespace: "moorage"
  labels:
    app.kubernetes.io/name: moorage
    app.kubernetes.io/component: binder
    app.kubernetes.io/version: "0.1.0"
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: moorage
      app.kubernetes.io/component: binder
  policyTypes: [Ingress]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: moorage-console
  namespace: "moorage"
  labels:
    app.kubernetes.io/name: moorage
    app.kubernetes.io/component: console
    app.kubernetes.io/version: "0.1.0"
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: moorage
      app.kubernetes.io/component: console
  policyTypes: [Ingress]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: moorage-descheduler
  namespace: "moorage"
  labels:
    app.kubernetes.io/name: moorage
    app.kubernetes.io/component: descheduler
    app.kubernetes.io/version: "0.1.0"
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: moorage
      app.kubernetes.io/component: descheduler
  policyTypes: [Ingress]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: moorage-nats
  namespace: "moorage"
  labels:
    app.kubernetes.io/name: moorage
    app.kubernetes.io/component: nats
    app.kubernetes.io/version: "0.1.0"
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: moorage
      app.kubernetes.io/component: nats
  policyTypes: [Ingress]
  ingress:
    - from:
      - podSelector:
          matchExpressions:
          - key: app.kubernetes.io/component
            operator: In
            values:
            - watcher
            - scheduler-core
            - binder
            - descheduler
            - console
          matchLabels:
            app.kubernetes.io/name: moorage
      ports:
      - port: 4222
    - from:
      - podSelector:
          matchLabels:
            app.kubernetes.io/component: nats
            app.kubernetes.io/name: moorage
      ports:
      - port: 6222
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: moorage-scheduler-core
  namespace: "moorage"
  labels:
    app.kubernetes.io/name: moorage
    app.kubernetes.io/component: scheduler-core
    app.kubernetes.io/version: "0.1.0"
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: moorage
      app.kubernetes.io/component: scheduler-core
  policyTypes: [Ingress]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: moorage-watcher
  namespace: "moorage"
  labels:
    app.kubernetes.io/name: moorage
    app.kubernetes.io/component: watcher
    app.kubernetes.io/version: "0.1.0"
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: moorage
      app.kubernetes.io/component: watcher
  policyTypes: [Ingress]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: moorage-nats
  namespace: "moorage"
  labels:
    app.kubernetes.io/name: moorage
    app.kubernetes.io/component: nats
    app.kubernetes.io/version: "0.1.0"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {"app.kubernetes.io/component":"nats","app.kubernetes.io/name":"moorage"}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: moorage-admission
  namespace: "moorage"
  labels:
    app.kubernetes.io/name: moorage
    app.kubernetes.io/component: admission
    app.kubernetes.io/version: "0.1.0"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {"app.kubernetes.io/component":"admission","app.kubernetes.io/name":"moorage"}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: moorage-binder
  namespace: "moorage"
  labels:
    app.kubernetes.io/name: moorage
    app.kubernetes.io/component: binder
    app.kubernetes.io/version: "0.1.0"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {"app.kubernetes.io/component":"binder","app.kubernetes.io/name":"moorage","moorage.io/pool":"default"}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: moorage-console
  namespace: "moorage"
  labels:
    app.kubernetes.io/name: moorage
    app.kubernetes.io/component: console
    app.kubernetes.io/version: "0.1.0"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {"app.kubernetes.io/component":"console","app.kubernetes.io/name":"moorage","moorage.io/pool":"default"}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: moorage-descheduler
  namespace: "moorage"
  labels:
    app.kubernetes.io/name: moorage
    app.kubernetes.io/component: descheduler
    app.kubernetes.io/version: "0.1.0"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {"app.kubernetes.io/component":"descheduler","app.kubernetes.io/name":"moorage","moorage.io/pool":"default"}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: moorage-scheduler-core
  namespace: "moorage"
  labels:
    app.kubernetes.io/name: moorage
    app.kubernetes.io/component: scheduler-core
    app.kubernetes.io/version: "0.1.0"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {"app.kubernetes.io/component":"scheduler-core","app.kubernetes.io/name":"moorage","moorage.io/pool":"default"}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: moorage-watcher
  namespace: "moorage"
  labels:
    app.kubernetes.io/name: moorage
    app.kubernetes.io/component: watcher
    app.kubernetes.io/version: "0.1.0"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {"app.kubernetes.io/component":"watcher","app.kubernetes.io/name":"moorage","moorage.io/pool":"default"}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: moorage-admission
  namespace: "moorage"
  labels:
    app.kubernetes.io/name: moorage
    app.kubernetes.io/component: admission
    app.kubernetes.io/version: "0.1.0"
automountServiceAccountToken: false
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: moorage-binder
  namespace: "moorage"
  labels:
    app.kubernetes.io/name: moorage
    app.kubernetes.io/component: binder
    app.kubernetes.io/version: "0.1.0"
automountServiceAccountToken: false
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: moorage-console
  namespace: "moorage"
  labels:
    app.kubernetes.io/name: moorage
    app.kubernetes.io/component: console
    app.kubernetes.io/version: "0.1.0"
automountServiceAccountToken: false
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: moorage-descheduler
  namespace: "moorage"
  labels:
    app.kubernetes.io/name: moorage
    app.kubernetes.io/component: descheduler
    app.kubernetes.io/version: "0.1.0"
automountServiceAccountToken: false
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: moorage-scheduler-core
  namespace: "moorage"
  labels:
    app.kubernetes.io/name: moorage
    app.kubernetes.io/component: scheduler-core
    app.kubernetes.io/version: "0.1.0"
automountServiceAccountToken: false
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: moorage-watcher
  namespace: "moorage"
  labels:
    app.kubernetes.io/name: moorage
    app.kubernetes.io/component: watcher
    app.kubernetes.io/version: "0.1.0"
automountServiceAccountToken: false
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: moorage-nats
  namespace: "moorage"
  labels:
    app.kubernetes.io/name: moorage
    app.kubernetes.io/component: nats
    app.kubernetes.io/version: "0.1.0"
automountServiceAccountToken: false
---
# The first server to start generates the passwords and the certificate, so no rendered manifest holds them.
apiVersion: v1
kind: Secret
metadata:
  name: moorage-nats
  namespace: "moorage"
  labels:
    app.kubernetes.io/name: moorage
    app.kubernetes.io/component: nats
    app.kubernetes.io/version: "0.1.0"
---
apiVersion: v1
kind: Secret
metadata:
  name: moorage-admission-authorities
  namespace: "moorage"
  labels:
    app.kubernetes.io/name: moorage
    app.kubernetes.io/component: admission
    app.kubernetes.io/version: "0.1.0"
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: moorage-nats
  namespace: "moorage"
  labels:
    app.kubernetes.io/name: moorage
    app.kubernetes.io/component: nats
    app.kubernetes.io/version: "0.1.0"
data:
  nats.conf: |
    include "../../run/nats/passwords.conf"
    server_name: $POD_NAME
    port: 4222
    http_port: 8222
    jetstream {
      store_dir: /data
      max_memory_store: 0
      max_file_store: 1280MB
    }
    tls {
      cert_file: /run/nats/ca.crt
      key_file: /run/nats/tls.key
    }
    cluster {
      name: moorage
      port: 6222
      # Clients know every server by name, and the certificate has no addresses.
      no_advertise: true
      routes: ["tls://moorage-nats-0.moorage-nats.moorage.svc:6222","tls://moorage-nats-1.moorage-nats.moorage.svc:6222","tls://moorage-nats-2.moorage-nats.moorage.svc:6222"]
      tls {
        cert_file: /run/nats/ca.crt
        key_file: /run/nats/tls.key
        ca_file: /run/nats/ca.crt
      }
    }
    authorization {
      users: [
        {
          user: watcher
          password: $PASSWORD_watcher
          permissions {
            publish: ["$JS.API.STREAM.INFO.*","$JS.API.STREAM.MSG.GET.*","moorage.default.log.*.watcher.*","moorage.default.presence.watcher","$KV.moorage_default_leases.watcher.*"]
            subscribe: ["moorage.default.presence.*","_INBOX.moorage-watcher.>"]
          }
        }
        {
          user: scheduler-core
          password: $PASSWORD_scheduler_core
          permissions {
            publish: ["$JS.API.STREAM.INFO.*","$JS.API.STREAM.MSG.GET.*","moorage.default.log.*.core","moorage.default.checkpoint.>","moorage.default.presence.core","$KV.moorage_default_leases.core.*","$JS.API.STREAM.>","$JS.API.CONSUMER.>","$JS.FC.moorage_default_log.>"]
            subscribe: ["moorage.default.presence.*","_INBOX.moorage-scheduler-core.>"]
          }
        }
        {
          user: binder
          password: $PASSWORD_binder
          permissions {
            publish: ["$JS.API.STREAM.INFO.*","$JS.API.STREAM.MSG.GET.*","moorage.default.log.*.binder","moorage.default.presence.binder","$KV.moorage_default_leases.binder.*","$JS.API.CONSUMER.MSG.NEXT.moorage_default_log.*","$JS.ACK.moorage_default_log.>"]
            subscribe: ["moorage.default.presence.*","_INBOX.moorage-binder.>"]
          }
        }
        {
          user: descheduler
          password: $PASSWORD_descheduler
          permissions {
            publish: ["$JS.API.STREAM.INFO.*","$JS.API.STREAM.MSG.GET.*","moorage.default.log.*.descheduler","moorage.default.presence.descheduler","$KV.moorage_default_leases.descheduler.*","$JS.API.CONSUMER.CREATE.moorage_default_log","$JS.FC.moorage_default_log.>"]
            subscribe: ["moorage.default.presence.*","_INBOX.moorage-descheduler.>"]
          }
        }
        {
          user: console
          password: $PASSWORD_console
          permissions {
            publish: ["$JS.API.STREAM.INFO.*","$JS.API.STREAM.MSG.GET.*","moorage.default.question.*","_INBOX.moorage-explain.>","_INBOX.moorage-queues.>","$JS.API.CONSUMER.CREATE.moorage_default_log","$JS.FC.moorage_default_log.>"]
            subscribe: ["moorage.default.presence.*","moorage.default.question.*","_INBOX.moorage-console.>","_INBOX.moorage-explain.>","_INBOX.moorage-queues.>","_INBOX.moorage-deschedule.>","_INBOX.moorage-record.>","_INBOX.moorage-shadow.>"]
          }
        }
      ]
    }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: moorage-admission
  labels:
    app.kubernetes.io/name: moorage
    app.kubernetes.io/component: admission
    app.kubernetes.io/version: "0.1.0"
rules:
  - {"apiGroups":[""],"resources":["namespaces"],"verbs":["get","list","watch"]}
  - {"apiGroups":["scheduling.k8s.io"],"resources":["priorityclasses"],"verbs":["get","list","watch"]}
  - {"apiGroups":["admissionregistration.k8s.io"],"resourceNames":["zz-moorage-mutations","moorage-validations"],"resources":["mutatingwebhookconfigurations","validatingwebhookconfigurations"],"verbs":["patch"]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: moorage-binder
  labels:
    app.kubernetes.io/name: moorage
    app.kubernetes.io/component: binder
    app.kubernetes.io/version: "0.1.0"
rules:
  - {"apiGroups":[""],"resources":["pods"],"verbs":["get","create","delete"]}
  - {"apiGroups":[""],"resources":["pods/binding","pods/eviction"],"verbs":["create"]}
  - {"apiGroups":[""],"resources":["pods/status"],"verbs":["patch"]}
  - {"apiGroups":[""],"resources":["pods/finalizers"],"verbs":["update"]}
  - {"apiGroups":[""],"resources":["persistentvolumes","persistentvolumeclaims"],"verbs":["get","patch"]}
  - {"apiGroups":["events.k8s.io"],"resources":["events"],"verbs":["get","create","patch"]}
  - {"apiGroups":["resource.k8s.io"],"resources":["resourceclaims","resourceclaims/status"],"verbs":["get","patch"]}
  - {"apiGroups":["resource.k8s.io"],"resources":["deviceclasses"],"verbs":["get"]}
  - {"apiGroups":["scheduling.x-k8s.io","scheduling.volcano.sh"],"resources":["podgroups","podgroups/status"],"verbs":["get","patch"]}
  - {"apiGroups":["deckhouse.io"],"resources":["deschedulers/status"],"verbs":["patch"]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: moorage-watcher
  labels:
    app.kubernetes.io/name: moorage
    app.kubernetes.io/component: watcher
    app.kubernetes.io/version: "0.1.0"
rules:
  - {"apiGroups":[""],"resources":["pods","nodes","namespaces","persistentvolumeclaims","persistentvolumes"],"verbs":["list","watch"]}
  - {"apiGroups":["scheduling.k8s.io"],"resources":["priorityclasses"],"verbs":["list","watch"]}
  - {"apiGroups":["policy"],"resources":["poddisruptionbudgets"],"verbs":["list","watch"]}
  - {"apiGroups":["storage.k8s.io"],"resources":["storageclasses","csinodes","csidrivers","csistoragecapacities","volumeattachments"],"verbs":["list","watch"]}
  - {"apiGroups":["resource.k8s.io"],"resources":["deviceclasses","resourceslices","resourceclaims"],"verbs":["list","watch"]}
  - {"apiGroups":["scheduling.x-k8s.io","scheduling.volcano.sh"],"resources":["podgroups"],"verbs":["list","watch"]}
  - {"apiGroups":["deckhouse.io"],"resources":["deschedulers"],"verbs":["list","watch"]}
  - {"apiGroups":["metrics.k8s.io"],"resources":["nodes","pods"],"verbs":["list"]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: moorage-admission
  labels:
    app.kubernetes.io/name: moorage
    app.kubernetes.io/component: admission
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: moorage-admission}
subjects:
  - {kind: ServiceAccount, name: moorage-admission, namespace: "moorage"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: moorage-binder
  labels:
    app.kubernetes.io/name: moorage
    app.kubernetes.io/component: binder
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: moorage-binder}
subjects:
  - {kind: ServiceAccount, name: moorage-binder, namespace: "moorage"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: moorage-watcher
  labels:
    app.kubernetes.io/name: moorage
    app.kubernetes.io/component: watcher
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: moorage-watcher}
subjects:
  - {kind: ServiceAccount, name: moorage-watcher, namespace: "moorage"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: moorage-admission
  namespace: "moorage"
  labels:
    app.kubernetes.io/name: moorage
    app.kubernetes.io/component: admission
    app.kubernetes.io/version: "0.1.0"
rules:
  - {"apiGroups":[""],"resourceNames":["yunikorn-defaults","yunikorn-configs"],"resources":["configmaps"],"verbs":["get","list","watch"]}
  - {"apiGroups":[""],"resourceNames":["moorage-admission-authorities"],"resources":["secrets"],"verbs":["get","list","watch","update"]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: moorage-binder
  namespace: "moorage"
  labels:
    app.kubernetes.io/name: moorage
    app.kubernetes.io/component: binder
    app.kubernetes.io/version: "0.1.0"
rules:
  - {"apiGroups":[""],"resourceNames":["moorage-last-good-config"],"resources":["configmaps"],"verbs":["update"]}
  - {"apiGroups":[""],"resources":["configmaps"],"verbs":["create"]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: moorage-watcher
  namespace: "moorage"
  labels:
    app.kubernetes.io/name: moorage
    app.kubernetes.io/component: watcher
    app.kubernetes.io/version: "0.1.0"
rules:
  - {"apiGroups":[""],"resourceNames":["yunikorn-defaults"],"resources":["configmaps"],"verbs":["list","watch"]}
  - {"apiGroups":[""],"resourceNames":["yunikorn-configs"],"resources":["configmaps"],"verbs":["list","watch"]}
  - {"apiGroups":[""],"resourceNames":["moorage-last-good-config"],"resources":["configmaps"],"verbs":["list","watch"]}
  - {"apiGroups":[""],"resourceNames":["descheduler"],"resources":["configmaps"],"verbs":["list","watch"]}
  - {"apiGroups":[""],"resourceNames":["descheduler-policy"],"resources":["configmaps"],"verbs":["list","watch"]}
  - {"apiGroups":[""],"resourceNames":["descheduler-policy-configmap"],"resources":["configmaps"],"verbs":["list","watch"]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: moorage-nats
  namespace: "moorage"
  labels:
    app.kubernetes.io/name: moorage
    app.kubernetes.io/component: nats
    app.kubernetes.io/version: "0.1.0"
rules:
  - {"apiGroups":[""],"resourceNames":["moorage-nats"],"resources":["secrets"],"verbs":["get","patch"]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: moorage-admission
  namespace: "moorage"
  labels:
    app.kubernetes.io/name: moorage
    app.kubernetes.io/component: admission
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: moorage-admission}
subjects:
  - {kind: ServiceAccount, name: moorage-admission, namespace: "moorage"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: moorage-binder
  namespace: "moorage"
  labels:
    app.kubernetes.io/name: moorage
    app.kubernetes.io/component: binder
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: moorage-binder}
subjects:
  - {kind: ServiceAccount, name: moorage-binder, namespace: "moorage"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: moorage-watcher
  namespace: "moorage"
  labels:
    app.kubernetes.io/name: moorage
    app.kubernetes.io/component: watcher
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: moorage-watcher}
subjects:
  - {kind: ServiceAccount, name: moorage-watcher, namespace: "moorage"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: moorage-nats
  namespace: "moorage"
  labels:
    app.kubernetes.io/name: moorage
    app.kubernetes.io/component: nats
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: moorage-nats}
subjects:
  - {kind: ServiceAccount, name: moorage-nats, namespace: "moorage"}
---
apiVersion: v1
kind: Service
metadata:
  name: moorage-nats
  namespace: "moorage"
  labels:
    app.kubernetes.io/name: moorage
    app.kubernetes.io/component: nats
    app.kubernetes.io/version: "0.1.0"
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {"app.kubernetes.io/component":"nats","app.kubernetes.io/name":"moorage"}
  ports:
    - {name: client, port: 4222, appProtocol: tcp}
    - {name: cluster, port: 6222, appProtocol: tcp}
---
apiVersion: v1
kind: Service
metadata:
  name: moorage-admission
  namespace: "moorage"
  labels:
    app.kubernetes.io/name: moorage
    app.kubernetes.io/component: admission
    app.kubernetes.io/version: "0.1.0"
spec:
  selector:
    app.kubernetes.io/name: moorage
    app.kubernetes.io/component: admission
  ports:
    - {name: https, port: 443, targetPort: webhook}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: moorage-admission
  namespace: "moorage"
  labels:
    app.kubernetes.io/name: moorage
    app.kubernetes.io/component: admission
    app.kubernetes.io/version: "0.1.0"
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {"app.kubernetes.io/component":"admission","app.kubernetes.io/name":"moorage"}
  template:
    metadata:
      labels: {"app.kubernetes.io/component":"admission","app.kubernetes.io/name":"moorage"}
    spec:
      # Moorage's own pods never wait for Moorage.
      schedulerName: default-scheduler
      serviceAccountName: moorage-admission
      automountServiceAccountToken: false
      # A Service's variables could pass for options.
      enableServiceLinks: false
      priorityClassName: "moorage"
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {"app.kubernetes.io/component":"admission","app.kubernetes.io/name":"moorage"}
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {"app.kubernetes.io/component":"admission","app.kubernetes.io/name":"moorage"}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: admission
          image: "moorage:0.1.0"
          imagePullPolicy: IfNotPresent
          args: [admission]
          env:
            - {name: MOORAGE_HEALTH_PORT, value: "9090"}
            - {name: MOORAGE_LISTEN_ADDRESS, value: "0.0.0.0"}
            - {name: MOORAGE_LOG_FORMAT, value: "json"}
            - {name: MOORAGE_METRICS_PORT, value: "9090"}
            - {name: MOORAGE_NAMESPACE, value: "moorage"}
            - {name: MOORAGE_SCHEDULER_NAME, value: "moorage yunikorn"}
          ports:
            - {name: metrics, containerPort: 9090}
            - {name: webhook, containerPort: 9089}
          startupProbe: {httpGet: {path: /healthz, port: metrics}, periodSeconds: 2, failureThreshold: 90, timeoutSeconds: 5}
          livenessProbe: {httpGet: {path: /healthz, port: metrics}, periodSeconds: 10, failureThreshold: 6, timeoutSeconds: 10}
          readinessProbe: {httpGet: {path: /readyz, port: metrics}, periodSeconds: 5, timeoutSeconds: 5}
          # The API server goes on calling a replica for a moment after it is told to stop.
          lifecycle: {preStop: {sleep: {seconds: 5}}}
          resources: {"requests":{"cpu":"100m","memory":"128Mi"}}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
      volumes:
        - {name: tmp, emptyDir: {medium: Memory, sizeLimit: 16Mi}}
        - name: token
          projected:
            sources:
              - serviceAccountToken: {path: token}
              - configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: moorage-binder
  namespace: "moorage"
  labels:
    app.kubernetes.io/name: moorage
    app.kubernetes.io/component: binder
    app.kubernetes.io/version: "0.1.0"
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {"app.kubernetes.io/component":"binder","app.kubernetes.io/name":"moorage","moorage.io/pool":"default"}
  template:
    metadata:
      labels: {"app.kubernetes.io/component":"binder","app.kubernetes.io/name":"moorage","moorage.io/pool":"default"}
    spec:
      # Moorage's own pods never wait for Moorage.
      schedulerName: default-scheduler
      serviceAccountName: moorage-binder
      automountServiceAccountToken: false
      # A Service's variables could pass for options.
      enableServiceLinks: false
      priorityClassName: "moorage"
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {"app.kubernetes.io/component":"binder","app.kubernetes.io/name":"moorage","moorage.io/pool":"default"}
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {"app.kubernetes.io/component":"binder","app.kubernetes.io/name":"moorage","moorage.io/pool":"default"}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: binder
          image: "moorage:0.1.0"
          imagePullPolicy: IfNotPresent
          args: [binder]
          env:
            - {name: MOORAGE_HEALTH_PORT, value: "9090"}
            - {name: MOORAGE_LISTEN_ADDRESS, value: "0.0.0.0"}
            - {name: MOORAGE_LOG_FORMAT, value: "json"}
            - {name: MOORAGE_LOG_NAME, value: "default"}
            - {name: MOORAGE_METRICS_PORT, value: "9090"}
            - {name: MOORAGE_NAMESPACE, value: "moorage"}
            - {name: MOORAGE_NATS_CA, value: "/etc/moorage/nats/ca.crt"}
            - {name: MOORAGE_NATS_URL, value: "tls://moorage-nats-0.moorage-nats.moorage.svc:4222,tls://moorage-nats-1.moorage-nats.moorage.svc:4222,tls://moorage-nats-2.moorage-nats.moorage.svc:4222"}
            - {name: MOORAGE_NATS_USER, value: "binder"}
            - {name: MOORAGE_SCHEDULER_NAME, value: "moorage yunikorn"}
            - name: MOORAGE_NATS_PASSWORD
              valueFrom:
                secretKeyRef: {name: "moorage-nats", key: binder}
          ports:
            - {name: metrics, containerPort: 9090}
          startupProbe: {httpGet: {path: /healthz, port: metrics}, periodSeconds: 2, failureThreshold: 90, timeoutSeconds: 5}
          livenessProbe: {httpGet: {path: /healthz, port: metrics}, periodSeconds: 10, failureThreshold: 6, timeoutSeconds: 10}
          readinessProbe: {httpGet: {path: /readyz, port: metrics}, periodSeconds: 5, timeoutSeconds: 5}
          resources: {"requests":{"cpu":"200m","memory":"128Mi"}}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
            - {name: nats, mountPath: /etc/moorage/nats, readOnly: true}
      volumes:
        - {name: tmp, emptyDir: {medium: Memory, sizeLimit: 16Mi}}
        - name: token
          projected:
            sources:
              - serviceAccountToken: {path: token}
              - configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}
        - name: nats
          secret: {secretName: "moorage-nats", items: [{key: ca.crt, path: ca.crt}]}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: moorage-console
  namespace: "moorage"
  labels:
    app.kubernetes.io/name: moorage
    app.kubernetes.io/component: console
    app.kubernetes.io/version: "0.1.0"
spec:
  replicas: 1
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {"app.kubernetes.io/component":"console","app.kubernetes.io/name":"moorage","moorage.io/pool":"default"}
  template:
    metadata:
      labels: {"app.kubernetes.io/component":"console","app.kubernetes.io/name":"moorage","moorage.io/pool":"default"}
    spec:
      # Moorage's own pods never wait for Moorage.
      schedulerName: default-scheduler
      serviceAccountName: moorage-console
      automountServiceAccountToken: false
      # A Service's variables could pass for options.
      enableServiceLinks: false
      priorityClassName: "moorage"
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {"app.kubernetes.io/component":"console","app.kubernetes.io/name":"moorage","moorage.io/pool":"default"}
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {"app.kubernetes.io/component":"console","app.kubernetes.io/name":"moorage","moorage.io/pool":"default"}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: console
          image: "moorage:0.1.0"
          imagePullPolicy: IfNotPresent
          args: [console]
          env:
            - {name: MOORAGE_HEALTH_PORT, value: "9090"}
            - {name: MOORAGE_LISTEN_ADDRESS, value: "0.0.0.0"}
            - {name: MOORAGE_LOG_FORMAT, value: "json"}
            - {name: MOORAGE_LOG_NAME, value: "default"}
            - {name: MOORAGE_METRICS_PORT, value: "9090"}
            - {name: MOORAGE_NAMESPACE, value: "moorage"}
            - {name: MOORAGE_NATS_CA, value: "/etc/moorage/nats/ca.crt"}
            - {name: MOORAGE_NATS_URL, value: "tls://moorage-nats-0.moorage-nats.moorage.svc:4222,tls://moorage-nats-1.moorage-nats.moorage.svc:4222,tls://moorage-nats-2.moorage-nats.moorage.svc:4222"}
            - {name: MOORAGE_NATS_USER, value: "console"}
            - {name: MOORAGE_SCHEDULER_NAME, value: "moorage yunikorn"}
            - name: MOORAGE_NATS_PASSWORD
              valueFrom:
                secretKeyRef: {name: "moorage-nats", key: console}
          ports:
            - {name: metrics, containerPort: 9090}
          startupProbe: {httpGet: {path: /healthz, port: metrics}, periodSeconds: 2, failureThreshold: 90, timeoutSeconds: 5}
          livenessProbe: {httpGet: {path: /healthz, port: metrics}, periodSeconds: 10, failureThreshold: 6, timeoutSeconds: 10}
          readinessProbe: {httpGet: {path: /readyz, port: metrics}, periodSeconds: 5, timeoutSeconds: 5}
          resources: {"requests":{"cpu":"100m","memory":"512Mi"}}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: nats, mountPath: /etc/moorage/nats, readOnly: true}
      volumes:
        - {name: tmp, emptyDir: {medium: Memory, sizeLimit: 16Mi}}
        - name: nats
          secret: {secretName: "moorage-nats", items: [{key: ca.crt, path: ca.crt}]}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: moorage-descheduler
  namespace: "moorage"
  labels:
    app.kubernetes.io/name: moorage
    app.kubernetes.io/component: descheduler
    app.kubernetes.io/version: "0.1.0"
spec:
  replicas: 1
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {"app.kubernetes.io/component":"descheduler","app.kubernetes.io/name":"moorage","moorage.io/pool":"default"}
  template:
    metadata:
      labels: {"app.kubernetes.io/component":"descheduler","app.kubernetes.io/name":"moorage","moorage.io/pool":"default"}
    spec:
      # Moorage's own pods never wait for Moorage.
      schedulerName: default-scheduler
      serviceAccountName: moorage-descheduler
      automountServiceAccountToken: false
      # A Service's variables could pass for options.
      enableServiceLinks: false
      priorityClassName: "moorage"
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {"app.kubernetes.io/component":"descheduler","app.kubernetes.io/name":"moorage","moorage.io/pool":"default"}
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {"app.kubernetes.io/component":"descheduler","app.kubernetes.io/name":"moorage","moorage.io/pool":"default"}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: descheduler
          image: "moorage:0.1.0"
          imagePullPolicy: IfNotPresent
          args: [descheduler]
          env:
            - {name: MOORAGE_HEALTH_PORT, value: "9090"}
            - {name: MOORAGE_LISTEN_ADDRESS, value: "0.0.0.0"}
            - {name: MOORAGE_LOG_FORMAT, value: "json"}
            - {name: MOORAGE_LOG_NAME, value: "default"}
            - {name: MOORAGE_METRICS_PORT, value: "9090"}
            - {name: MOORAGE_NAMESPACE, value: "moorage"}
            - {name: MOORAGE_NATS_CA, value: "/etc/moorage/nats/ca.crt"}
            - {name: MOORAGE_NATS_URL, value: "tls://moorage-nats-0.moorage-nats.moorage.svc:4222,tls://moorage-nats-1.moorage-nats.moorage.svc:4222,tls://moorage-nats-2.moorage-nats.moorage.svc:4222"}
            - {name: MOORAGE_NATS_USER, value: "descheduler"}
            - {name: MOORAGE_SCHEDULER_NAME, value: "moorage yunikorn"}
            - name: MOORAGE_NATS_PASSWORD
              valueFrom:
                secretKeyRef: {name: "moorage-nats", key: descheduler}
          ports:
            - {name: metrics, containerPort: 9090}
          startupProbe: {httpGet: {path: /healthz, port: metrics}, periodSeconds: 2, failureThreshold: 90, timeoutSeconds: 5}
          livenessProbe: {httpGet: {path: /healthz, port: metrics}, periodSeconds: 10, failureThreshold: 6, timeoutSeconds: 10}
          readinessProbe: {httpGet: {path: /readyz, port: metrics}, periodSeconds: 5, timeoutSeconds: 5}
          resources: {"requests":{"cpu":"100m","memory":"512Mi"}}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: nats, mountPath: /etc/moorage/nats, readOnly: true}
      volumes:
        - {name: tmp, emptyDir: {medium: Memory, sizeLimit: 16Mi}}
        - name: nats
          secret: {secretName: "moorage-nats", items: [{key: ca.crt, path: ca.crt}]}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: moorage-scheduler-core
  namespace: "moorage"
  labels:
    app.kubernetes.io/name: moorage
    app.kubernetes.io/component: scheduler-core
    app.kubernetes.io/version: "0.1.0"
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {"app.kubernetes.io/component":"scheduler-core","app.kubernetes.io/name":"moorage","moorage.io/pool":"default"}
  template:
    metadata:
      labels: {"app.kubernetes.io/component":"scheduler-core","app.kubernetes.io/name":"moorage","moorage.io/pool":"default"}
    spec:
      # Moorage's own pods never wait for Moorage.
      schedulerName: default-scheduler
      serviceAccountName: moorage-scheduler-core
      automountServiceAccountToken: false
      # A Service's variables could pass for options.
      enableServiceLinks: false
      priorityClassName: "moorage"
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {"app.kubernetes.io/component":"scheduler-core","app.kubernetes.io/name":"moorage","moorage.io/pool":"default"}
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {"app.kubernetes.io/component":"scheduler-core","app.kubernetes.io/name":"moorage","moorage.io/pool":"default"}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: scheduler-core
          image: "moorage:0.1.0"
          imagePullPolicy: IfNotPresent
          args: [scheduler-core]
          env:
            - {name: MOORAGE_HEALTH_PORT, value: "9090"}
            - {name: MOORAGE_LISTEN_ADDRESS, value: "0.0.0.0"}
            - {name: MOORAGE_LOG_FORMAT, value: "json"}
            - {name: MOORAGE_LOG_NAME, value: "default"}
            - {name: MOORAGE_LOG_REPLICAS, value: "3"}
            - {name: MOORAGE_LOG_SIZE, value: "1024"}
            - {name: MOORAGE_METRICS_PORT, value: "9090"}
            - {name: MOORAGE_NAMESPACE, value: "moorage"}
            - {name: MOORAGE_NATS_CA, value: "/etc/moorage/nats/ca.crt"}
            - {name: MOORAGE_NATS_URL, value: "tls://moorage-nats-0.moorage-nats.moorage.svc:4222,tls://moorage-nats-1.moorage-nats.moorage.svc:4222,tls://moorage-nats-2.moorage-nats.moorage.svc:4222"}
            - {name: MOORAGE_NATS_USER, value: "scheduler-core"}
            - {name: MOORAGE_SCHEDULER_NAME, value: "moorage yunikorn"}
            - {name: MOORAGE_SHADOW, value: "false"}
            - name: MOORAGE_NATS_PASSWORD
              valueFrom:
                secretKeyRef: {name: "moorage-nats", key: scheduler-core}
          ports:
            - {name: metrics, containerPort: 9090}
          startupProbe: {httpGet: {path: /healthz, port: metrics}, periodSeconds: 2, failureThreshold: 90, timeoutSeconds: 5}
          livenessProbe: {httpGet: {path: /healthz, port: metrics}, periodSeconds: 10, failureThreshold: 6, timeoutSeconds: 10}
          readinessProbe: {httpGet: {path: /readyz, port: metrics}, periodSeconds: 5, timeoutSeconds: 5}
          resources: {"requests":{"cpu":"500m","memory":"512Mi"}}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: nats, mountPath: /etc/moorage/nats, readOnly: true}
      volumes:
        - {name: tmp, emptyDir: {medium: Memory, sizeLimit: 16Mi}}
        - name: nats
          secret: {secretName: "moorage-nats", items: [{key: ca.crt, path: ca.crt}]}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: moorage-watcher
  namespace: "moorage"
  labels:
    app.kubernetes.io/name: moorage
    app.kubernetes.io/component: watcher
    app.kubernetes.io/version: "0.1.0"
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {"app.kubernetes.io/component":"watcher","app.kubernetes.io/name":"moorage","moorage.io/pool":"default"}
  template:
    metadata:
      labels: {"app.kubernetes.io/component":"watcher","app.kubernetes.io/name":"moorage","moorage.io/pool":"default"}
    spec:
      # Moorage's own pods never wait for Moorage.
      schedulerName: default-scheduler
      serviceAccountName: moorage-watcher
      automountServiceAccountToken: false
      # A Service's variables could pass for options.
      enableServiceLinks: false
      priorityClassName: "moorage"
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {"app.kubernetes.io/component":"watcher","app.kubernetes.io/name":"moorage","moorage.io/pool":"default"}
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {"app.kubernetes.io/component":"watcher","app.kubernetes.io/name":"moorage","moorage.io/pool":"default"}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: watcher
          image: "moorage:0.1.0"
          imagePullPolicy: IfNotPresent
          args: [watcher]
          env:
            - {name: MOORAGE_HEALTH_PORT, value: "9090"}
            - {name: MOORAGE_LISTEN_ADDRESS, value: "0.0.0.0"}
            - {name: MOORAGE_LOG_FORMAT, value: "json"}
            - {name: MOORAGE_LOG_NAME, value: "default"}
            - {name: MOORAGE_METRICS_PORT, value: "9090"}
            - {name: MOORAGE_NAMESPACE, value: "moorage"}
            - {name: MOORAGE_NATS_CA, value: "/etc/moorage/nats/ca.crt"}
            - {name: MOORAGE_NATS_URL, value: "tls://moorage-nats-0.moorage-nats.moorage.svc:4222,tls://moorage-nats-1.moorage-nats.moorage.svc:4222,tls://moorage-nats-2.moorage-nats.moorage.svc:4222"}
            - {name: MOORAGE_NATS_USER, value: "watcher"}
            - {name: MOORAGE_SCHEDULER_NAME, value: "moorage yunikorn"}
            - name: MOORAGE_NATS_PASSWORD
              valueFrom:
                secretKeyRef: {name: "moorage-nats", key: watcher}
          ports:
            - {name: metrics, containerPort: 9090}
          startupProbe: {httpGet: {path: /healthz, port: metrics}, periodSeconds: 2, failureThreshold: 90, timeoutSeconds: 5}
          livenessProbe: {httpGet: {path: /healthz, port: metrics}, periodSeconds: 10, failureThreshold: 6, timeoutSeconds: 10}
          readinessProbe: {httpGet: {path: /readyz, port: metrics}, periodSeconds: 5, timeoutSeconds: 5}
          resources: {"requests":{"cpu":"200m","memory":"256Mi"}}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
            - {name: nats, mountPath: /etc/moorage/nats, readOnly: true}
      volumes:
        - {name: tmp, emptyDir: {medium: Memory, sizeLimit: 16Mi}}
        - name: token
          projected:
            sources:
              - serviceAccountToken: {path: token}
              - configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}
        - name: nats
          secret: {secretName: "moorage-nats", items: [{key: ca.crt, path: ca.crt}]}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: moorage-nats
  namespace: "moorage"
  labels:
    app.kubernetes.io/name: moorage
    app.kubernetes.io/component: nats
    app.kubernetes.io/version: "0.1.0"
spec:
  serviceName: moorage-nats
  replicas: 3
  podManagementPolicy: Parallel
  # Time for a server to catch up before the next one is replaced.
  minReadySeconds: 10
  selector:
    matchLabels: {"app.kubernetes.io/component":"nats","app.kubernetes.io/name":"moorage"}
  template:
    metadata:
      labels: {"app.kubernetes.io/component":"nats","app.kubernetes.io/name":"moorage"}
      annotations: {"moorage.io/config-checksum":"1d5bce21cada4a93c315209a8fc389cd5788a9c8097e2b94b7e42f22dfa8f6ee"}
    spec:
      # Moorage's own pods never wait for Moorage.
      schedulerName: default-scheduler
      serviceAccountName: moorage-nats
      automountServiceAccountToken: false
      # A Service's variables could pass for options.
      enableServiceLinks: false
      priorityClassName: "moorage"
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {"app.kubernetes.io/component":"nats","app.kubernetes.io/name":"moorage"}
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {"app.kubernetes.io/component":"nats","app.kubernetes.io/name":"moorage"}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: credentials
          image: "moorage:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - nats-credentials
            - --namespace=moorage
            - --to=/run/nats
            - --host=*.moorage-nats.moorage.svc
            - --host=localhost
            - --user=watcher
            - --user=scheduler-core
            - --user=binder
            - --user=descheduler
            - --user=console
          resources: {"requests":{"cpu":"100m","memory":"256Mi"}}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: credentials, mountPath: /run/nats}
            - {name: token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
      containers:
        - name: nats
          image: "nats:2.10-alpine"
          imagePullPolicy: IfNotPresent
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
          resources: {"requests":{"cpu":"100m","memory":"256Mi"}}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/nats, readOnly: true}
            - {name: credentials, mountPath: /run/nats, readOnly: true}
            - {name: data, mountPath: /data}
      volumes:
        - {name: config, configMap: {name: moorage-nats}}
        - {name: credentials, emptyDir: {medium: Memory, sizeLimit: 1Mi}}
        - name: token
          projected:
            sources:
              - serviceAccountToken: {path: token}
              - configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}
        - {name: data, emptyDir: {}}
---
# Admission fills these in. It may not create them, so once they are deleted no replica can bring them back.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: zz-moorage-mutations
  labels:
    app.kubernetes.io/name: moorage
    app.kubernetes.io/component: admission
    app.kubernetes.io/version: "0.1.0"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: moorage-validations
  labels:
    app.kubernetes.io/name: moorage
    app.kubernetes.io/component: admission
    app.kubernetes.io/version: "0.1.0"
