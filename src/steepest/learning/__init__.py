"""For learners: one update in numbers, a review of their code, and the playground."""
