# Moorage on a sandbox cluster. See docs/compose.md.
#
#   docker compose up --wait
#   export KUBECONFIG=$PWD/.sandbox/kubeconfig      # the console is at http://127.0.0.1:9080

x-confined: &confined
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

x-service: &service
  <<: *confined
  image: ${MOORAGE_IMAGE:-moorage:local}
  pull_policy: never
  env_file: [deploy/compose/moorage.env]
  environment:
    MOORAGE_NATS_TOKEN: ${MOORAGE_NATS_TOKEN:-}
  stop_grace_period: 15s
  healthcheck:
    test:
      - CMD
      - python
      - -ISc
      - |
        import socket
        link = socket.create_connection(("127.0.0.1", 9090))
        link.sendall(b"GET /readyz HTTP/1.0\r\n\r\n")
        assert b" 200 " in (answer := link.recv(4096)), answer
    interval: 5s
    start_period: 2m
  depends_on:
    nats: {condition: service_healthy}

x-cluster-access: &cluster-access
  volumes: ["shared:/shared:ro"]
  depends_on:
    nats: {condition: service_healthy}
    furnish: {condition: service_completed_successfully}

x-build: &build
  context: .
  dockerfile: deploy/Dockerfile
  args:
    BASE: ${MOORAGE_BASE_IMAGE:-python:3.11-slim}

services:
  watcher:
    <<: [*cluster-access, *service]
    command: [watcher]

  scheduler-core:
    <<: *service
    command: [scheduler-core]
    environment:
      MOORAGE_NATS_TOKEN: ${MOORAGE_NATS_TOKEN:-}
      MOORAGE_SHADOW: ${MOORAGE_SHADOW:-false}

  binder:
    <<: [*cluster-access, *service]
    command: [binder]

  descheduler:
    <<: *service
    command: [descheduler]

  admission:
    <<: [*cluster-access, *service]
    command: [admission, --webhook-url=https://admission:9089]

  console:
    <<: *service
    build: *build
    command: [console, --console-address=0.0.0.0]

  # Publishes the consoles on one port, however many there are.
  gateway:
    <<: *service
    entrypoint: [python, /gateway.py, console, "9080"]
    init: true
    volumes: ["./deploy/compose/gateway.py:/gateway.py:ro"]
    ports: ["127.0.0.1:${MOORAGE_CONSOLE_PORT:-9080}:9080"]
    healthcheck:
      test: [CMD, python, -ISc, "from socket import *; create_connection(('127.0.0.1', 9080))"]
      interval: 5s
      start_period: 2m

  nats:
    <<: *confined
    image: ${MOORAGE_NATS_IMAGE:-nats:2.10-alpine}
    entrypoint: [nats-server, --jetstream, --store_dir=/data, --http_port=8222, "--auth=${MOORAGE_NATS_TOKEN:-}"]
    volumes: ["log:/data"]
    healthcheck:
      test: [CMD, wget, -Y, "off", -qO-, "http://127.0.0.1:8222/healthz"]
      interval: 2s
      start_period: 2m

  sandbox:
    <<: *confined
    image: ${MOORAGE_SANDBOX_IMAGE:-moorage-sandbox:local}
    pull_policy: never
    build: {<<: *build, target: sandbox}
    command:
      - sandbox
      - --nodes=${MOORAGE_NODES:-6}
      - --listen-address=0.0.0.0
      - --port=6443
      - --export=/shared/for-host=https://127.0.0.1:${MOORAGE_API_PORT:-6443}
      - --export=/shared/kubeconfig=https://sandbox:6443
      - --export=/tmp/ready
    # Each start is a new cluster with new credentials.
    restart: "no"
    volumes: ["shared:/shared"]
    ports: ["127.0.0.1:${MOORAGE_API_PORT:-6443}:6443"]
    healthcheck:
      # Written once the cluster is up. If one of its servers dies, the container exits.
      test: [CMD, test, -f, /tmp/ready]
      interval: 2s
      start_period: 5m

  # Installs the CRD, and gives the kubeconfig to the owner of this file. Only root can do that.
  furnish:
    <<: *confined
    image: ${MOORAGE_SANDBOX_IMAGE:-moorage-sandbox:local}
    pull_policy: never
    user: "0:0"
    cap_add: [CHOWN, DAC_OVERRIDE]
    entrypoint:
      - sh
      - -ec
      - |
        kubectl apply --server-side --filename /opt/crds
        install -m 600 /shared/for-host /host/kubeconfig
        chown --reference=/owner /host /host/kubeconfig
    restart: "no"
    volumes: ["shared:/shared:ro", "./docker-compose.yml:/owner:ro", "${MOORAGE_OUTPUT:-./.sandbox}:/host"]
    depends_on:
      sandbox: {condition: service_healthy}

volumes:
  log:
  shared:
