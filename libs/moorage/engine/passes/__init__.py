"""One pass of decisions. It runs inside a trial, so it leaves the state unchanged."""
