"""Recorded demand under other queues, policies or nodes."""
