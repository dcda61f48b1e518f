"""Tells the user what training chose: the rows and terms left out, and the options tuned."""

from __future__ import annotations

from collections.abc import Iterator

from steepest.errors import counted, listing
from steepest.formula.encoder import Encoder
from steepest.notes import Note
from steepest.table.dataset import Dataset
from steepest.table.trained import Trained


def choice_notes(dataset: Dataset, offered: Encoder, trained: Trained) -> Iterator[Note]:
    """Yield a note for each choice. `offered` has every term that training could have used."""
    if absorbed := trained.absorbed:
        for rows, why in (
            (absorbed.levels.singletons, "singletons, alone in their level"),
            (absorbed.levels.constant, "in levels whose target does not vary"),
            (absorbed.levels.separated, "separated by two effects together"),
        ):
            if rows:
                yield Note(
                    f"Dropped {counted(rows, 'row')} that the fixed effects fit perfectly: {why}."
                )
    if trained.aliased:
        by = "the fixed effects or earlier terms" if trained.absorbed else "earlier terms"
        by = "the strata or earlier terms" if dataset.loaded.roles.outcome.strata else by
        yield Note(
            f"Left out {listing(trained.aliased)}, which {by} determine (the columns are linearly "
            "dependent).",
            "The other coefficients take in that effect.",
            columns=tuple(trained.aliased),
            topic="dependence",
        )
    if dataset.options.auto:
        used = {term.name for term in trained.encoder.terms}
        idle = tuple(term.name for term in offered.terms if term.name not in used)
        if not used:
            yield Note(
                "--auto found no column that predicts the target better than chance would.",
                topic="worse than baseline",
            )
        elif idle:
            yield Note(f"--auto found no effect of {listing(idle, 12)}.")
    if dataset.options.select:
        kept = trained.encoder.groups
        yield Note(
            f"Selection kept {len(kept):,} of {counted(len(offered.groups), 'column')}: "
            f"{listing(kept, 20)}. Cross-validation allows for that choice."
        )
    yield from trained.notes()
    for curve in trained.fit.curves:
        yield Note(f"Cross-validation chose {curve.option} {curve.best:.4g}.")
    # Where we chose to search, the user has no list of alphas to extend.
    is_ours = dataset.decisions.is_ridge
    yield from (note for note in trained.fit.warnings if not (is_ours and note.topic == "search"))
