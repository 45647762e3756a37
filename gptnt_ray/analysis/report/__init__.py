"""One self-contained HTML page of findings."""
