"""Draws the pictures that `steepest.plot` offers and the report shows."""
