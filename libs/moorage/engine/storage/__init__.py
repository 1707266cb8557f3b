"""Volumes: which nodes a pod's claims allow, and what must be written before it can bind."""
