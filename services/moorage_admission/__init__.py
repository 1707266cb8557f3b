"""The admission service: the webhooks that the API server calls before it stores a pod, workload or queue config."""
