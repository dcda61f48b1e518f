"""Checks a learner's own code by what it does. `review` is the place to start reading."""
