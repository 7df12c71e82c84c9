"""The estimation-of-distribution loop, and its variants for Gaussians."""
