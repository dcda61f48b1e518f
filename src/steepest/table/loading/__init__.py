"""Gives each column of a table its role, and reads the rows into blocks."""
