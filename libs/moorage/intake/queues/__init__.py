"""YuniKorn's `queues.yaml` and the ConfigMaps that carry it."""
