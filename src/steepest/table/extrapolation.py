"""The variance that a score gains where a row is far along a penalised curve, or past its end."""

from __future__ import annotations

import numpy as np

from steepest.data.block import Array, Block
from steepest.formula.terms.pieces import as_entries
from steepest.formula.terms.smooth import Smooth
from steepest.table.stored.schema import Saved


def straying_variances(saved: Saved, parsed: Block) -> Array:
    """Return each row's variance from the bends that curves may have where no row showed them.

    The covariance of the coefficients knows nothing of those.
    """
    encoder, variances = saved.encoder, np.zeros(len(parsed))
    for factors, columns in zip(encoder.products, encoder.groups.values()):
        sides = [(encoder.terms[k], encoder.places[k]) for k, _ in factors]
        for side, (term, place) in enumerate(sides):
            if not isinstance(term, Smooth):
                continue
            values = term.cells(parsed, place)
            if not len(rows := np.flatnonzero(term.is_continued_at(values))):
                continue
            heights = saved.predictor.weights[0, columns].reshape(-1, sides[0][0].widths[0])
            if len(sides) > 1:  # a surface has a curve for each value of its other column
                other, other_place = sides[1 - side]
                entries = as_entries(other.encode(other.cells(parsed, other_place)[rows])[0])
                curves = (heights.T if side else heights)[entries.codes]
                heights = np.einsum("rs,rsk->rk", entries.values, curves)
            variances[rows] += term.straying(heights.T, values[rows])
    return variances


def slope_variances(saved: Saved, parsed: Block, mean_variance: float) -> Array:
    """Return what the errors of the curves' slopes add to the mean variance of the score.

    This stands in for a covariance that was too large to store. It takes the columns as unrelated.
    """
    encoder, penalised = saved.encoder, saved.training.penalised_terms
    plain = sum(len(columns) for title, columns in encoder.groups.items() if title not in penalised)
    freedom = 1 + plain + sum(float(term["df"]) for term in penalised.values())
    leverages = np.zeros(len(parsed))
    for term, place in zip(encoder.terms, encoder.places):
        if isinstance(term, Smooth) and not term.is_axis:
            leverages += term.excess_leverage(term.cells(parsed, place))
    return leverages * mean_variance / freedom
