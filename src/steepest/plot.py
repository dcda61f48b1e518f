"""Matplotlib pictures, one call each. Each takes `ax=`, and returns what it drew on.

Those that fit work on copies, so a model need not be fitted and is never changed. Large data is
sampled first.
"""

from steepest.output.pictures.animation import animate
from steepest.output.pictures.curves import loss_curves, rate_sweep
from steepest.output.pictures.errors import (
    coefficient_path,
    error_by_alpha,
    error_by_degree,
    error_by_epoch,
)
from steepest.output.pictures.fits import decision_regions, fitted_curve
from steepest.output.pictures.surface import loss_surface

__all__ = [
    "animate",
    "coefficient_path",
    "decision_regions",
    "error_by_alpha",
    "error_by_degree",
    "error_by_epoch",
    "fitted_curve",
    "loss_curves",
    "loss_surface",
    "rate_sweep",
]
