"""What a saved model knows of its groups: their variances, and each one's own effects."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from steepest.data.block import Array, Block
from steepest.table.stored.schema import Saved


def random_effects_of(saved: Saved) -> dict[str, dict[str, Any]]:
    """Return, by grouping, the number of groups and the effects' sds and correlations.

    A correlation is given only if it was estimated, and is None beside an sd of zero.
    """
    summaries: dict[str, dict[str, Any]] = {}
    for term, stored in zip(saved.encoder.random_terms, saved.random_effects):
        empty = {"groups": len(term.levels), "sd": {}, "correlation": {}}
        summary, covariance = (
            summaries.setdefault(term.grouping, empty),
            np.array(stored.covariance),
        )
        sds = np.sqrt(covariance.diagonal())
        for a, name in enumerate(term.effects):
            summary["sd"][name] = float(sds[a])
            if len(sds) > 1:
                summary["correlation"][name] = {
                    other: _correlation(covariance[a, b], sds[a] * sds[b])
                    for b, other in enumerate(term.effects)
                    if b != a
                }
    return summaries


def _correlation(covariance: float, scale: float) -> float | None:
    return float(np.clip(covariance / scale, -1, 1)) if scale else None


class GroupEffects(NamedTuple):
    """One effect, such as the slope of `t`, in each group. It is added to the coefficient."""

    grouping: str
    term: str
    group: list[str]
    estimate: Array
    std_error: Array
    low: Array
    high: Array


def group_effects(saved: Saved, level: float) -> Iterator[GroupEffects]:
    """Yield the effects with lme4's conditional errors, which take the coefficients as known."""
    weights, reach = saved.predictor.weights[0], special.ndtri((1 + level) / 2)
    for term, stored in zip(saved.encoder.random_terms, saved.random_effects):
        for k, (name, columns) in enumerate(zip(term.effects, term.columns)):
            values, errors = weights[columns], np.full(len(columns), np.nan)
            if stored.conditional:
                errors = np.sqrt(np.maximum(stored.blocks[k, k], 0))
            ends = values - reach * errors, values + reach * errors
            yield GroupEffects(term.grouping, name, term.levels, values, errors, *ends)


def conditional_variances(saved: Saved, gradients: Array) -> Array:
    """Return what the groups' own uncertainty adds to estimates that have these gradients."""
    variances = np.zeros(len(gradients))
    for term, stored in zip(saved.encoder.random_terms, saved.random_effects):
        own = gradients[:, term.columns]
        variances += np.einsum("kag,abg,kbg->k", own, stored.blocks, own)
    return variances


class GroupVariances(NamedTuple):
    """What the groups add to the variance of each row's score."""

    total: Array
    wobble: Array  # Σ part² / its degrees of freedom, over the parts that few groups may settle


def group_variances(saved: Saved, parsed: Block) -> GroupVariances:
    """A new group adds the whole variance between groups, and a known one only its uncertainty."""
    encoder, total, wobble = saved.encoder, np.zeros(len(parsed)), np.zeros(len(parsed))
    for term, stored in zip(encoder.random_terms, saved.random_effects):
        groups, values = term.groups_of(parsed), term.values_of(parsed)
        between = (values @ np.array(stored.covariance) * values).sum(axis=1) * (groups < 0)
        total, wobble = total + between, wobble + between**2 / max(1, len(term.levels) - 1)
        # An average variance of the score has the known groups' part in it already.
        if saved.uncertainty and saved.uncertainty.is_exact:
            own = np.einsum("ra,abr,rb->r", values, stored.blocks[:, :, groups], values)
            total += own * (groups >= 0)
    for title, factors in zip(encoder.members, encoder.products):
        if variance := saved.level_variances.get(title):
            shrunk, place = encoder.terms[factors[0][0]], encoder.places[factors[0][0]]
            between = variance * shrunk.is_unseen(shrunk.cells(parsed, place))
            total, wobble = total + between, wobble + between**2 / max(1, len(shrunk.labels) - 1)
    return GroupVariances(total, wobble)
