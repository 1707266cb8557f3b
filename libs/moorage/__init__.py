"""What the services share: the model, the engine, and the adapters to Kubernetes and NATS."""
