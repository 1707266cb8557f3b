"""What every service process needs: an event loop, signals, logs, health and metrics."""
