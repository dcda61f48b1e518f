"""Matplotlib pictures, one call each. Each takes `ax=`, and returns what it drew on.

Those that fit work on copies, so a model need not be fitted and is never changed. Large data is
sampled first. A model may also be one of the textbook's, or your own class or function, which is
then run so that the picture shows what it does.
"""

import functools
from collections.abc import Callable, Mapping
from typing import Any, ParamSpec, TypeVar

from steepest.errors import InputError
from steepest.learning.own_code import pictures, sweeps
from steepest.output.pictures import animation, curves, errors, fits, surface
from steepest.output.pictures.curves import loss_curves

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

_Arguments = ParamSpec("_Arguments")
_Drawn = TypeVar("_Drawn")


def _is_own_code(models: Any) -> bool:
    if isinstance(models, Mapping):
        models = list(models.values())
    if not isinstance(models, list | tuple):
        return not hasattr(models, "_problem")
    kinds = set(map(_is_own_code, models))
    if len(kinds) != 1:
        raise InputError("Give one or more of steepest's estimators, or else only your own code.")
    return kinds.pop()


def _either(
    of_estimator: Callable[_Arguments, _Drawn], of_own_code: Callable[_Arguments, _Drawn]
) -> Callable[_Arguments, _Drawn]:
    """Return a picture that is drawn by one function or the other, according to its model."""

    @functools.wraps(of_estimator)
    def draw(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> _Drawn:
        models = arguments[0] if arguments else keywords.get("model", keywords.get("models"))
        return (of_own_code if _is_own_code(models) else of_estimator)(*arguments, **keywords)

    return draw


animate = _either(animation.animate, pictures.animate)
coefficient_path = _either(errors.coefficient_path, sweeps.coefficient_path)
decision_regions = _either(fits.decision_regions, pictures.decision_regions)
error_by_alpha = _either(errors.error_by_alpha, sweeps.error_by_alpha)
error_by_degree = _either(errors.error_by_degree, sweeps.error_by_degree)
error_by_epoch = _either(errors.error_by_epoch, sweeps.error_by_epoch)
fitted_curve = _either(fits.fitted_curve, pictures.fitted_curve)
loss_surface = _either(surface.loss_surface, pictures.loss_surface)
rate_sweep = _either(curves.rate_sweep, sweeps.rate_sweep)
