"""How each frame of the log changes the state."""
