"""A page of reviews, with each one's own path beside the right one on the loss surface."""

from __future__ import annotations

import html
import os
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from steepest.files import replacing
from steepest.learning.checking.findings import Paths, Review
from steepest.learning.checking.problems import Array, sigmoid
from steepest.output.pictures.common import COLOURS, axes
from steepest.output.report.pictures import Picture, picture

_STYLE = (
    "body{font:16px/1.5 system-ui,sans-serif;color:#1c2430;max-width:50rem;margin:2rem "
    "auto;padding:0 "
    "1rem;overflow-wrap:anywhere}img{max-width:100%;width:40rem}figure{margin:0}figcaption{color:#566070}"
)


def write_report(reviews: Sequence[Review], path: str | os.PathLike[str]) -> None:
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8"><title>steepest check</title>',
        f'<meta name="viewport" content="width=device-width"><style>{_STYLE}</style>',
    ]
    for review in reviews:
        parts.append(f"<h2>{html.escape(review.headline)}</h2>")
        texts = [
            review.file or "",
            *(finding.message for finding in review.findings),
            *review.remarks,
        ]
        parts += [f"<p>{html.escape(text)}</p>" for text in texts]
        if review._paths and np.isfinite(review._paths.yours).all():
            png, caption, *_ = _drawn(review._paths)
            parts.append(
                f'<figure><img alt="{caption}" src="data:image/png;base64,{png}">'
                f"<figcaption>{caption}</figcaption></figure>"
            )
        for title, entries in review._lists.items():
            items = "".join(f"<li>{html.escape(entry)}" for entry in entries)
            parts.append(f"<p>{title}</p><ul>{items}</ul>")
    with replacing(path) as stream:
        stream.write("\n".join(parts).encode(errors="backslashreplace"))


def _losses(paths: Paths, weights: Array) -> Array:
    X, rule = paths.problem.X, paths.rule
    z = weights[..., :-1] @ X.T + weights[..., -1:]
    y = np.where(paths.problem.y == -1, 0, paths.problem.y)
    row_losses = {
        "linear": (z - (2 * y - 1 if rule.signed else y)) ** 2 / 2,
        "sigmoid": np.logaddexp(0, z) - y * z,
        "step": np.maximum(0, (1 - 2 * y) * z),
    }.get(rule.output, (sigmoid(z) - y) ** 2 / 2)
    return np.asarray(row_losses.mean(axis=-1))


def _drawn(paths: Paths) -> Picture:
    """Draw both paths on a slice of the loss surface.

    The slice is the plane of the right path's whole move, and of the widest departure from that
    line.
    """
    start = paths.right[0]
    both = np.vstack([paths.right, paths.yours])
    is_apart = ~np.isclose(paths.yours, paths.right, rtol=1e-4, atol=1e-6).all(axis=1)
    aside = (paths.yours - paths.right)[is_apart] if is_apart.any() else both - start
    along = np.linalg.svd(paths.right - start)[2][0]
    along *= np.sign(along @ (paths.right[-1] - start)) or 1
    aside = aside - np.outer(aside @ along, along)
    plane = np.array(
        [
            along,
            np.linalg.svd(aside if np.abs(aside).max() > 1e-9 else both - start)[2][
                int(np.abs(aside).max() <= 1e-9)
            ],
        ]
    )
    right, yours = ((path - start) @ plane.T for path in (paths.right, paths.yours))
    low = np.vstack([right, yours]).min(axis=0)
    high = np.vstack([right, yours]).max(axis=0)
    margin = 0.25 * np.maximum(high - low, 0.05 * (high - low).max())
    grid = np.stack(np.meshgrid(*np.linspace(low - margin, high + margin, 60).T), axis=-1)
    ax = axes(
        Figure((6.4, 4.4), layout="constrained").subplots(),
        "along the right path",
        "across it",
        "Four epochs on the loss surface",
    )
    filled = ax.contourf(
        grid[..., 0],
        grid[..., 1],
        _losses(paths, start + grid @ plane),
        14,
        cmap="Greys",
        alpha=0.35,
    )
    ax.figure.colorbar(filled, ax=ax, label="loss")
    ax.plot(*right.T, "o-", color=COLOURS[0], linewidth=3, markersize=9, label="the reference")
    ax.plot(*yours.T, "s--", color=COLOURS[1], markersize=5, label="your code")
    ax.annotate("start", right[0], xytext=(0, 10), textcoords="offset points", ha="center")
    caption = "The two paths agree at every epoch."
    if is_apart.any():
        k = int(is_apart.argmax())
        ax.plot(
            *yours[k],
            "o",
            markersize=20,
            markerfacecolor="none",
            color="black",
            label=f"they part in epoch {k}",
        )
        caption = (
            f"The paths part in epoch {k}. The picture is a slice through the space of all the "
            "weights."
        )
    ax.legend(fontsize="small", labelspacing=1.2)
    return picture(ax, caption)
