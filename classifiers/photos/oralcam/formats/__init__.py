"""Annotation files, as labelling tools export them."""
