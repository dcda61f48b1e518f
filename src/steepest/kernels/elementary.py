"""Functions that a loss can call both on NumPy arrays and, once compiled, on single numbers.

Importing this does not load Numba, so a fit that needs no compiled code starts quickly.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

import numpy as np

Array = np.ndarray
Function = TypeVar("Function", bound=Callable[..., object])

# Each function that kernels may call, with the code to compile for it. `jit` empties this list.
to_register: list[tuple[Callable[..., object], Callable[..., object]]] = []


methods_to_register: list[tuple[str, Callable[..., object]]] = []


def callable_in_kernels(example: type, *names: str) -> None:
    """Let a loss call these methods on any NamedTuple that has them, as the example does."""
    methods_to_register.extend((name, getattr(example, name)) for name in names)


def compilable(function: Function) -> Function:
    """Let a loss call this function. The same lines run on arrays and on single numbers."""
    to_register.append((function, function))
    return function


def compiled_as(scalar_form: Callable[..., object]) -> Callable[[Function], Function]:
    """Let a loss call a function that Numba cannot compile, such as one from SciPy.

    Kernels run `scalar_form` instead. It takes single numbers, and may use the `math` module.
    """

    def decorate(function: Function) -> Function:
        to_register.append((function, scalar_form))
        return function

    return decorate


@compiled_as(lambda condition, yes, no: yes if condition else no)
def where(condition: Array, yes: Array | float, no: Array | float) -> Array:
    """Return `yes` where the condition holds, and else `no`.

    Use this in place of `if`. Both `yes` and `no` are always worked out.
    """
    return np.where(condition, yes, no)


def decay(z: Array) -> Array:
    """Return exp(−|z|), which cannot overflow. Its compiled form is in `exponentials`."""
    return np.exp(-np.abs(z))


def log_one_plus(small: Array) -> Array:
    """Return log(1 + small), for 0 ≤ small ≤ 1. Its compiled form is in `exponentials`."""
    return np.log1p(small)


def exp(z: Array) -> Array:
    """Return exp(z). Its compiled form is in `exponentials`, and goes no lower than 1e-300."""
    return np.exp(z)


def log(positive: Array) -> Array:
    """Return the natural logarithm.

    Its compiled form is in `exponentials`, and has an absolute error of about 1e-16 near 1.
    """
    return np.log(positive)


def exp_excess(z: Array) -> Array:
    """Return exp(z) − 1 − z. Its compiled form is in `exponentials`."""
    return np.expm1(z) - z


@compilable
def sigmoid(z: Array) -> Array:
    small = decay(z)
    return where(z >= 0, 1.0, small) / (1 + small)
