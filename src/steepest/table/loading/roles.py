"""Gives each column its role, from the options and any formula."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace

from steepest.data.naming import mentions_time, names_group, names_subject
from steepest.errors import InputError
from steepest.formula.language import Formula
from steepest.formula.outcomes import Outcome, outcome_of
from steepest.formula.terms.base import Call
from steepest.formula.terms.indexed import BY, TIMES
from steepest.reading.expressions import CONSTANTS, is_test, used_as_numbers
from steepest.reading.formats.part import listed
from steepest.reading.learnt import require_known_unless_learnt
from steepest.reading.syntax import Node, parse
from steepest.reading.table import Table, find
from steepest.table.options import FitOptions


@dataclass(frozen=True)
class Feature:
    name: str  # of a column, or of an expression in `Roles.computed`
    is_chosen: bool  # whether the user asked for it, so that no rule of ours leaves it out
    is_label: bool  # whether the user said that it is labels
    call: Call | None = None
    is_automatic: bool = False  # whether --auto decides what becomes of it


class Roles:
    def __init__(self, table: Table, target: object, options: FitOptions) -> None:
        self.table, self.computed = table, dict[str, Node]()
        table.prefer_names(_names_in(target, options))
        # These name the "target" and whatever has another role. One may also be a feature.
        self.special = {
            role: table.column(given, f"--{flag.replace('_', '-')}")
            for role, flag in (
                ("weight", "weight"),
                ("exposure", "exposure"),
                ("trials", "trials"),
                ("group", "cv_group"),
            )
            if (given := getattr(options, flag)) is not None
        }
        asked, dropped, self.labels, self.clusters = (
            table.columns(getattr(options, flag), f"--{flag}")
            for flag in ("features", "drop", "categorical", "cluster")
        )
        self.numbers = table.columns(options.numeric, "--numeric")
        if both := [name for name in self.numbers if name in self.labels]:
            raise InputError(f"{both[0]!r} is both --numeric and --categorical. Choose one.")
        if options.auto and table.is_sparse:
            raise InputError(
                "--auto needs a table with named columns. For LIBSVM rows, use --alpha cv."
            )
        self.where = None if options.where is None else self._expression(options.where, "--where")
        keys = {*self.clusters, self.special.get("group")} - {*asked, *self.labels}
        measures = [name for role, name in self.special.items() if role != "group"]
        columns = [name for name in table.names if name not in table.parts[0].index_names]
        columns += [name for name in self.labels if name not in columns]
        others = [name for name in asked or columns if name not in {*measures, *keys, *dropped}]
        self.outcome = Outcome()
        self.formula = (
            None if options.formula is None else self._formula(options.formula, target, others)
        )
        if not self.formula:
            name = self.special["target"] = (
                table.names[-1] if target is None else table.column(target, "--target")
            )
            if name in (*asked, *dropped, *measures):
                raise InputError(
                    f"{name!r} is the target. Name it in no other role, or pass --target."
                )
            self.given_target, chosen = name, {*asked, *self.labels, *self.numbers}
            self.features = [
                Feature(column, column in chosen, column in self.labels, None, bool(options.auto))
                for column in others
                if column != name
            ]
        elif options.auto:
            self._leave_to_auto(self.formula)
        self._settle_model(options.model)
        self.possible_groups, self.possible_times = list[str](), list[str]()
        self._add_fold_columns(options)

    @property
    def model(self) -> str | None:
        """Return the model, if the formula or the user calls for one that compares rows."""
        return self.outcome.model

    def _settle_model(self, asked: str | None) -> None:
        if asked == "clogit" and len(self.absorbed) == 1 and not self.model:
            self.condition_on_effect()
        written = self.outcome.model
        if written and asked not in (None, written, "logistic" if written == "clogit" else None):
            part = {"cox": "Surv()", "clogit": "strata()", "ordinal": "ordered()"}[written]
            raise InputError(
                f"{part} makes this a {written!r} model, and not {asked!r}. Leave one of them out."
            )
        if asked in ("cox", "clogit") and not written:
            example = "Surv(time, event) ~ x" if asked == "cox" else "case ~ x + strata(set)"
            raise InputError(f"--model {asked} needs a formula such as '{example}'.")
        if written == "ordinal" and self.outcome.strata:
            raise InputError("Ordinal regression takes no strata(). Add factor(g) as a term.")
        if self.formula and written in ("cox", "clogit"):
            self.formula.has_intercept = True  # as in R, where - 1 changes nothing here
        self.outcome.model = "ordinal" if asked == "ordinal" else written

    def condition_on_effect(self) -> None:
        """Make matched sets of the levels of the one fixed effect."""
        assert self.formula
        (self.outcome.strata,), self.formula.absorbed = self.formula.absorbed, []
        self.outcome.model, self.formula.has_intercept = "clogit", True

    def mark_events(self, value: Node) -> None:
        """Replace the target by whether it has this value."""
        name = self.special["target"]
        target = self.computed.get(name, Node("name", name))
        self.special["target"] = self._named(Node("operator", "==", (target, value)))

    def _leave_to_auto(self, formula: Formula) -> None:
        """Mark the features that --auto decides about.

        They are the columns that "." stands for or, without one, all that are written plainly and
        alone.
        """
        has_dot = not all(variable.is_listed for variable in formula.variables)
        crossed = {k for product in formula.products if len(product) > 1 for k in product}
        for k, feature in enumerate(self.features):
            if not (feature.call or k in crossed or (has_dot and feature.is_chosen)):
                self.features[k] = replace(feature, is_automatic=True)

    def is_left_to_us(self, feature: Feature) -> bool:
        """Say whether we may decide what a feature is. A written formula is fitted as written."""
        is_told = feature.is_label or feature.name in (*self.numbers, *self.computed)
        return not is_told and (feature.is_automatic or not self.formula)

    def read_as_labels(self, names: Collection[str]) -> None:
        self.labels = [*self.labels, *names]
        self.features = [
            replace(feature, is_label=True) if feature.name in names else feature
            for feature in self.features
        ]

    def add_seasons(self, name: str, functions: Mapping[str, bool]) -> None:
        """Add the seasons of a column of dates as features.

        Each function comes with whether its values are labels.
        """
        for function, is_label in functions.items():
            season = self._named(Node("call", function, (Node("name", name),)))
            self.features.append(Feature(season, True, is_label, None, True))

    def _resolver(self, flag: str) -> Callable[[Node], Node]:
        if self.table.is_sparse:
            raise InputError(f"{flag} needs a table with named columns, and LIBSVM rows have none.")
        names = set(self.table.names)

        def resolve(node: Node) -> Node:
            if node.value in CONSTANTS and node.value not in names:
                return Node("number", CONSTANTS[node.value], written=node.written)
            return (
                node
                if node.value in names
                else replace(node, value=self.table.column(node.value, flag))
            )

        return resolve

    def _expression(self, text: str, flag: str) -> Node:
        node = parse(text, flag).with_names(self._resolver(flag))
        require_known_unless_learnt(node)
        return node

    def _named(self, node: Node) -> str:
        """Return the name of a node's column, or a name under which it will be worked out."""
        node = node.bare
        if node.kind == "name":
            return node.value
        require_known_unless_learnt(node)
        name = node.written or str(node)
        while name in self.table.names or self.computed.setdefault(name, node) != node:
            name += "'"
        return name

    def _formula(self, text: str, target: object, others: list[str]) -> Formula:
        resolve = self._resolver("--formula")
        self.outcome, tree = outcome_of(parse(text, "--formula"), resolve)
        formula = Formula.of(tree, resolve, [n for n in others if n not in self.outcome.columns])
        self.special |= {role: self._named(time) for role, time in self.outcome.times.items()}
        self.clusters = list(dict.fromkeys([*self.clusters, *self.outcome.clusters]))
        left = formula.target
        if target is not None and self.table.column(target, "--target") not in left.columns:
            raise InputError("--formula names the target, before its ~. Leave out --target.")
        if left.is_call("cbind") and len(left.parts) == 2:  # successes and failures
            trials = Node(
                "sum",
                "++",
                tuple(Node("brackets", "", (part,)) if part.parts else part for part in left.parts),
            )
            left, self.special["trials"] = left.parts[0], self._named(trials)
        elif left.kind == "sum" and len(left.columns) > 1:
            raise InputError(
                f"{left.written!r} is not understood as one target. If it is a sum, write "
                f"I({left.written})."
            )
        elif left.is_call("factor", "as.factor", "C") and len(left.parts) == 1:
            left = left.parts[0]
            self.labels = [*self.labels, self._named(left)]
        self.special["target"] = self._named(left)
        if offsets := formula.offsets:
            parts = tuple(Node("brackets", "", (offset,)) for offset in offsets)
            self.special["offset"] = self._named(
                offsets[0] if len(parts) == 1 else Node("sum", "+" * len(parts), parts)
            )
        self.features = []
        for variable in formula.variables:
            name, call = self._named(variable.expression), variable.call
            is_plain = not call or call.function in ("s", BY, TIMES)
            is_label = variable.is_label or (
                is_plain and (name in self.labels or is_test(variable.expression))
            )
            self.features.append(Feature(name, variable.is_listed, is_label, call))
        if any(feature.name == self.special["target"] for feature in self.features):
            raise InputError(
                f"{self.special['target']!r} is on both sides of the ~. Take it off the right."
            )
        return formula

    def count_successes(self) -> None:
        """Replace the target, which is a count out of the trials, by its ratio to them."""
        parts = (
            Node("brackets", "", (self.computed[name],))
            if name in self.computed
            else Node("name", name)
            for name in (self.special["target"], self.special["trials"])
        )
        self.special["target"] = self._named(Node("operator", "/", tuple(parts)))

    def _add_fold_columns(self, options: FitOptions) -> None:
        is_file_order = options.cv_time == "order" and find("order", self.table.names) is None
        if options.cv_time is not None and not is_file_order:
            self.special["time"] = self.table.column(options.cv_time, "--cv-time")
        if self.table.is_sparse:
            return

        # Columns that may say which rows belong together, or when, are read even if no term is
        # made of them. The standard errors and the folds may have to allow for them.
        taken = {*self.special.values(), *itertools.chain(*self.absorbed), *self.outcome.strata}
        names = [name for name in self.table.names if name not in taken]
        if options.cv_group is None:
            groups = [
                *self.clusters[:1],
                *filter(names_subject, names),
                *filter(names_group, names),
            ]
            self.possible_groups = self._in_every_file(groups)
        if options.cv_time is None and self.model not in ("cox", "clogit"):
            times = [name for name in self.table.names if mentions_time(name)]
            times += [
                feature.name for feature in self.features if feature.name not in self.computed
            ]
            self.possible_times = self._in_every_file(
                [name for name in times if name not in self.special.values()]
            )

    def _in_every_file(self, names: list[str]) -> list[str]:
        parts = self.table.parts[1:]
        names = list(dict.fromkeys(names))
        return [name for name in names if all(name in part.names for part in parts)]

    @property
    def absorbed(self) -> list[list[str]]:
        return self.formula.absorbed if self.formula else []

    @property
    def has_instruments(self) -> bool:
        return bool(self.formula and self.formula.instruments)

    @property
    def inputs(self) -> list[str]:
        """Return the columns that expressions are worked out from."""
        nodes = [*self.computed.values(), *filter(None, [self.where])]
        return list(dict.fromkeys(name for node in nodes for name in node.columns))

    @property
    def only_tested(self) -> set[str]:
        """Return the columns that are only tested, for gaps or values, and must stay private."""
        nodes = self.computed.values()
        used = {name for node in nodes for name in used_as_numbers(node)}
        used |= {*(feature.name for feature in self.features), *self.special.values()}
        return set(self.inputs) - used

    @property
    def columns(self) -> list[str]:
        """Return all the columns of the table that may have to be read."""
        names = [
            *(feature.name for feature in self.features),
            *self.special.values(),
            *self.inputs,
            *self.clusters,
            *self.outcome.strata,
            *self.possible_groups,
            *self.possible_times,
            *itertools.chain(*self.absorbed),
        ]
        return [name for name in dict.fromkeys(names) if name not in self.computed]


def _names_in(target: object, options: FitOptions) -> list[str]:
    """List the columns that the user has named, before any is looked for."""
    names = [] if target is None else [str(target)]
    for text, flag in ((options.formula, "--formula"), (options.where, "--where")):
        names += [] if text is None else parse(text, flag).columns
    return [*names, *listed(options.features), *listed(options.drop), *listed(options.categorical)]
