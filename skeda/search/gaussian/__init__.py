"""The search of real and mixed spaces: runs of a Gaussian, a sweep, and restarts."""
