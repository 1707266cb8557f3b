apiVersion: v2
name: moorage
description: A Kubernetes batch scheduler and descheduler that reads YuniKorn's and the deschedulers' files unchanged
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
