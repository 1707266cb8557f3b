"""What a real cluster has and a sandbox lacks: kubelets and a volume provisioner."""
