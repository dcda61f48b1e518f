"""One file for each family of models. A family is a loss, and all that follows from the loss."""

from __future__ import annotations

import functools
import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from steepest.families.base import Family


@functools.cache
def _in_its_module(name: str) -> Family:
    family: Family = importlib.import_module(f"steepest.families.{name}").FAMILY
    return family


def family_named(
    name: str,
    loss: str = "log",
    n_classes: int = 0,
    shape: float | None = None,
    link: str | None = None,
) -> Family:
    family = _in_its_module(name).variant(loss, n_classes)
    family = family if shape is None else family.with_shape(shape)
    if link is None:
        return family
    if own := family.with_link(link):
        return own
    from steepest.families.relinked import with_link

    return with_link(family, link)
