"""Looks for signs that a table's fit, though correct, would mislead. Start at `catalogue`."""
