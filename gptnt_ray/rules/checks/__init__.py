"""What a rule set must be for every bomb to be dealt, drawn, explained and won."""
