"""Compiled loops over rows. All the Numba is here; only `elementary` can be imported without it."""
