"""Refuses random effects that the rows cannot settle, and says what became of the others."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from steepest.data.design import Design
from steepest.errors import InputError, counted
from steepest.fitting.mixed.model import Mixed
from steepest.formula.additive import AdditiveEncoder
from steepest.formula.encoder import Encoder
from steepest.formula.terms import CALLED
from steepest.inference.inference import Inference
from steepest.inference.marginal import MixedInference
from steepest.notes import Note
from steepest.table.dataset import Dataset
from steepest.table.error_options import error_options
from steepest.table.trained import Trained


@dataclass(frozen=True)
class MixedTrained(Trained):
    def inference(self, dataset: Dataset) -> Inference:
        assert isinstance(self.reml, Mixed)
        options = error_options(dataset, self.encoder, None)
        return MixedInference(self.design, self.fit, dataset.classes, options, self.reml)

    def notes(self) -> Iterator[Note]:
        """Say where a variance is zero. That is an estimate like any other, and no failure."""
        assert isinstance(self.reml, Mixed)
        for term, shared in zip(self.encoder.random_terms, self.reml.random):
            rank = int((self.reml.variances[shared.components] > 0).sum())
            written = term.titles[0] if len(term.titles) == 1 else f"the effects of {term.grouping}"
            if not rank:
                yield Note(
                    f"The groups differ no more than chance would make them, so the best variance "
                    f"of {written} is zero. The fit is the same as without it.",
                    topic="zero variance",
                )
            elif rank < len(term.effects):
                yield Note(
                    f"The {len(term.effects)} effects of {term.grouping} vary in only "
                    f"{counted(rank, 'direction')}, as with a correlation of 1 or a variance of "
                    "zero. That is the best estimate, which lme4 calls a singular fit.",
                    "Fewer random slopes, or || for |, may do as well.",
                    topic="zero variance",
                )


def require_groups(dataset: Dataset, encoder: Encoder) -> None:
    """Refuse a grouping with one group, which would otherwise be left out as a constant."""
    formula, names = dataset.loaded.roles.formula, {term.name for term in encoder.terms}
    for feature in dataset.loaded.roles.features if formula and formula.random else ():
        call = feature.call
        if call and CALLED[call.function].is_grouping and feature.name not in names:
            raise InputError(
                f"In {call.written}, {feature.name!r} has only one group in these rows, so there "
                "is no variance between groups. Leave that term out."
            )


def require_estimable(
    encoder: AdditiveEncoder, design: Design, dataset: Dataset, count: float
) -> None:
    """Refuse a model that has no likelihood here, or whose variances the rows cannot part."""
    family = dataset.recipe.family_for(design.n_classes)
    if family.n_scores > 1 or design.n_classes > 2 or dataset.recipe.kind == "huber":
        what = "more than two classes" if design.n_classes > 2 else family.title
        raise InputError(
            f"Random effects are not offered for {what}. Write re(g), which shrinks each level."
        )
    if bounded := [block.title for block in encoder.blocks if block.bounds is not None]:
        raise InputError(
            f"The likelihood of a mixed model cannot allow for the bounds of {bounded[0]}. Leave "
            "out its shape, or write re(g) for the groups."
        )
    if dataset.weight_kind == "sampling":
        raise InputError(
            "A mixed model needs a survey's weight for each group as well as for each row, and "
            "takes only the second. Leave out the random terms, and pass --cluster for the groups."
        )
    # Counts have a variance of their own, so an effect for each row can be told from it.
    has_own_scale = family.can_be_overdispersed(design)
    sizes: dict[str, int] = {}
    for term in encoder.random_terms:
        groups = len(term.levels)
        sizes[term.grouping] = size = sizes.get(term.grouping, 0) + term.columns.size
        if groups >= count and not has_own_scale:
            raise InputError(
                f"Each of the {groups:,} groups of {term.grouping} has one row, so its effect "
                "cannot be told from that row's own noise. Group by a column that rows share, or "
                "leave that term out."
            )
        if size > count or (size == count and not has_own_scale):
            raise InputError(
                f"The {groups:,} groups of {term.grouping} have {size:,} random effects and only "
                f"{count:,.0f} rows, so those cannot be told from the rows' own noise. Use fewer "
                "random slopes."
            )
