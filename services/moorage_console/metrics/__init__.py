"""The cluster's figures for Prometheus. They are worked out here so that scraping costs the scheduler nothing."""
