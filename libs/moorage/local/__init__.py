"""Programs run on this machine: child processes, their ports and scratch folders, and a private nats-server."""
