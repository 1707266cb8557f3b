# Schedules an existing cluster in place of the sandbox. See docs/compose.md.

x-cluster-access: &cluster-access
  user: ${MOORAGE_USER:?set it to the owner of the kubeconfig, as id -u prints it}
  volumes: !override
    - type: bind
      source: ${MOORAGE_KUBECONFIG:?set it to the full path of a kubeconfig}
      target: /shared/kubeconfig
      read_only: true
      bind: {create_host_path: false}
  depends_on: !override
    nats: {condition: service_healthy}

services:
  watcher: *cluster-access
  binder: *cluster-access
  nats:
    environment:
      # Any user of this host can reach a container, and whoever can write to the log can evict any pod.
      REQUIRED: ${MOORAGE_NATS_TOKEN:?set it to a long random word}
  admission: {profiles: [unused]}
  sandbox: {profiles: [unused]}
  furnish: {profiles: [unused]}
