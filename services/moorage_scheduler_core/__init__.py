"""Folds the log, decides, and appends the decisions."""
