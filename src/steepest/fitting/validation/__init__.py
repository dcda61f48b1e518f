"""Cross-validation, and the searches that use it."""
