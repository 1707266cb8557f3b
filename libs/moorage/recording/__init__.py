"""Recordings of the log: the file, and what can be done with one."""
