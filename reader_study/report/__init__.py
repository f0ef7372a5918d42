"""The reports of an analysis and of a power calculation."""
