"""What a formula means, and how its terms turn a table's columns into those of X."""
