"""The log in NATS JetStream: appending, reading, leases, the binders' lanes and checkpoints. See docs/log.md."""
