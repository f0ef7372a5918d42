"""Models that score a whole slide from the features of its tiles."""
