"""The types that travel in the log. Field order is the stored format: append fields, with defaults."""
