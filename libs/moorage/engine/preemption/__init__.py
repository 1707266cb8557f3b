"""Chooses victims, and only for a plan that is wholly feasible."""
