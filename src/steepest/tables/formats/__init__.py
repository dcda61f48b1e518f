"""Each way that a table can be stored, as a `Part`."""
