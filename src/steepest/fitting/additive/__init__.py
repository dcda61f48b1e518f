"""Fits models whose terms each have a penalty of their own, and chooses those penalties."""
