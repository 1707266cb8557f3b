# docs/deployment.md explains these. values.schema.json refuses any other key.

image:
  # Build deploy/Dockerfile and push it where your nodes can pull it.
  repository: moorage
  # The chart's appVersion if empty.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Record and report, with no binder, descheduler or webhook and no right to write. See docs/trial.md.
shadow: false
# yunikorn, descheduler: act on its scheduler name or policies even while it seems to run.
takeOver: []

# Each node pool has its own log and services. The pools' node selectors and scheduler names must not overlap.
pools:
  default:
    schedulerNames: [moorage, yunikorn]
    nodeSelector: ""

# Where the ConfigMaps with queues and policies are. The release's namespace if empty.
configNamespace: ""
# The keys of the ConfigMap yunikorn-defaults, as in YuniKorn's chart. For example queues.yaml.
yunikornDefaults: {}
# A DeschedulerPolicy without apiVersion and kind, as in the upstream descheduler's chart.
deschedulerPolicy: {}
# ConfigMaps that hold policies, each as NAME or NAMESPACE/NAME. If empty, the usual names in configNamespace.
policyConfigMaps: []
# Secrets that policies name as Prometheus' token, each as NAME or NAMESPACE/NAME.
prometheusTokenSecrets: []

# Options for every service, named as the flags are. For example log-level: debug.
options:
  log-format: json

# For the whole of each pool's log, in MiB.
logSize: 1024

# Each service also takes options, podAnnotations, podLabels, nodeSelector, tolerations and affinity.
# Memory grows with the cluster, so there are no limits by default.
watcher:
  replicas: 2
  resources:
    requests: {cpu: 200m, memory: 256Mi}
schedulerCore:
  replicas: 2
  resources:
    requests: {cpu: 500m, memory: 512Mi}
binder:
  replicas: 2
  resources:
    requests: {cpu: 200m, memory: 128Mi}
descheduler:
  enabled: true
  replicas: 1
  resources:
    requests: {cpu: 100m, memory: 512Mi}
admission:
  # It sends the pods of every namespace but kube-system to Moorage, unless the ConfigMaps say otherwise.
  enabled: true
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 128Mi}
console:
  enabled: true
  replicas: 1
  resources:
    requests: {cpu: 100m, memory: 512Mi}
  # It has no login. It listens on loopback, for kubectl port-forward, unless some NetworkPolicy peer is given here.
  allowFrom: []
  # Host names under which it answers, besides its Service's.
  hosts: []

nats:
  image: nats:2.10-alpine
  # 1, 3 or 5. With an external cluster, how many copies of the log to keep.
  replicas: 3
  resources:
    requests: {cpu: 100m, memory: 256Mi}
  # Without volumes, losing all servers at once costs the history and a fresh list, and nothing else.
  persistence:
    enabled: false
    size: 4Gi
    storageClass: ""
  external:
    # Your own NATS in place of the chart's.
    url: ""
    # A Secret with a password for each service, under the service's name, which is also its NATS user.
    passwordSecret: ""
    # A Secret whose ca.crt is trusted for TLS.
    caSecret: ""

# For all of Moorage's pods, unless a service has its own.
nodeSelector: {}
tolerations: []
# The chart makes a class of its own if this is empty.
priorityClassName: ""
# null leaves it to the platform, as OpenShift wants.
runAsUser: 65532

networkPolicy:
  enabled: true
metrics:
  # NetworkPolicy peers that may scrape port 9090.
  allowFrom: []
  podMonitor:
    enabled: false
    labels: {}
