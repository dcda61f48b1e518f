"""Runs and watches a learner's own class or function, so that its work can be shown."""
