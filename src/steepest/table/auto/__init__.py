"""`--auto`: finds the columns and the pairs and triples of columns that matter."""
