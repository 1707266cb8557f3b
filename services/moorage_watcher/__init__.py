"""Lists and watches the cluster, and appends what changed to the log."""
