"""Tiles' features on disk: our files and other tools', and the store that keeps them."""
