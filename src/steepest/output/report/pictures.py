"""How a figure becomes part of the page."""

from __future__ import annotations

import base64
import io
import warnings
from typing import Any, NamedTuple, cast

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from steepest.output.pictures.common import COLOURS


class Picture(NamedTuple):
    png: str  # in base 64
    caption: str


def blank() -> Axes:
    ax = Figure((4.8, 3.6), layout="constrained").subplots()
    ax.locator_params(axis="x", nbins=4)  # so that long numbers do not run into each other
    return ax


def picture(ax: Axes, caption: str) -> Picture:
    data = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the page's own text has it
        cast(Figure, ax.figure).savefig(data, format="png", dpi=150, metadata={"Software": None})
    return Picture(base64.b64encode(data.getvalue()).decode(), caption)


def dots(count: int) -> dict[str, Any]:
    return {"s": 16 if count < 500 else 6, "color": COLOURS[0], "alpha": 0.5, "linewidths": 0}
