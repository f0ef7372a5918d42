"""Ratings as other tools and people lay them out."""
