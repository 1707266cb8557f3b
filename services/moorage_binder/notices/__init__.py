"""The second lane: conditions, statuses and Events, written when the orders leave room."""
