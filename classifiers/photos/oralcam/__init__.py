"""OralCam (Liang et al. 2020): boxes and image labels from one backbone, helped by priors."""
