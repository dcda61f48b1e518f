"""Fits models with fixed effects, which are too many to be columns like any other."""
