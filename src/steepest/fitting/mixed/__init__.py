"""Mixed models: the loop that chooses the covariances of random effects."""
