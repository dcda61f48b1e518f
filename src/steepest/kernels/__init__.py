"""Compiled row loops. All the Numba is here, and `losses` alone can be imported without it."""
