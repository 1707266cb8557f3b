"""One module for each command. Each exports `command`, and imports what is heavy only once it runs."""
