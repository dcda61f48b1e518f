"""Fits one model, with every option settled, and gives the verdict on it."""
