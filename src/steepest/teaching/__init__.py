"""For learners: one update worked out in numbers, and a check of their own code."""
