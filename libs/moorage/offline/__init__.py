"""The engine without a cluster: manifests or recorded demand, played out in virtual time."""
