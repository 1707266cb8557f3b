"""The first lane: work that the core waits for, answered with results."""
