"""Who uses what: nodes in columns, pods counted by topology, and transactions over both."""
