"""What a fit found, and how it ended."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from steepest.data.block import Array
from steepest.data.features import Monomials
from steepest.data.moments import Moments
from steepest.errors import ConvergenceWarning, listing
from steepest.families.targets import Targets
from steepest.fitting.prediction import Predictor
from steepest.fitting.recipe import Recipe
from steepest.fitting.solvers.history import History, Trace
from steepest.fitting.solvers.state import Reusable, State, WarmStart
from steepest.notes import Note

_MOST_SAID = 3  # notes on single classes
_WORST_FIRST = ("not_separable", "separated", "max_iter", "early_stopped", "converged")


@dataclass(frozen=True)
class Outcome:
    """The verdict on a fit.

    Attributes
    ----------
    status
        "converged", "max_iter", "early_stopped", "separated" or "not_separable".
    gap
        The estimated relative distance of the objective from its minimum. NaN where there is
        no minimum, or where `tol=None` asked for none to be measured.
    passes
        How many times all the rows were read.
    message
        The verdict in words.
    solver
        The solver that ran.
    """

    status: str
    gap: float
    passes: int
    message: str
    solver: str


@dataclass(frozen=True)
class Curve:
    """Cross-validated loss against one option."""

    option: str
    values: Array
    loss: Array
    error: Array  # the standard error of `loss` over the folds
    best: float


@dataclass(frozen=True)
class Fit:
    recipe: Recipe  # with any searched option settled
    weights: Array  # in the user's units: a row for each score, ending in its intercept
    outcome: Outcome
    trace: Trace
    n_iter: int
    features: Monomials  # the terms that `weights` and `trace` refer to
    verdict: Note  # the outcome's message, which a front can word its own way
    warnings: tuple[Note, ...] = ()
    curves: tuple[Curve, ...] = ()
    targets: Targets | None = None  # of the rows, if they were all fitted at once
    # For each binary problem, where gradient descent would go on from, in the user's units.
    ends: tuple[tuple[State, History], ...] = field(default=(), repr=False)
    moments: Moments | None = None  # of the rows, if the solver took them
    reusable: Reusable | None = field(default=None, repr=False)
    thresholds: tuple[float, ...] = ()  # between ordered classes

    def with_verdict(self, status: str, gap: float, verdict: Note) -> Fit:
        outcome = replace(self.outcome, status=status, gap=gap, message=verdict.worded())
        warnings = (
            *(note for note in self.warnings if note != self.verdict),
            *([verdict] if verdict.severity else []),
        )
        return replace(self, outcome=outcome, verdict=verdict, warnings=warnings)

    def unfinished(self, why: str) -> Fit:
        """Mark the fit as not converged, because the loop around its own run did not converge."""
        return self.with_verdict(
            "max_iter", np.nan, Note(f"Not converged: {why}.", severity=ConvergenceWarning)
        )

    @property
    def warm_start(self) -> WarmStart | None:
        """Return the start for the next fit along a path of alphas, if this one converged."""
        return (
            WarmStart(self.weights, self.reusable) if self.outcome.status == "converged" else None
        )

    @property
    def predictor(self) -> Predictor:
        recipe, features = self.recipe, self.features
        about = features.origin, features.sources, recipe.shape, recipe.link, recipe.threshold
        return Predictor(
            recipe.kind, recipe.loss, int(recipe.degree), self.weights, *about, self.thresholds
        )

    @cached_property
    def plain_weights(self) -> Array:
        """Return the weights for powers of the columns themselves, as they are reported."""
        return self.features.multiplied_out(self.weights)

    @property
    def plain_trace(self) -> Trace:
        if not self.features.origin:
            return self.trace
        path = np.concatenate([self.trace.weights, self.trace.intercept[..., None]], axis=-1)
        path = self.features.multiplied_out(path)
        return replace(self.trace, weights=path[..., :-1], intercept=path[..., -1])


def combined(fits: list[Fit], classes: list[str]) -> Fit:
    """Combine the fits of each class against the rest into one model."""
    outcomes = [fit.outcome for fit in fits]
    status = min((class_outcome.status for class_outcome in outcomes), key=_WORST_FIRST.index)
    verdict = Note(f"Converged, for each of {len(fits)} classes against the rest.")
    if status != "converged":
        verdict = _joined([(name, fit.verdict) for name, fit in zip(classes, fits)], len(fits))
    gap = np.max([class_outcome.gap for class_outcome in outcomes])
    passes = sum(class_outcome.passes for class_outcome in outcomes)
    outcome = Outcome(status, float(gap), passes, verdict.worded(), outcomes[0].solver)
    said = [(name, note) for name, fit in zip(classes, fits) for note in fit.warnings]
    warnings = tuple(
        _joined(
            [named_note for named_note in said if named_note[1].severity is severity], len(fits)
        )
        for severity in dict.fromkeys(note.severity for _, note in said)
    )
    return Fit(
        fits[0].recipe,
        np.vstack([fit.weights for fit in fits]),
        outcome,
        _side_by_side([fit.trace for fit in fits]),
        max(fit.n_iter for fit in fits),
        fits[0].features,
        verdict,
        warnings,
        ends=tuple(end for fit in fits for end in fit.ends),
    )


def _joined(said: list[tuple[str, Note]], n_classes: int) -> Note:
    """Join the classes' notes into one. What several classes share is said only once."""
    by_note: dict[Note, list[str]] = {}
    for name, note in said:
        by_note.setdefault(note, []).append(name)
    notes = [
        note
        if len(names) == n_classes
        else replace(note, cause=f"{listing(names)} against the rest: {note.cause}")
        for note, names in by_note.items()
    ]
    notes.sort(key=lambda note: note.severity is None)  # so that a cut keeps what went wrong
    if len(notes) > _MOST_SAID + 1:
        rest = len(notes) - _MOST_SAID
        notes[_MOST_SAID:] = [Note(f"{rest:,} more such notes on other classes are left out.")]
    return Note.joined(notes)


def _side_by_side(traces: list[Trace]) -> Trace:
    """Combine the classes' traces into one.

    Their losses and mistakes are added. A class that finished early stays where it ended.
    """
    longest = max(traces, key=lambda trace: len(trace.loss))

    def added(name: str) -> Array | None:
        if getattr(longest, name) is None:
            return None
        parts = [getattr(trace, name) for trace in traces]
        length = len(getattr(longest, name))
        return np.sum([np.pad(part, (0, length - len(part)), "edge") for part in parts], axis=0)

    def stacked(name: str) -> Array:
        rows = [np.searchsorted(trace.epochs, longest.epochs, "right") - 1 for trace in traces]
        return np.stack([getattr(trace, name)[at] for trace, at in zip(traces, rows)], axis=1)

    loss = added("loss")
    assert loss is not None
    return Trace(
        loss,
        added("validation_loss"),
        stacked("weights"),
        stacked("intercept"),
        longest.epochs,
        longest.rate,
        added("mistakes"),
    )
