"""Names the columns to blame when the optimum is not unique, or is not finite."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from steepest.data.block import Array
from steepest.data.design import Design
from steepest.errors import CollinearityWarning, SeparationWarning, listing
from steepest.fitting.objective import Objective
from steepest.fitting.objective.duplicates import proportional_columns
from steepest.fitting.objective.separation import effect_of, separating_columns
from steepest.fitting.solvers.history import Run
from steepest.notes import Note, Option

_MOST_GROUPS = 5  # named in one message


def dependence(objective: Objective) -> list[Note]:
    geometry = objective.geometry
    groups = _linked(geometry.dependencies != 0)
    return _dependence(objective.design, groups, np.flatnonzero(geometry.scale == 0))


def dependence_when_wide(objective: Objective) -> list[Note]:
    """Find the dependence that needs no square matrix to see.

    That is constant columns, proportional columns, and too few rows.
    """
    design = objective.design
    is_constant = design.mean_squares(centred=objective.fit_intercept) == 0
    n_weights = np.count_nonzero(~is_constant) + int(objective.fit_intercept)
    if n_weights > design.targets.rows:
        cause = f"there are more columns than the {design.targets.rows:,} rows can settle"
        return _dependence(design, [], np.flatnonzero(is_constant), [cause])
    return _dependence(design, proportional_columns(objective, 1e-10), np.flatnonzero(is_constant))


def _dependence(
    design: Design, groups: list[Array], constant: Array, causes: Sequence[str] = ()
) -> list[Note]:
    names = [[design.names[j] for j in group] for group in [*groups[:_MOST_GROUPS], constant]]
    causes = [*causes, *(f"{listing(group)} are linearly dependent" for group in names[:-1])]
    sentences, cure = [], ""
    if causes:
        sentences.append(
            f"The coefficients are not unique: {'; '.join(causes)}. Of all those that fit equally "
            "well, these are the smallest."
        )
        cure = "Drop a column from each dependent group, or set {} above 0."
    if len(constant):
        are = "is constant, so its" if len(constant) == 1 else "are constant, so each"
        sentences.append(f"{listing(names[-1])} {are} coefficient is 0.")
    if not sentences:
        return []
    columns = tuple(name for group in names for name in group)
    return [
        Note(
            " ".join(sentences),
            cure,
            (Option("alpha"),),
            CollinearityWarning,
            columns,
            "dependence" if causes else "constant",
        )
    ]


def _linked(involved: Array) -> list[Array]:
    """Return the groups of columns that are linked by taking part in the same dependency."""
    members = np.flatnonzero(involved.any(axis=1))
    if not len(members):
        return []
    from scipy.sparse import csgraph

    links = involved[members].astype(np.float32)
    count, labels = csgraph.connected_components(links @ links.T > 0, directed=False)
    return [members[labels == group] for group in range(count)]


def shortest(objective: Objective, weights: Array) -> Array:
    """Return the minimum-norm weights with the same scores."""
    if objective.geometry.is_full_rank:
        return weights
    short = objective.geometry.shortest(weights[:, :-1], objective.units)
    intercept = weights[:, -1] + (weights[:, :-1] - short) @ objective.geometry.centre
    return np.column_stack([short, intercept])


def separation(run: Run, is_conclusive: bool) -> Note | None:
    """Describe any separation. Unless the run `is_conclusive`, single columns are tried too."""
    objective, state, is_found = run.objective, run.state, run.status == "separated"
    if is_conclusive and not is_found:
        return None
    alone, is_strict = separating_columns(objective)
    if not (is_found or len(alone)):
        return None
    complete = state.mistakes == 0
    direction = state.weights if state.escape is None or complete else state.escape
    slopes = objective.to_user(direction)[:, :-1]
    effects = np.abs(slopes).max(axis=0) * np.sqrt(objective.design.spread()[1])
    involved = alone
    # A column that separates only some rows does not explain a complete separation.
    if not len(alone) or (complete and not is_strict):
        involved = np.flatnonzero(effects >= (0.05 if complete else 1e-3) * effects.max())
    names = [
        objective.design.names[j] for j in involved[np.argsort(-effects[involved], kind="stable")]
    ]
    is_proved = objective.family.is_convex or direction is state.weights
    is_proved = is_proved or effect_of(objective, direction).separates
    return Note(
        objective.family.describe_separation(
            listing(list(dict.fromkeys(names))), complete, is_proved
        ),
        *objective.separation_cure,
        SeparationWarning,
        tuple(names),
        "separation",
    )


def aliased_columns(objective: Objective) -> list[int]:
    """Return the columns that earlier ones determine, for which R gives no coefficient."""
    geometry = objective.geometry
    aliased = np.flatnonzero(geometry.scale == 0).tolist()
    left = geometry.dependencies.copy()
    while left.shape[1]:
        last = int(np.flatnonzero(np.abs(left).max(axis=1) > 1e-7)[-1])
        pivot = int(np.abs(left[last]).argmax())
        left = np.delete(
            left - np.outer(left[:, pivot], left[last] / left[last, pivot]), pivot, axis=1
        )
        aliased.append(last)
    return sorted(aliased)


def independent_columns(scatter: Array, sizes: Array) -> Array:
    """Return the columns that earlier ones do not determine.

    A column must also keep some of its original sum of squares, which is given in `sizes`.
    """
    left, kept = scatter.copy(), []
    for j in range(len(left)):
        if left[j, j] > max(1e-13 * sizes[j], 1e-11 * scatter[j, j]):
            kept.append(j)
            left[j + 1 :, j + 1 :] -= np.outer(left[j, j + 1 :], left[j, j + 1 :] / left[j, j])
    return np.array(kept, np.intp)
