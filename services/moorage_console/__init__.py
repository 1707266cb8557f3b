"""The console: a read-only REST API, web UI and metrics over its own fold of the log."""
