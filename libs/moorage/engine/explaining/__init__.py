"""Why a pod waits, and what would let it run. It reads the state and leaves it unchanged."""
