"""What users call: the estimators, `fit_table` and its model, and the command line."""
