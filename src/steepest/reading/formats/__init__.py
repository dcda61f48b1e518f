"""One file for each way that a table can be stored. Each gives a `part.Part`."""
