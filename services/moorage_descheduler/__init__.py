"""Folds the log, plans moves, and appends them as proposals for the core."""
