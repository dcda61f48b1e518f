"""Fits one model, and judges it: outcome, diagnosis, inference, selection and metrics."""
