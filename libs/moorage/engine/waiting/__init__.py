"""What waits to be placed, and in what order."""
