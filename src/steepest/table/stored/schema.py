"""The fields of a model file. A change to them needs a step in `migrations`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any, Self, TypedDict

import msgspec
import numpy as np

from steepest.data.block import Array
from steepest.data.features import MAX_DEGREE, Monomials
from steepest.families import family_named
from steepest.fitting.effects.levels import Effects
from steepest.fitting.effects.projection import LevelVariances
from steepest.fitting.prediction import Predictor
from steepest.formula.additive import penalised_effect
from steepest.formula.encoder import Encoder, IndexEncoder, TermEncoder
from steepest.formula.mixed import encoder_class
from steepest.formula.terms import AnyTerm
from steepest.inference.coefficients import Profiled
from steepest.inference.delta import Spread
from steepest.options import MODELS
from steepest.reading.cells import number_in
from steepest.reading.columns import DateReader, NumberReader, Reader
from steepest.reading.expressions import require_known, undone
from steepest.reading.formats.part import distinct
from steepest.reading.label_reader import READERS, LabelReader
from steepest.reading.labellings import AnyLabelling, Numbers, VersionTwo, number_label
from steepest.reading.syntax import Node, parse
from steepest.table.stored.baselines import Comparisons, Thresholds
from steepest.table.stored.random_effects import RandomEffect, StoredSatterthwaite
from steepest.table.stored.summaries import ColumnSummary
from steepest.table.stored.uncertainty import FlatDirection, StoredSpread, Uncertainty

FORMAT = "steepest model"


class Input(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Says how to read a column that is no term: the target, or one that a formula works from."""

    name: str
    kind: str
    form: str
    unit: str
    zone: str = ""
    labelling: AnyLabelling | None = None
    levels: list[str] = []  # those that an expression tests for

    @classmethod
    def of(cls, reader: Reader, **fields: Any) -> Self:
        fields |= {name: getattr(reader, name) for name in ("name", "kind", "form", "unit")}
        if isinstance(reader, LabelReader):
            fields.setdefault("labelling", reader.labelling)
        return cls(zone=reader.zone if isinstance(reader, DateReader) else "", **fields)

    @property
    def known_levels(self) -> list[str]:
        return self.levels

    def reader(self) -> Reader:
        if self.labelling:
            return LabelReader(self.name, labelling=self.labelling, levels=tuple(self.known_levels))
        if self.kind == DateReader.kind:
            return DateReader(self.name, self.form, self.unit, zone=self.zone)
        return NumberReader(self.name, self.form, self.unit)

    @property
    def is_complete(self) -> bool:
        return self.kind in READERS and (self.kind == LabelReader.kind) == bool(self.labelling)


class Target(Input, frozen=True, kw_only=True):
    classes: list[str] | None
    baseline: list[float]  # the training mean, or each class's share
    as_text: list[str] = []  # the classes, where a typed table gave numbers or truths as text

    @property
    def known_levels(self) -> list[str]:
        return self.classes or []

    def class_values(self) -> list[Any]:
        """Return the classes in the type that they were given in."""
        classes, labelling = self.classes or [], self.labelling
        if self.as_text:
            return list(self.as_text)
        if isinstance(labelling, VersionTwo):
            return [False, True] if classes == ["false", "true"] else list(classes)
        if labelling and not (isinstance(labelling, Numbers) and not labelling.names):
            return list(classes)
        labels = [number_label(name) for name in classes]
        return list(classes) if None in labels else labels


