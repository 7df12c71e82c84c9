"""The search of real and mixed spaces: Gaussian runs, their surrogate, a sweep, and restarts."""
