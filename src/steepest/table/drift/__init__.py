"""Compares new rows with small summaries of the training rows."""
