"""`fit_table` and its model. `pipeline` has the steps in order."""
