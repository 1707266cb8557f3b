"""What every service process needs: start-up, logging, health and metrics."""
