# Spread evenly over the zones.
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 9
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      schedulerName: moorage
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: DoNotSchedule
          labelSelector: {matchLabels: {app: web}}
      containers:
        - {name: web, image: nginx, resources: {requests: {cpu: 500m, memory: 512Mi}}}
---
# One to a node, and one more than there are nodes: the last waits and says why.
apiVersion: apps/v1
kind: Deployment
metadata: {name: cache}
spec:
  replicas: 7
  selector: {matchLabels: {app: cache}}
  template:
    metadata: {labels: {app: cache}}
    spec:
      schedulerName: moorage
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector: {matchLabels: {app: cache}}
      containers:
        - {name: cache, image: redis, resources: {requests: {cpu: "1", memory: 4Gi}}}
---
# Runs in two waves.
apiVersion: batch/v1
kind: Job
metadata: {name: train}
spec:
  completions: 24
  parallelism: 12
  template:
    metadata:
      labels: {app: train}
      annotations: {sandbox.moorage.io/run-seconds: "2"}
    spec:
      schedulerName: moorage
      restartPolicy: Never
      containers:
        - {name: train, image: python, resources: {requests: {cpu: "2", memory: 8Gi}}}
