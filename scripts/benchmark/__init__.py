"""Speed, measured beside peers in the same run. docs/performance.md has the method of each row."""
