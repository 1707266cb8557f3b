"""A real local control plane with simulated nodes, for trying Moorage out and for its tests."""
