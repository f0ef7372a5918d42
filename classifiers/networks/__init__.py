"""Encoders: their weights, their architectures, and the two engines that run them."""
