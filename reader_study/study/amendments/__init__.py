"""Changing a study after it was frozen: what may be asked, the checks, and the record."""
