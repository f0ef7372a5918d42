"""The pages that `train`, `compare` and `predict` write."""
