"""From games to findings: rates, comparisons and the report."""

__all__: list[str] = []
