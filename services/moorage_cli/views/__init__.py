"""How commands show their results to people."""
