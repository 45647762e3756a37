"""Play a batch under faults, kills and a rising cap, and check it against the mock model's own log."""
