"""Checks least squares or ridge that is solved outright, with no steps to follow."""

from __future__ import annotations

import itertools

import numpy as np

from steepest.teaching.comparison import Course
from steepest.teaching.findings import Finding, Review
from steepest.teaching.rules import CAUSES
from steepest.text import number


def review_closed_form(name: str, course: Course, penalised: bool) -> Review | None:
    """None if it is nothing like a closed form."""
    X, y = course.problem.X, course.problem.y
    scales = {
        "the summed squared error": 1.0,
        "the mean squared error": len(y),
        "half the summed": 2.0,
        "half the mean": 2.0 * len(y),
    }
    for on_bias, bias, cost in itertools.product((False, True), course.biases(), scales):
        rows = X if bias == "none" else np.column_stack([X, np.ones(len(X))])
        strength, seen = (
            course.problem.penalty * scales[cost] if penalised else 0.0,
            course.weights(bias)[-1][: rows.shape[1]],
        )
        right, written = (
            np.linalg.solve(
                rows.T @ rows
                + strength * np.diag((np.arange(rows.shape[1]) < X.shape[1]) | wrongly),
                rows.T @ y,
            )
            for wrongly in (False, on_bias)
        )
        if np.allclose(seen, written, rtol=1e-5, atol=1e-8):
            said = ["a closed form", "no bias" if bias == "none" else "with a bias"]
            if penalised:
                said.append(f"λ·‖w‖² is added to {cost}")
            message = (
                f"The bias is {number(seen[-1], 6)} but should be {number(right[-1], 6)}. "
                f"{CAUSES['penalised bias']}"
            )
            return Review(
                name,
                "regression",
                said,
                [Finding("penalised bias", message, None, "the bias", seen[-1], right[-1])]
                * on_bias,
            )
    return None
