"""The covariance of the coefficients, and the tests and intervals that come from it."""
