"""The log, leases and checkpoints, on NATS JetStream."""
