"""Measures a model's error against the baseline's, for the checks that judge held-out rows."""

from __future__ import annotations

import numpy as np

from steepest.families.metrics import Tally


def main_error(tally: Tally) -> tuple[str, float, float]:
    """Return the name of the model's main error, with its value and the baseline's."""
    own, naive = tally.metrics(), tally.baseline_metrics()
    for key in ("pinball", "deviance", "rmse", "log_loss", "concordance"):
        if naive.get(key) is not None:
            break
    else:
        key = "accuracy"
    value = own[key]
    if value is None:
        value = np.nan if key == "concordance" else np.inf
    return key, value, naive[key] or 0.0


def skill(tally: Tally) -> float:
    """Return the share of the baseline's error that the model removes: R², for least squares."""
    key, own, naive = main_error(tally)
    if key == "rmse":
        own, naive = own * own, naive * naive
    elif key in ("accuracy", "concordance"):
        own, naive = 1 - own, 1 - naive
    if not naive:
        return np.nan
    return 1 - own / naive
