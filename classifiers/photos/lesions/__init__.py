"""Nanditha et al. 2022: a lesion is outlined, measured, and given to a classical model."""
