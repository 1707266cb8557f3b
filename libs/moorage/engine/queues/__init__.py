"""Queues, applications and their quotas."""
