"""`--auto`: finds the columns and the pairs of columns that matter."""
