"""Settles which rows, columns and classes take part in a fit, and notes each decision."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial

import numpy as np

from steepest.data.block import Array, Block
from steepest.data.design import Design
from steepest.data.folds import TEST, FoldPlan
from steepest.data.keys import combined
from steepest.data.lookup import Lookup
from steepest.data.source import Source
from steepest.errors import InputError, counted
from steepest.families.classifier import MAX_CLASSES
from steepest.fitting.recipe import Recipe
from steepest.fitting.validation import plans
from steepest.fitting.validation.folds import Folds
from steepest.formula.encoder import Encoder, IndexEncoder
from steepest.formula.learning import learn_encoder
from steepest.formula.terms.base import Call, Column
from steepest.inference.errors import ErrorOptions
from steepest.inference.weights import plain_kind
from steepest.notes import Note, as_flag
from steepest.reading.columns import Reader
from steepest.reading.labellings import plain_spelling
from steepest.reading.profile import Profile, profile_of
from steepest.reading.rows import MOST_SET_ASIDE
from steepest.table.choice import choose_recipe, traits_of
from steepest.table.clashes import ruled_out
from steepest.table.decisions.columns import codes_decision, left_out
from steepest.table.decisions.missing_codes import missing_codes, with_gaps
from steepest.table.decisions.record import Decisions
from steepest.table.decisions.time import time_of
from steepest.table.loading.planning import Loaded
from steepest.table.loading.sampling import sampled_rows
from steepest.table.loading.usable import UsableColumns
from steepest.table.options import FitOptions, budget_of
from steepest.table.ordering import ordered_classes
from steepest.table.positive_class import with_positive_class


class Dataset:
    """The parsed rows, with classes numbered and folds assigned. Training sets are made from it."""

    columns: list[Column]
    recipe: Recipe

    def __init__(
        self, loaded: Loaded, options: FitOptions, decisions: Decisions | None = None
    ) -> None:
        assert loaded.counts.profile
        self.loaded, self.options, self.counts = loaded, options, loaded.counts
        self.decisions = decisions or Decisions()
        self.source, self.profile = loaded.source, loaded.counts.profile
        self.target = loaded.parser.roles["target"]
        self.notes = [*self.decisions.notes, *loaded.notes]
        if not self.profile.rows:
            raise InputError("Every row has weight zero. Give at least one a weight above zero.")

        # A job that an earlier release began must be finished as it would have been.
        self.may_decide = not loaded.labellings.is_untyped
        self.missing_codes: dict[str, list[float]] = {}
        draw_rows = cache(partial(sampled_rows, loaded.source))
        self.time = time_of(loaded, draw_rows)
        self._choose_columns(draw_rows)
        self.has_gaps = self._apply_rule_for_gaps()
        self._choose_model()
        self.classes = with_positive_class(self._classes(), self.target, self.recipe, options)
        if self.classes:
            self.source = self.source.map(
                partial(_number_classes, class_lookup(self.target, self.classes))
            )

        weight, family = loaded.roles.special.get("weight"), self.recipe.family
        self.weight_kind = options.weight_kind or family.default_weight_kind or "count"
        if weight and not options.weight_kind and self.may_decide:
            self.weight_kind = plain_kind(self.source, family, weight, options.classical)
        if weight and self.weight_kind == "count":
            self.columns = [replace(column, counts_copies=True) for column in self.columns]
        self.error_options = ErrorOptions(
            options.robust,
            self.weight_kind,
            options.hac,
            loaded.roles.clusters,
            classical=options.classical,
            time=self._time_for_errors,
            is_ordered=options.cv_time is not None and not self.time,
            is_weight_kind_ours=options.weight_kind is None,
            is_selected=bool(options.select),
        )
        self.copies = 0  # rows that repeat an earlier one, and share its fold
        self.folds = self._folds()

    def _choose_columns(self, draw_rows: Callable[[], Block]) -> None:
        loaded = self.loaded
        judges_columns = self.may_decide and not loaded.table.is_sparse
        if judges_columns:
            self.missing_codes, notes = missing_codes(loaded, self.profile)
            self.notes += notes
        if self.missing_codes:
            self.source = with_gaps(loaded, self.missing_codes)
            self.profile = self._profile(self.source)
        self.usable = UsableColumns(loaded, self.profile, self.notes)
        self.columns = self.usable.columns
        if judges_columns:
            notes = list(left_out(loaded, self.columns, self.profile, draw_rows))
            names = {name for note in notes for name in note.columns}
            self.columns = [column for column in self.columns if column.reader.name not in names]
            coded = [
                column.reader.name for column in self.columns if column.reader.name in loaded.coded
            ]
            self.notes += [*notes, codes_decision(coded)] if coded else notes

    def _choose_model(self) -> None:
        for k, column in enumerate(self.columns):
            if column.reader.name in self.decisions.shrunk:
                self.columns[k] = replace(column, call=Call(f"s({column.spelt})", "s", {}))
        self.recipe, notes = choose_recipe(self.loaded, self.options, self.columns, self.source)
        self.notes += notes
        if self.decisions.is_ridge:
            self.recipe = replace(self.recipe, alpha="cv")

    @property
    def has_calls(self) -> bool:
        return self.options.auto or any(column.call for column in self.columns)

    @property
    def _time_for_errors(self) -> str | None:
        """Lags count rows, unless a time was named or the rows are plainly out of its order."""
        time = self.time
        if time and self.options.hac is not None and self.options.cv_time is None:
            return None if time.is_in_order or time.has_ties else time.name
        return time.name if time else None

    def _apply_rule_for_gaps(self) -> bool:
        """Refuse, drop or keep the rows with gaps, and return whether there were any."""
        gappy = [column for column in self.columns if self.profile.missing[column.place]]
        if gappy and self.options.rule_for_gaps == "error":
            name = gappy[0].reader.name
            raise InputError(
                f"{self.counts.first_missing.get(name, 'In some row')}, column {name!r} has no "
                "value, one of "
                f"{self.profile.missing[gappy[0].place]:,} in it. Fill them in, or pass --missing "
                "impute or drop."
            )
        if gappy and self.options.rule_for_gaps == "drop":
            places = [column.place for column in gappy]
            self.columns = [self._with_values_set_aside(column, places) for column in self.columns]
            self.source = self.source.map(partial(_complete_rows, places))
            before = self.profile.rows
            self.profile = self._profile(self.source)
            dropped = counted(before - self.profile.rows, "row")
            self.notes.append(Note(f"Dropped {dropped} with a missing value."))
            if not self.profile.rows:
                raise InputError(
                    "Every row has a missing value. Pass --missing impute, or --drop a column."
                )
        return bool(gappy)

    def _with_values_set_aside(self, column: Column, gappy: list[int]) -> Column:
        if column.place not in self.loaded.parser.curves:
            return column
        step = 1 + self.source.n_rows // MOST_SET_ASIDE
        values = self.source.total(partial(_in_incomplete_rows, gappy, column.place, step))
        return replace(column, set_aside=[*column.set_aside, *values])

    def _classes(self) -> list[str] | None:
        name, targets = self.target.name, self.counts.targets
        if not self.recipe.family.classifies:
            if self.target.holds_labels:
                raise InputError(
                    f"The target {name!r} is labels, not numbers. Use --model logistic, or another "
                    "--target."
                )
            return None
        if len(targets) > MAX_CLASSES or len(targets) > max(20, self.profile.rows / 2):
            count = f"over {MAX_CLASSES:,}" if len(targets) > MAX_CLASSES else len(targets)
            raise InputError(
                f"The target {name!r} has {count} different values, too many to be classes. "
                "Choose another --target, or --model linear if it is a quantity."
            )
        if self.source is not self.loaded.source or "weight" in self.loaded.parser.roles:
            targets = set(self.source.total(_targets))  # some rows may no longer count
        labels = self.usable.labels(self.target) if self.target.holds_labels else {}
        names = [labels[code] if labels else plain_spelling(repr(code + 0.0)) for code in targets]
        # Letter case is ignored, so that "Yes" follows "no" and is the positive class.
        classes = self.usable.in_order(self.target, names, str.casefold)
        if len(classes) < 2:
            raise InputError(
                f"The target {name!r} has only one value, {classes[0]!r}. Choose another --target."
            )
        is_ordered = self.recipe.family.is_ordered
        return ordered_classes(self.loaded, self.target, classes) if is_ordered else classes

    @property
    def _is_fitted_by_folds(self) -> bool:
        """Say whether the folds choose the training rows or any option, and do not just judge."""
        has_text = any(column.reader.holds_text for column in self.columns)
        options = self.options
        return bool(options.test_share or options.select or self.recipe.searches or has_text)

    @property
    def needs_folds(self) -> bool:
        return bool(self.options.cv) or self._is_fitted_by_folds

    def has_the_fit_of(self, other: Dataset) -> bool:
        """Say whether the two differ only in folds that the fit itself does not use."""
        own, others = (
            replace(one.decisions, folds_by="", group="", on_folds=()) for one in (self, other)
        )
        return self.loaded is other.loaded and own == others and not self._is_fitted_by_folds

    def _folds(self) -> Folds:
        options, folds_by, share = self.options, self.decisions.folds_by, self.options.test_share
        if not self.needs_folds:
            self.copies = plans.count_copies(self.source)
            return Folds(self.source, ())
        family = self.recipe.family
        plan = FoldPlan(
            options.seed,
            family.classifies or family.is_joint,
            min(options.cv, self.profile.rows),
            share,
        )
        if options.cv_group is not None:
            assigned = plans.by_group(self.source, plan, self.loaded.parser.roles["group"].name)
        elif folds_by == "group":
            keys = self.loaded.groups[self.decisions.group]
            grouped = self.source.map(partial(_grouped_by, keys))
            assigned = plans.by_group(grouped, plan, self.decisions.group)
        elif family.independent_unit:
            grouped = self.source.map(partial(_grouped_by, _stratum_of))
            assigned = plans.by_group(grouped, plan, "^".join(self.loaded.roles.outcome.strata))
        elif options.cv_time is not None or folds_by:
            name = self.time.name if self.time and folds_by != "line" else None
            assigned = plans.forward(self.source, plan, name)
        else:
            assigned = plans.shuffled(self.source, plan, self.weight_kind == "count")
        self.copies = assigned.copies
        return Folds(assigned.source, range(assigned.count), (TEST,) if share else ())

    @cached_property
    def refused_options(self) -> set[str]:
        return ruled_out(traits_of(self.loaded, self.options, self.columns))

    def profile_of(self, training: Source) -> Profile:
        is_whole = not (self.folds.numbers or self.folds.excluded)
        return self.profile if is_whole else self._profile(training)

    def _profile(self, source: Source) -> Profile:
        profile: Profile = source.total(partial(profile_of, self.loaded.parser.label_columns))
        return profile

    # The methods below make training sets.

    def with_recipe(self, recipe: Recipe) -> Dataset:
        other = copy.copy(self)
        other.recipe = recipe
        return other

    def learn_encoder(self, training: Source, is_fold: bool = False) -> tuple[Encoder, Profile]:
        """Learn an encoder from the training rows alone, and return it with their profile."""
        is_part = self.folds.excluded or is_fold
        profile = self._profile(training) if is_part else self.profile
        formula, products = self.loaded.roles.formula, None
        if formula:
            places = {k: place for place, k in enumerate(self.loaded.features)}
            products = [[places.get(k, -1) for k in product] for product in formula.products]
            products += [
                [places[k]]
                for k in range(len(formula.variables), len(self.loaded.roles.features))
                if k in places
            ]
        elif self.has_calls:
            products = [[column.place] for column in self.columns]
        encoder = (
            IndexEncoder(profile.used.tolist())
            if self.loaded.table.is_sparse
            else learn_encoder(
                self.columns, profile, training, self.has_gaps, self.recipe.fit_intercept, products
            )
        )
        if not encoder.terms and not encoder.names and not (formula and not formula.products):
            said = " ".join(note.worded(as_flag) for note in self.notes)
            raise InputError(f"No column varies, so there is nothing to learn from. {said}")
        return encoder, profile

    def plain_encoder(self, training: Source) -> Encoder:
        """Return an encoder of each column as a fit with no formula would have it."""
        columns = {
            c.reader.name: replace(c, call=None) for c in self.columns if not c.reader.holds_text
        }
        return learn_encoder(
            list(columns.values()), self.profile_of(training), training, self.has_gaps, True, None
        )

    def design(self, encoder: Encoder, training: Source) -> Design:
        """Return the rows encoded as X, with the names of its columns."""
        return self.unnamed_design(encoder, training).named(encoder.names)

    def unnamed_design(self, encoder: Encoder, training: Source) -> Design:
        """Return the same without names, which are slow to work out in a search."""
        return self.design_of(encoder, self.encoded(encoder, training))

    def encoded(self, encoder: Encoder, rows: Source) -> Source:
        """Return the encoded rows. They are kept in memory if there is plenty, and else remade."""
        source = encoder.applied_to(rows)
        if "offset" in self.loaded.parser.roles:
            if len(self.classes or ()) > 2 and not self.recipe.family.is_ordered:
                raise InputError("An offset is for a regression, or for two classes. Leave it out.")
            source = source.map(_less_offset) if self.recipe.is_least_squares else source
        if source.n_rows * source.row_size * 12 < budget_of(self.options.memory) / 8:
            source = source.computed()
        return source

    def design_of(self, encoder: Encoder, source: Source) -> Design:
        """Return the design of rows that are already encoded."""
        design = Design(source, len(self.classes or ()), sources=encoder.sources)
        if np.count_nonzero(design.targets.class_rows) == 1:
            raise InputError("The rows to train on are all of one class. Give more of the others.")
        return design

    def describe(self, encoder: Encoder, profile: Profile) -> Iterator[Note]:
        yield from self.notes
        if self.target.scale:
            yield Note(f"The target is {self.target.scale}.")
        values = len(self.counts.targets)
        is_told = self.options.model or self.loaded.roles.model
        if not (is_told or self.classes) and values <= min(5, profile.rows / 5):
            cause = f"The target has only {values} values, and is fitted as a quantity."
            yield Note(cause, "If they are classes, pass --model logistic.")
        yield from encoder.describe(self.columns, profile)
        if self.copies:
            yield Note(
                f"{self.copies:,} of the {self.profile.rows:,} rows are duplicates of earlier "
                "ones. Any folds keep copies together, but standard errors count each as a new "
                "observation.",
                "If they are not, remove them.",
                topic="duplicates" if self.copies > self.profile.rows / 5 else "",
            )
        if self.source.is_spilled:
            yield Note("The rows were streamed from disk, to stay within the memory budget.")


def class_lookup(target: Reader, classes: Sequence[str]) -> Lookup:
    return Lookup(np.array([target.code(name) for name in classes]))


def _number_classes(classes: Lookup, block: Block) -> Block:
    """Replace each target by its class's number.

    A row of weight zero may be of no class, and then gets the first.
    """
    return replace(block, y=np.maximum(classes.places(block.y), 0).astype(np.float64))


def _grouped_by(keys: Callable[[Block], Array], block: Block) -> Block:
    return replace(block, group=keys(block))


def _stratum_of(block: Block) -> Array:
    assert block.stratum is not None
    return combined(list(block.stratum.T.astype(np.float64)))


def _less_offset(block: Block) -> Block:
    """Subtract the offset from y, since least squares works from the moments of X and y alone."""
    assert block.offset is not None
    return replace(block, y=block.y - block.offset, offset=None)


def _complete_rows(columns: list[int], block: Block) -> Block:
    has_gap = np.isnan(block.X.columns(np.array(columns)).dense()).any(axis=1)
    return replace(block, weight=np.where(has_gap, 0.0, block.weights))


def _in_incomplete_rows(gappy: list[int], place: int, step: int, block: Block) -> list[Array]:
    X = block.X.dense()[::step]
    values = X[np.isnan(X[:, gappy]).any(axis=1), place]
    return [values[~np.isnan(values)]]


def _targets(block: Block) -> list[float]:
    return list(np.unique(block.y[block.weights > 0]).tolist())
