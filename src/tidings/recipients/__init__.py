"""Users: their addresses, choices and inbox, and their export and erasure."""
