"""Carries decisions out in Kubernetes, and appends the results."""
