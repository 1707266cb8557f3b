# Shows a recording in the console. See docs/compose.md.

services:
  player:
    image: ${MOORAGE_IMAGE:-moorage:local}
    pull_policy: never
    command: [replay, /recording, --to-nats, --nats-url=nats://nats:4222]
    user: ${MOORAGE_USER:-65532}
    environment:
      MOORAGE_NATS_TOKEN: ${MOORAGE_NATS_TOKEN:-}
    read_only: true
    cap_drop: [ALL]
    volumes:
      - type: bind
        source: ${MOORAGE_RECORDING:?set it to the full path of a recording}
        target: /recording
        read_only: true
        bind: {create_host_path: false}
    depends_on:
      nats: {condition: service_healthy}
  console:
    depends_on:
      player: {condition: service_completed_successfully}
  nats:
    # Each run starts with an empty log.
    volumes: !override
      - {type: tmpfs, target: /data}
  watcher: {profiles: [unused]}
  scheduler-core: {profiles: [unused]}
  binder: {profiles: [unused]}
  descheduler: {profiles: [unused]}
  admission: {profiles: [unused]}
  sandbox: {profiles: [unused]}
  furnish: {profiles: [unused]}
