"""A table's fit, from its file to its stored form. `pipeline` has the steps in order."""
