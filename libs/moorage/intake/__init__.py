"""Turns manifests and configuration files into the model."""
