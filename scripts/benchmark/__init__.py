"""Speed, measured beside peers in the same run. docs/reference/performance.md has the method of each row."""
