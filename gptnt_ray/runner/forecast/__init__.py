"""What a run is likely to take: calls, tokens, money and time."""
