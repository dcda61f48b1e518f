"""How a figure becomes part of the page."""

from __future__ import annotations

import base64
import io
from typing import Any, NamedTuple, cast

from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from steepest.output.pictures.common import COLOURS
from steepest.output.pictures.saving import write_figure


class Picture(NamedTuple):
    png: str  # in base 64
    caption: str
    title: str
    figure: Figure


def blank() -> Axes:
    ax = Figure((4.8, 3.6), layout="constrained").subplots()
    ax.locator_params(axis="x", nbins=4)  # so that long numbers do not run into each other
    return ax


def picture(ax: Axes, caption: str) -> Picture:
    data, figure = io.BytesIO(), cast(Figure, ax.figure)
    write_figure(figure, data, "png")
    return Picture(
        base64.b64encode(data.getvalue()).decode(), caption, ax.get_title("left"), figure
    )


def mark_dates(axis: Axis) -> None:
    """Label an axis of days since 1970, from which Matplotlib also counts."""
    locator = dates.AutoDateLocator(minticks=3, maxticks=8)  # with fewer, some spans fit no step
    axis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator))
    axis.set_tick_params(labelsize="small")


def dots(count: int) -> dict[str, Any]:
    return {"s": 16 if count < 500 else 6, "color": COLOURS[0], "alpha": 0.5, "linewidths": 0}
