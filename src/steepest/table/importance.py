"""How far each column, and each set of crossed columns, moves the score from row to row.

A product's coefficients depend on the baselines and origins of its factors. So each factor is
split into its mean and the rest, and the parts with some factors at their means go to the others.
What each column then gets is the same however the model is written.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from steepest.data.block import Array, Block
from steepest.data.design import Design
from steepest.formula.interactions import FormulaEncoder
from steepest.inference.inference import Inference
from steepest.table.scenarios import Scenarios
from steepest.table.scorer import parts_of

Names = tuple[str, ...]  # of some of the table's columns
_MOST_CELLS = 20_000_000  # rows times coefficients, from which crossed columns are measured
_MOST_CROSSED = 5


def importance(scenarios: Scenarios, inference: Inference, sample: Block) -> dict[str, float]:
    """Return the standard deviation of each one's whole part of the score, largest first."""
    encoder, fit = scenarios.scorer.encoder, inference.fit
    weights = np.where(inference.is_infinite, 0.0, fit.weights)[:, :-1]
    members = encoder.members
    owners: list[Names] = [() for _ in encoder.names]
    for title, columns in encoder.groups.items():
        names = [name for term in members.get(title, ()) for name in scenarios.columns_of(term)]
        owner = tuple(dict.fromkeys(names)) or (title,)
        for j in columns.tolist():
            owners[j] = owner

    titles: dict[frozenset[str], str] = {}
    groups: dict[frozenset[str], list[int]] = {}
    by_owners: dict[tuple[Names, ...], list[int]] = {}
    for k, factors in enumerate(fit.features.factors()):
        by_owners.setdefault(tuple(map(owners.__getitem__, factors)), []).append(k)
    for multiplied, places in by_owners.items():
        names = list(dict.fromkeys(itertools.chain(*multiplied)))
        titles.setdefault(frozenset(names), ":".join(names))
        groups.setdefault(frozenset(names), []).extend(places)
    by_group = _variances(inference.measured, weights, list(map(np.array, groups.values())))
    variances = dict(zip(groups, by_group))

    if any(len(names) > 1 for names in groups):
        sample = sample[:: 1 + len(sample) * weights.shape[1] // _MOST_CELLS]
        shares = sample.weights / sample.weights.sum()
        parts = _crossed_parts(scenarios, sample, shares, weights, owners, groups)
        for key, part in parts.items():
            titles.setdefault(key, ":".join(sorted(key)))
            variances[key] = (shares @ (part - shares @ part) ** 2).sum()
    deviations = {
        titles[names]: math.sqrt(max(v, 0) / len(weights)) for names, v in variances.items()
    }
    return dict(sorted(deviations.items(), key=lambda pair: -pair[1]))


def _crossed_parts(
    scenarios: Scenarios,
    sample: Block,
    shares: Array,
    weights: Array,
    owners: list[Names],
    groups: dict[frozenset[str], list[int]],
) -> dict[frozenset[str], Array]:
    """Return each row's part of the score, for each set of columns that a product touches."""
    parts: dict[frozenset[str], Array] = {}
    is_split = np.zeros(weights.shape[1], bool)
    for k, factors in _products(scenarios, sample, owners):
        by_owner: dict[Names, Array] = {}
        for owner, values in factors:
            by_owner[owner] = by_owner.get(owner, 1.0) * values
        if not 1 < len(by_owner) <= _MOST_CROSSED:
            continue
        is_split[k] = True
        means = {owner: shares @ values for owner, values in by_owner.items()}
        for count in range(1, len(by_owner) + 1):
            for varying in itertools.combinations(by_owner, count):
                part = math.prod(
                    by_owner[owner] - mean if owner in varying else mean
                    for owner, mean in means.items()
                )
                names = frozenset(itertools.chain(*varying))
                parts[names] = parts.get(names, 0.0) + np.outer(part, weights[:, k])

    scorer = scenarios.scorer
    X = scorer.encoder.encode(sample)
    X = scorer.predictor.features(X.shape[1]).expand(X)
    for names in parts:
        whole = np.array([k for k in groups.get(names, ()) if not is_split[k]], np.intp)
        parts[names] += np.hstack([parts_of(X, of_score, [whole]) for of_score in weights])
    return parts


def _products(
    scenarios: Scenarios, sample: Block, owners: list[Names]
) -> Iterator[tuple[int, Sequence[tuple[Names, Array]]]]:
    """Yield the place of each coefficient of a product, with its factors' owners and values."""
    encoder, predictor = scenarios.scorer.encoder, scenarios.scorer.predictor
    if predictor.degree > 1:
        X = encoder.encode(sample).dense() - np.array(predictor.origin or 0.0)
        for k, columns in enumerate(predictor.features(X.shape[1]).factors()):
            yield k, [(owners[j], X[:, j]) for j in columns]
        return
    if not isinstance(encoder, FormulaEncoder):
        return
    # A penalised pair is already what is left when each of its columns has taken its own part.
    crossed = [
        len(terms) > 1 and title not in encoder.effects for title, terms in encoder.members.items()
    ]
    by_product = zip(encoder.products, encoder.places_by_product()) if any(crossed) else ()
    for factors, places in itertools.compress(by_product, crossed):
        names = [tuple(scenarios.columns_of(encoder.terms[k])) for k, _ in factors]
        values = [encoder.columns_of(factor, sample) for factor in factors]
        for columns, k in np.ndenumerate(places):
            if k >= 0:
                yield k, [(name, own[:, j]) for name, own, j in zip(names, values, columns)]


def _variances(design: Design, weights: Array, groups: list[Array]) -> Array:
    if moments := design.moments:
        parts = (
            (weights[:, columns], moments.scatter[np.ix_(columns, columns)]) for columns in groups
        )
        return (
            np.array(
                [np.vdot(coefficients @ scatter, coefficients) for coefficients, scatter in parts]
            )
            / moments.weight
        )
    several = [k for k, columns in enumerate(groups) if len(columns) > 1]
    variances = np.zeros(len(groups))
    if len(several) < len(groups):
        by_column = (weights**2).sum(axis=0) * design.spread()[1]
        variances = np.array([by_column[columns[0]] for columns in groups])
    if several:
        work = partial(_summed_parts, weights, [groups[k] for k in several])
        sums, squares = design.total(work) / design.targets.weight
        variances[several] = (squares - sums**2).sum(axis=0)
    return variances


def _summed_parts(weights: Array, groups: list[Array], block: Block) -> Array:
    parts = [parts_of(block.X, coefficients, groups) for coefficients in weights]
    return np.array([[block.weights @ part**power for part in parts] for power in (1, 2)])
