"""From games to findings: rates, comparisons and the report."""
