"""Numba loops over plain arrays. Import these inside the functions that use them."""
