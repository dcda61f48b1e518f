"""For learners: one update of gradient descent, worked out in numbers."""
