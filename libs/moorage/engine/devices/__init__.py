"""Dynamic Resource Allocation: which devices a pod's claims get on each node."""
