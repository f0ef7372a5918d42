"""Learning from a label for each slide."""
