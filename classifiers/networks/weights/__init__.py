"""Other people's checkpoints: finding, downloading and reading them. No code in them is run."""
