"""The strategies, one to a module. Each turns its settings into goals."""
