"""Manifests and dumps to model objects, doing offline what the API server and the controllers would have done."""

from moorage.intake.manifests.loading import Manifests, load_cluster

__all__ = ["Manifests", "load_cluster"]
