"""What `moorage demo` runs and shows."""