class Score(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The coefficients of one score.

    There is a score for each class, or a single one for regression and for two classes.
    """

    intercept: float
    coefficients: dict[str, float]
    standard_errors: dict[str, float | None] | None
    degrees_of_freedom: dict[str, float] = {}  # of each t statistic that has its own
    profiled: dict[str, Profiled] = {}  # the p-value and interval, where Wald's fail
    withheld: list[str] = []  # the terms whose errors cannot be trusted


class Centred(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The scores in monomials of x − origin, which lose no digits to a column far from zero."""

    origin: list[float]
    weights: list[list[float]]  # for each score: its coefficients in order, then its intercept


class Products(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The terms of a formula."""

    factors: list[list[tuple[int, bool]]]
    omitted: list[int]


class FixedEffect(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    columns: list[str]
    labellings: list[AnyLabelling]
    keys: list[float]
    effects: list[float]
    # For export: each key's label, or "" for a number. None if the keys are of several columns,
    # or if there were too many labels to keep. It is empty if all are numbers.
    labels: list[str] | None = None

    @property
    def name(self) -> str:
        return "^".join(self.columns)

    def readers(self) -> list[LabelReader]:
        levels = tuple(filter(None, self.labels or ()))
        return [
            LabelReader(name, labelling=labelling, levels=levels, is_key=True)
            for name, labelling in zip(self.columns, self.labellings)
        ]


Figures = dict[str, float | None]


class _Test(TypedDict):
    statistic: float | None
    df: int
    p: float | None


class _FirstStage(TypedDict):
    f: float | None
    p: float | None
    partial_r2: float | None


class _Margin(TypedDict):
    effect: float | None
    standard_error: float | None


class _Influential(TypedDict):
    line: int
    cook: float


class _PenalisedTerm(TypedDict):
    columns: str
    df: float
    shape: str


class Training(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A record of the fit. Predictions do not depend on it."""

    source: str
    rows: int
    solver: str
    alpha: float
    l1_ratio: float
    status: str
    gap: float | None
    message: str
    folds: int
    degrees_of_freedom: float | None  # of the t statistics; None for z
    metrics: dict[str, dict[str, float | None] | None]
    notes: list[str]
    warnings: list[str]
    routine: list[str]  # these two are the same notes and warnings, as a terminal shows them
    cautions: list[str]
    split: str = ""  # how the folds were made, if not by shuffling
    infinite_terms: list[str] = []
    formula: str | None = None
    errors: str = ""  # completes "Standard errors are ...", unless they are the ordinary ones
    decisions: list[str] = []  # those of the notes that say what was chosen for the user
    error_kind: str | None = None  # "classical", "robust", "clustered" or "serial"
    error_reason: str = ""
    level: Annotated[float, msgspec.Meta(gt=0, lt=1)] = 0.95  # of the intervals
    dropped_rows: int = 0
    drops_gaps: bool = False  # whether a row with a gap is left out, and not filled in
    is_formula_written: bool = False
    first_stage: dict[str, Figures] = {}
    overidentification: dict[str, float | int | None] | None = None
    fit: dict[str, float | None] = {}
    tests: dict[str, dict[str, float | int | None]] = {}
    margins: dict[str, Figures] | None = None
    influence: list[dict[str, float | int | str]] = []
    importance: dict[str, float] = {}
    penalised_terms: dict[str, dict[str, float | str]] = {}
    digest: str = ""  # of the targets and weights, by which two models know that they share rows
    proportionality: dict[str, dict[str, float | int | None]] = {}  # tests, by term

    def faults(self, is_classifier: bool, is_relative: bool) -> Iterator[str]:
        """Yield what is lacking from the entries that are kept as plain dictionaries."""
        needed = {"accuracy"} if is_classifier else {"r2", "rmse", "mae"}
        needed = {"concordance", "gain"} if is_relative else needed
        parts = ["train", "baseline", *(["test_baseline"] if self.metrics.get("test") else [])]
        measured = [self.metrics.get(part) for part in parts]
        measured += filter(None, self.metrics.values())
        if not all(
            metrics and metrics.keys() == (measured[0] or {}).keys() >= needed
            for metrics in measured
        ):
            yield "its metrics are incomplete"
        if is_classifier and any(metrics and metrics["accuracy"] is None for metrics in measured):
            yield "its metrics are incomplete"
        try:
            msgspec.convert(self.tests, dict[str, _Test])
            msgspec.convert(self.proportionality, dict[str, _Test])
            msgspec.convert(self.overidentification, _Test | None)
            msgspec.convert(self.first_stage, dict[str, _FirstStage])
            msgspec.convert(self.margins, dict[str, _Margin] | None)
            msgspec.convert(self.influence, list[_Influential])
            msgspec.convert(self.penalised_terms, dict[str, _PenalisedTerm])
        except msgspec.ValidationError as error:
            yield f"its record of training is incomplete ({error})"


class Saved(msgspec.Struct, frozen=True, dict=True, forbid_unknown_fields=True):
    format: str
    version: int
    model: str
    loss: str
    degree: Annotated[int, msgspec.Meta(ge=1, le=MAX_DEGREE)]
    target: Target
    weight: str | None
    exposure: str | None
    columns: list[str]  # of the training file, by which one without a header is matched
    na_values: list[str]
    features: list[AnyTerm]
    indices: list[Annotated[int, msgspec.Meta(ge=0, lt=2**31)]] | None
    scores: list[Score]
    training: Training
    centred: Centred | None = None
    has_every_product: bool = False  # whether `degree` keeps even the square of an indicator
    shape: float | None = None
    link: str | None = None
    products: Products | None = None
    computed: dict[str, str] = {}  # the expression of each feature or role that is not a column
    inputs: list[Input] = []
    offset: str | None = None
    trials: str | None = None
    absorbed: list[FixedEffect] = []
    uncertainty: Uncertainty | None = None
    spellings: dict[str, list[str]] = {}  # by column: other ways in which training spelt its levels
    stored_names: dict[str, str] = {}  # for export: how the source spelt a name that was tidied
    missing_codes: dict[str, list[float]] = {}  # by column: the numbers that stand for a gap there
    covariance: StoredSpread | None = None
    flat_directions: list[FlatDirection] = []
    threshold: Annotated[float, msgspec.Meta(gt=0, lt=1)] | None = None  # of the second class
    summaries: list[ColumnSummary] = []  # of the training rows, against which drift is measured
    titles: dict[str, str] = {}  # by column: the longer name that its file gives it
    random_effects: list[RandomEffect] = []  # for each of the encoder's random terms
    level_variances: dict[str, Annotated[float, msgspec.Meta(ge=0)]] = {}  # of each re() term
    satterthwaite: StoredSatterthwaite | None = None
    thresholds: Thresholds | None = None
    comparisons: Comparisons | None = None

    @property
    def n_outcomes(self) -> int:
        """Return how many numbers a question has for each row: one, or one for each class."""
        return len(self.thresholds.values) + 1 if self.thresholds else len(self.scores)

    @property
    def effect_sizes(self) -> list[int]:
        return [len(effect.keys) for effect in self.absorbed]

    @cached_property
    def spread(self) -> Spread | None:
        """Return the covariance that questions use, in which the groups' effects are as fitted.

        An answer's error is then that for the population of groups, and not for just these.
        """
        return self.whole_spread and self.whole_spread.holding(self.encoder.random_columns)

    @cached_property
    def whole_spread(self) -> Spread | None:
        """Return the covariance of the weights, or as much of it as was kept."""
        if self.covariance:
            return self.covariance.spread()
        if not (self.uncertainty and self.uncertainty.is_exact):
            return None
        whole = self.uncertainty.covariance()
        levels = self.uncertainty.level_variances(self.effect_sizes) if self.absorbed else None
        if self.thresholds and self.thresholds.root:  # they follow the weights, as levels do
            root = np.array(self.thresholds.root)
            levels = LevelVariances(np.zeros(len(root)), root)
        return Spread(whole.centre, np.arange(len(whole.root)), whole.root, None, levels)

    def with_own_gaps(self, reader: Reader) -> Reader:
        codes = self.missing_codes.get(reader.name, ())
        return replace(reader, na_values=tuple(f"{code:.15g}" for code in codes))

    @cached_property
    def expressions(self) -> dict[str, Node]:
        return {
            name: parse(text, "An expression in the model") for name, text in self.computed.items()
        }

    @cached_property
    def effects(self) -> Effects | None:
        keys, values = (
            [np.array(getattr(effect, name)) for effect in self.absorbed]
            for name in ("keys", "effects")
        )
        return Effects(keys, values) if self.absorbed else None

    def in_own_units(self, predictions: Array) -> tuple[str, Array]:
        """Return the target's name and the predictions, undoing a function as in `log(y) ~`."""
        node = self.expressions.get(self.target.name)
        if node is None or self.target.classes:
            return self.target.name, predictions
        inner, values = undone(node, predictions)
        return self.target.name if values is predictions else str(inner).strip("`"), values

    @cached_property
    def monomials(self) -> Monomials:
        sources = () if self.has_every_product else self.encoder.sources
        return Monomials(len(self.encoder.names), self.degree, sources=sources)

    @cached_property
    def coefficient_names(self) -> list[str]:
        return distinct(self.monomials.names(self.encoder.names))

    @cached_property
    def encoder(self) -> Encoder:
        if self.indices:
            return IndexEncoder(self.indices)
        places = range(len(self.features))
        if self.products:
            return encoder_class(self.features)(
                self.features, places, True, self.products.factors, self.products.omitted
            )
        return TermEncoder(self.features, places)

    @cached_property
    def predictor(self) -> Predictor:
        if self.centred:
            rows = self.centred.weights
            origin = tuple(self.centred.origin)
        else:
            names, origin = self.coefficient_names, ()
            rows = [[*(s.coefficients[name] for name in names), s.intercept] for s in self.scores]
        return Predictor(
            self.model,
            self.loss,
            self.degree,
            np.array(rows),
            origin,
            self.monomials.sources,
            self.shape,
            self.link,
            self.threshold,
            tuple(self.thresholds.values if self.thresholds else ()),
        )

    def faults(self) -> Iterator[str]:
        """Yield the ways in which the fields contradict each other.

        Take only the first, since later tests rely on the earlier ones having passed.
        """
        if self.model not in MODELS or self.loss not in ("log", "squared"):
            yield f"its model, {self.model!r}, or its loss is not one that this steepest has"
        yield from self._faults_of_target()
        yield from self.training.faults(bool(self.target.classes), bool(self.comparisons))
        indices = self.indices or []
        if bool(self.features or self.products) == bool(indices) or sorted(set(indices)) != indices:
            yield "it needs either features or rising indices"
        for term in self.features:
            if not term.is_complete:
                yield f"the encoding of {term.name!r} is incomplete"
        yield from self._faults_of_formula()
        names = set(self.coefficient_names)
        if self.uncertainty and not self.uncertainty.suits(len(names), self.effect_sizes):
            yield "its uncertainty does not match its features"
        if self.covariance and not self.covariance.suits(len(names), len(self.scores)):
            yield "its covariance does not match its features"
        if self.satterthwaite and not self.satterthwaite.suits(len(names)):
            yield "its degrees of freedom do not match its features"
        terms, stored = self.encoder.random_terms, self.random_effects
        if len(terms) != len(stored) or not all(map(RandomEffect.suits, stored, terms)):
            yield "its random effects do not match its features"
        if self.uncertainty and not all(effect.conditional for effect in stored):
            yield "its random effects lack their uncertainty"
        if self.threshold and not (
            len(self.scores) == 1 and self.predictor.family.gives_probabilities
        ):
            yield "it has a threshold, but no probability of two classes"
        if not all(summary.is_complete for summary in self.summaries):
            yield "its summaries of the training rows are incomplete"
        width = len(names) + len(self.encoder.omitted)
        for flat in self.flat_directions:
            if len(flat.places) != len(flat.changes) or max(flat.places, default=0) > width:
                yield "its flat directions do not match its features"
        if self.uncertainty and self.uncertainty.unit_weight and not self.weight:
            yield "its uncertainty depends on a weight that it does not name"
        if any(score.coefficients.keys() != names for score in self.scores):
            yield "its coefficients do not match its features"
        if self.centred and (
            len(self.centred.origin) != len(self.encoder.names)
            or list(map(len, self.centred.weights)) != [len(names) + 1] * len(self.scores)
        ):
            yield "its centred weights do not match its features"

    def _faults_of_formula(self) -> Iterator[str]:
        if not self.products and any(term.is_penalised for term in self.features):
            yield "it has penalised terms, but no products"
        if self.shape is not None and not 0 < self.shape < np.inf:
            yield "its shape is not above zero"
        if not all(column.is_complete for column in self.inputs):
            yield "one of its inputs is of an unknown kind"
        for node in self.expressions.values():
            require_known(node)
            if not set(node.columns) <= {column.name for column in self.inputs}:
                yield f"it does not say how to read the columns of {node.written!r}"
        for factors in self.products.factors if self.products else ():
            if not factors or not all(0 <= k < len(self.features) for k, _ in factors):
                yield "its products do not match its features"
            terms = [self.features[k] for k, _ in factors]
            penalised = [term for term in terms if term.is_penalised]
            groups = [term for term in terms if term.is_grouping]
            if penalised != groups and (groups or not penalised_effect(terms)):
                yield "its products cross a penalised term"
        yield from self.encoder.faults()
        for effect in self.absorbed:
            if (
                not 0 < len(effect.columns) == len(effect.labellings)
                or not 0 < len(effect.keys) == len(effect.effects)
                or len(effect.labels or effect.keys) != len(effect.keys)
                or (np.diff(effect.keys) <= 0).any()
            ):
                yield f"the fixed effect {effect.name!r} is incomplete"

    def _faults_of_target(self) -> Iterator[str]:
        target = self.target
        classes = self.target.classes or []
        family = family_named(self.model, self.loss, len(classes), link=self.link)
        if not target.is_complete:
            yield f"its target is of an unknown kind, {target.kind!r}"
        if (len(classes) > 1) != family.classifies or len(target.baseline) != max(1, len(classes)):
            yield "its classes do not suit its model"
        if self.exposure and not family.takes_exposure:
            yield "its model takes no exposure"
        if not target.reader().holds_labels and None in (number_in(name, ".") for name in classes):
            yield "its classes are not numbers"
        if len(self.scores) != (len(classes) if len(classes) > 2 and not family.is_ordered else 1):
            yield "it has the wrong number of scores"
        yield from self._faults_of_baseline(family.is_ordered, family.is_relative)

    def _faults_of_baseline(self, is_ordered: bool, is_relative: bool) -> Iterator[str]:
        thresholds, comparisons, kept = self.thresholds, self.comparisons, self.uncertainty
        if (bool(thresholds), bool(comparisons)) != (is_ordered, is_relative):
            yield "its thresholds or comparisons do not suit its model"
        columns = len(kept.root) // (8 * len(kept.centre) + 8) if kept else 0
        if thresholds and not thresholds.suits(len(self.target.classes or ()), columns):
            yield "its thresholds do not match its classes"
        if comparisons:
            hazards, strata = comparisons.hazards, comparisons.strata
            is_timed = self.model == "cox"
            if (comparisons.stop is not None, bool(hazards)) != (is_timed, is_timed):
                yield "its times do not suit its model"
            if not (hazards.suits(len(strata)) if hazards else strata):
                yield "its strata are incomplete"
