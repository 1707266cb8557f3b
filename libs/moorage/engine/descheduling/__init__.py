"""Descheduling: planning a pass, the core's check of each move, and following moves to their end."""
