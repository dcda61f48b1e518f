"""Follows one way of calling the code step by step, and compares it with the rules."""

from __future__ import annotations

import contextlib
import itertools
import re
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from steepest.learning.checking import comparison
from steepest.learning.checking.call import Call
from steepest.learning.checking.code import Code
from steepest.learning.checking.comparison import Course
from steepest.learning.checking.endings import ending_of
from steepest.learning.checking.findings import Finding, Paths, Review, differing, named_conventions
from steepest.learning.checking.optimisers import optimisers
from steepest.learning.checking.outputs import (
    loss_convention,
    loss_fault,
    one_row_remarks,
    prediction_fault,
    scaling_fault,
)
from steepest.learning.checking.pieces import piece_named
from steepest.learning.checking.probes import (
    course_of,
    is_shaped,
    labellings,
    likely_kinds,
    moves,
    scalings,
)
from steepest.learning.checking.problems import Problem
from steepest.learning.checking.rules import AS_RATE, CAUSES, GIVEN, PENALISED_BIAS, Rule, epoch
from steepest.learning.checking.sandbox import Crash
from steepest.learning.checking.scope import idle_lines, left_out

_SIZES: dict[str, list[Any]] = {"batch": [None], "stochastic": [1]}
_OTHER_MODELS = (
    r"(?i)svm|svc|hinge|huber|lasso|elastic|mae|absolute|quantile|softmax|multi|poisson|net"
    r"|mlp|poly|kernel|pocket|averag|vot|local|bayes|pegasos"
)
_OTHER_LOSSES = r"\b(sign|where|clip|huber|hinge|delta|tanh)\b"
_ADALINE_OR_PERCEPTRON = (
    "It learns from an output that is thresholded at 0.5. As a perceptron that works, since the "
    "bias makes up for any threshold, but the usual one is 0: use that to have its steps checked. "
    "As Adaline it is a mistake, which --kind adaline shows."
)
Rules = list[tuple[str, Rule]]


class Steps:
    def __init__(self, call: Call, asked: str | None) -> None:
        self.call, self.asked, problems = call, asked, call.form.problems
        if not call.has_rate:  # From a zero start, a perceptron predicts alike at every rate.
            problems = [replace(problem, rate=1.0) for problem in problems]
        if call.has_batches:  # At one size, different ways to batch can look alike.
            problems = [*problems, replace(problems[0], batch_size=2)]
        self.kinds = likely_kinds(call, asked, problems[0])
        if (
            not call.has_rate
            and asked is None
            and len(self.kinds) > 1
            and "perceptron" not in self.kinds
        ):
            self.kinds.append("perceptron")
        # A perceptron's steps are so coarse that a mistake can pass for a shuffle.
        if "perceptron" in self.kinds:
            # With round numbers a score can be exactly 0, and rounding would then decide the class.
            problems = [
                replace(p, X=(p.X + np.sin(np.arange(p.X.size)).reshape(p.X.shape) / 40).round(3))
                for p in problems
            ]
            problems[1:1] = [replace(problems[0], y=np.roll(problems[0].y, k)) for k in range(1, 5)]
        scaled = scalings(call, problems) if is_shaped(course_of(call, problems[0])) else []
        self.is_scaling = bool(scaled)
        self.problems = [
            labelled
            for unlabelled in scaled or [problems]
            for labelled in labellings(call, self.kinds, unlabelled)
        ]

    @cached_property
    def courses(self) -> list[list[Course]]:
        """Return the courses for each way of labelling and scaling that the code accepts."""
        recorded, crashes = [], []
        for problems in self.problems:
            try:
                recorded.append([course_of(self.call, problem) for problem in problems])
            except Crash as crash:
                crashes.append(crash)
        if not recorded:
            raise crashes[0]
        return recorded

    @property
    def shaped(self) -> list[list[Course]]:
        return [
            courses
            for courses in self.courses
            if all(map(is_shaped, courses)) and courses[0].biases()
        ]

    def _rules(
        self, first: Course, sizes: list[Any] | None = None, is_penalised: bool = False
    ) -> Rules:
        call, kinds = self.call, self.kinds
        by_row = kinds[0] == "perceptron" or re.search("sgd|stoch|online", call.name.lower())
        usual = (
            [GIVEN]
            if call.has_batches
            else _SIZES.get(str(self.asked), [1, None] if by_row else [None, 1])
        )
        return [
            (kind, rule)
            for kind in kinds
            for rule in comparison.conventions(
                kind,
                first,
                sizes or ([1] if kind == "perceptron" and kind != kinds[0] else usual),
                is_penalised or "penalty" in call.roles,
            )
            if not call.form.has_ones or rule.bias == "first"
        ]

    def _elaborate_rules(self, first: Course) -> Rules:
        """Return the rules with momentum, an adaptive rate or a penalty that the code fixes."""
        call = self.call
        plain = [
            (kind, rule)
            for kind, rule in self._rules(first)
            if kind != "perceptron" and not rule.evened
        ]
        takes_roots = "sqrt" in call.code.words or 0.5 in call.constants
        rules = [
            (kind, rule._replace(optimiser=optimiser))
            for optimiser in optimisers(call.constants, takes_roots)
            for kind, rule in plain
        ]
        if "penalty" not in call.roles:
            strengths = [n for n in call.constants if 1e-5 < n <= 10 and n not in (1, 2)][:4]
            strengths += [1.0, *[AS_RATE] * bool(call.pace.rate)]
            rules += [
                (kind, rule._replace(strength=strength))
                for kind, rule in self._rules(first, is_penalised=True)
                for strength in strengths
                if kind != "perceptron" and not rule.evened
            ]
        return rules

    def valid(self, is_elaborate: bool = False) -> Review | None:
        """Return a review if the steps follow a correct rule. Predictions may still be wrong."""
        reviews, shuffles = [], self.call.code.may_shuffle
        for courses in (group for group in self.shaped if any(map(moves, group))):
            is_free = not self.call.has_batches and self.asked not in _SIZES
            rules = (self._elaborate_rules if is_elaborate else self._rules)(courses[0])
            fixed = [
                (k, r._replace(size=n))
                for k, r in rules
                if r.size is None and is_free and not is_elaborate
                for n in (2, 3, 4)
            ]
            while valid := comparison.valid_rule(rules, courses, shuffles) or comparison.valid_rule(
                fixed, courses, shuffles
            ):
                reviews.append(self._concluded(*valid, courses[0]))
                if reviews[-1].ok:
                    fault = (
                        self._on_any_targets(valid[1], courses)
                        if valid[0] == "regression"
                        else None
                    )
                    return reviews[-1] if fault is None else fault
                # The same steps may be those of another kind, whose predictions differ.
                rules, fixed = (
                    [candidate for candidate in candidates if candidate[0] != valid[0]]
                    for candidates in (rules, fixed)
                )
        return reviews[0] if reviews else None

    def _on_any_targets(self, rule: Rule, courses: list[Course]) -> Review | None:
        """Return a failure if the steps go wrong on targets with negative numbers and fractions.

        Code that rounds or clips can be right on labels, and on targets that are positive.
        """
        problems = [
            replace(c.problem, y=(c.problem.y + np.linspace(-7.3, 2.6, len(c.problem.y))).round(1))
            for c in courses
        ]
        with contextlib.suppress(Crash):
            new_courses = [course_of(self.call, problem) for problem in problems]
            rules, shuffles = [("regression", rule)], self.call.code.may_shuffle
            if all(map(is_shaped, new_courses)) and comparison.valid_rule(
                rules, new_courses, shuffles
            ):
                return None
        message = (
            "Its steps are right for some targets, but not when y has negative numbers and "
            "fractions. Look for a line that rounds y, or that clips y or the prediction."
        )
        review = self._failed("regression", Finding("targets changed", message))
        return replace(review, is_checked=len(self.kinds) == 1)

    def falling(self) -> Review | None:
        """Return a review if the steps follow a correct rule at a rate that falls.

        A rate that falls can be told from the steps only if each epoch is one step.
        """
        for courses, rows in itertools.product(
            [group for group in self.shaped if moves(group[0])], (None, 1)
        ):
            problems = [
                replace(
                    course.problem,
                    X=course.problem.X[:rows],
                    y=course.problem.y[:rows],
                    rate=0.07,
                    batch_size=5,
                )
                for course in {len(c.problem.y): c for c in courses[::-1]}.values()
            ]
            try:
                one_step_courses = [course_of(self.call, problem) for problem in problems]
            except Crash:
                continue
            rules = (
                self._rules(one_step_courses[0], [rows])
                if all(map(is_shaped, one_step_courses))
                else []
            )
            matched = comparison.falling_rule(
                [candidate for candidate in rules if candidate[0] != "perceptron"], one_step_courses
            )
            ending = matched and ending_of(
                self.call, [matched[0]], one_step_courses[0].biases(), 0.5
            )
            if matched and ending and ending.left < 0.5:
                review = self._concluded(*matched, one_step_courses[0])
                kept = [
                    convention
                    for convention in review.conventions
                    if not re.search("factor 2|over the rows|rows: ", convention)
                ]
                return replace(
                    review, conventions=[*kept, "the rate falls as it goes"], _paths=None
                )
        return None

    def _concluded(self, kind: str, rule: Rule, course: Course) -> Review:
        call, remarks = self.call, list[str]()
        said = [
            *named_conventions(kind, rule, course),
            *([] if call.code.is_lifted else call.form.described),
            *_fixed_settings(call),
        ]
        try:
            fault = prediction_fault(call, kind, rule, course)
            fault = fault or (scaling_fault(call, course.problem) if self.is_scaling else None)
        except Crash as crash:
            finding = Finding(
                crash.cause,
                f"The training is right, but its predictions could not be tried. {crash}",
                line=crash.line,
            )
            return Review(call.name, kind, said, [finding], is_checked=call.code.is_to_blame(crash))
        fault = self._setting_fault(rule, course) or fault
        if self.asked == "ridge" and not rule.decay[0]:
            fault = Finding(
                "penalty ignored",
                f"{CAUSES['penalty ignored']} If it has one, name it with --penalty.",
            )
        recorded = loss_convention(kind, rule, course)
        if not (fault or recorded or kind == "perceptron"):
            fault = loss_fault(kind, rule, course)
        losses = course.seen[-1].losses
        is_comparable = not (rule.size or rule.decay[0] or kind == "perceptron")
        if (
            losses is not None
            and losses.size == len(course.seen) - 1
            and is_comparable
            and not (recorded or fault)
        ):
            remarks.append(
                "The losses that it records are not squared error or log loss. Check them."
            )
        remarks += one_row_remarks(call, course)
        remarks += ["It standardises the columns, so it was given such columns."] * self.is_scaling
        if rule.penalises_bias:
            remarks.append(PENALISED_BIAS)
        checked, not_checked = self._scope(rule, course, bool(recorded))
        return Review(
            call.name,
            kind,
            said + recorded,
            [fault] if fault else [],
            remarks,
            checked=() if fault else checked,
            not_checked=() if fault else not_checked,
            _paths=_paths(rule, rule, course),
        )

    def _setting_fault(self, rule: Rule, course: Course) -> Finding | None:
        """Report right steps that do not suit the code's own labels or its momentum."""
        code = self.call.code
        if code.targets in ({0, 1}, {-1, 1}) and code.targets != set(course.problem.y):
            theirs, ours = ("−1", "0") if -1 in code.targets else ("0", "−1")
            message = (
                f"The steps are right for labels of {ours} and 1, but its labels are {theirs} and "
                f"1. Change each {theirs} to {ours}."
            )
            return Finding("wrong labels", message)
        has_momentum = "momentum" in self.call.roles and not self.call.roles.doubt
        has_momentum |= code.is_lifted and bool(re.search("momentum|velocity", code.words))
        # A line that never ran may be the one that uses the momentum, under some other option.
        is_all_run = not any(idle_lines(self.call).values())
        if has_momentum and is_all_run and not rule.optimiser and 0 not in _momenta(code):
            message = f"Its steps are those of plain descent. {CAUSES['velocity forgotten']}"
            return Finding("velocity forgotten", message, 2, "the weights")
        return None

    def _scope(
        self, rule: Rule, course: Course, is_loss_known: bool
    ) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Return what a pass covers, and what it does not."""
        call, last = self.call, course.seen[-1]
        checked = [f"every step of {len(course.seen) - 1} epochs, on small problems"]
        not_checked = left_out(call, {*(rule.optimiser or ())[1:4], rule.strength or 0})  # type: ignore[arg-type]
        if "momentum" in call.roles and not rule.optimiser:
            not_checked.append(f"{call.roles.names['momentum']}, which had no effect")
        predictor = call.code.predictor
        if call.predictor(last) and call.predict(last, course.problem.X) is not None:
            checked.append(f"{predictor or 'predict'}, over a wide range of scores")
        elif predictor and idle_lines(call).get(predictor, []) is not None:
            not_checked.append(f"what {predictor} returns")
        costs = [name for name in call.code.methods if piece_named(name) == "a cost"]
        if is_loss_known:
            checked.append("the loss that it records")
        elif last.losses is not None or costs:
            not_checked.append(
                f"the values of {', '.join(call.code.methods[name].__name__ for name in costs)}"
                if costs
                else "the history that it records"
            )
        return tuple(checked), tuple(not_checked)

    def _failed(
        self, kind: str, finding: Finding, paths: Paths | None = None, *remarks: str
    ) -> Review:
        guessed = ["Its kind was guessed from what it does. If it is another, pass --kind."] * (
            len(self.kinds) > 1
        )
        return Review(self.call.name, kind, [], [finding], [*remarks, *guessed], _paths=paths)

    def mistaken(self, is_elaborate: bool = False) -> Review | None:
        """Return a failure if one known mistake reproduces every step.

        That also proves that the call is right.
        """
        rules_for = self._elaborate_rules if is_elaborate else self._rules
        for courses in self.shaped:
            if moves(courses[0]) and (
                diagnosis := comparison.mistaken_rule(
                    rules_for(courses[0]), courses, self.call.code.may_shuffle
                )
            ):
                kind, right, cause, wrong = diagnosis
                if wrong.output == "threshold" and kind == "adaline" and "perceptron" in self.kinds:
                    return Review.unchecked(self.call.name, "unknown kind", _ADALINE_OR_PERCEPTRON)
                for course in courses:
                    if parting := comparison.first_difference(right, wrong, course):
                        return self._failed(
                            kind, differing(cause, parting, course), _paths(right, wrong, course)
                        )
        return None

    def by_symptoms(self) -> Review | None:
        """Judge the code by its symptoms: a last resort, which holds only if the call is right."""
        call = self.call
        if not self.shaped:
            course = next((course for course in self.courses[0] if not is_shaped(course)), None)
            last = course and course.seen[-1]
            sizes = (*last.weights.shape, *np.shape(last.bias)) if last else ()  # type: ignore[arg-type]
            return (
                self._failed(self.kinds[0], _misshapen(course))
                if course and len(course.problem.y) in sizes and course.problem.X.shape[1] == 3
                else None
            )
        courses = next((group for group in self.shaped if moves(group[0])), self.shaped[0])
        if not (rules := self._rules(courses[0])):
            return None
        kind, rule, course, difference = comparison.nearest(rules, courses)
        first, paths = courses[0], _paths(rule, rule, course)
        if not moves(first):
            many = Problem(np.tile(first.problem.X, (60, 1)), np.tile(first.problem.y, 60), 0.001)
            cause = "dropped last batch" if moves(course_of(call, many)) else "never updated"
            return self._failed(kind, differing(cause, difference, course), paths)
        if (
            "rate" in call.roles
            and not moves(Course(first.problem, first.seen[:2]))
            and moves(Course(first.problem, first.seen[1:]))
        ):
            message = (
                "The rate has no effect: the first epoch ends at the same weights with a rate of "
                f"{first.problem.rate} as with one of next to nothing. Multiply each step by "
                f"{call.roles.names['rate']}."
            )
            return self._failed(self.kinds[0], Finding("rate ignored", message, 1, "the weights"))
        is_stalled = not any(
            np.ptp(recorded.weights(rule.bias)[1:], axis=0).any() for recorded in courses
        )
        if is_stalled and difference.epoch == 2:
            return self._failed(kind, differing("one epoch only", difference, course), paths)
        if self._stops_too_soon(rules, courses):
            return self._failed(kind, differing("stops too soon", difference, course), paths)
        assumed = (
            f"The right number is for: {'; '.join(named_conventions(kind, rule, course)[:3])}."
        )
        spans = np.ptp(course.weights(rule.bias), axis=0)[:-1]
        # A perceptron's steps can cancel, so only a smooth rule must move every weight.
        if rule.output != "step" and difference.place in np.flatnonzero(spans < 1e-20):
            return self._failed(
                kind, differing("weight frozen", difference, course), paths, assumed
            )
        finding = differing("unknown", difference, course)
        if self._ends_wrongly(kind, first):
            return self._failed(
                kind,
                finding,
                paths,
                assumed,
                "Run for longer on a larger problem, it does not reach the least loss.",
            )
        return self._unmatched(finding, assumed, paths)

    def _stops_too_soon(self, rules: Rules, courses: list[Course]) -> bool:
        """Say whether right steps come to a halt, where no tolerance in the code allows that."""
        if any(0 < number < 0.2 for number in self.call.constants) or self.call.code.is_lifted:
            return False
        cut_short = []
        for course in courses:
            pairs = itertools.pairwise(course.seen)
            moving = sum(moves(Course(course.problem, [*pair])) for pair in pairs)
            cut_short.append(Course(course.problem, course.seen[: moving + 1]))
        return comparison.valid_rule(rules, cut_short, self.call.code.may_shuffle) is not None

    def _ends_wrongly(self, kind: str, course: Course) -> bool:
        """Say whether code that should reach the least loss ends far from it, or rests short."""
        call = self.call
        has_other_loss = re.search(_OTHER_MODELS, call.name) or (
            kind != "perceptron" and re.search(_OTHER_LOSSES, call.code.words)
        )
        is_plain = call.has_rate and not (self.is_scaling or call.untried or call.code.is_lifted)
        if has_other_loss or not is_plain:
            return False
        enough = 1e-5 if self._takes_one_step(course) else 0.6
        ending = ending_of(call, self.kinds, course.biases(), enough)
        return ending is not None and (ending.left > 0.6 or ending.stops_short)

    def _takes_one_step(self, course: Course) -> bool:
        """Say whether an epoch is one step, by whether the order of the rows makes no difference.

        Stochastic descent at a fixed rate also comes to rest short of the minimum.
        """
        problem = course.problem
        backwards = replace(problem, X=problem.X[::-1], y=problem.y[::-1])
        return np.allclose(self.call.run(backwards, 2).weights, course.seen[2].weights)

    def _unmatched(self, finding: Finding, assumed: str, paths: Paths) -> Review:
        message = (
            "Its steps match no method that is known here, and no known mistake. If it has "
            "another loss or a schedule for the rate, switch that off to have its steps checked."
        )
        if self.call.untried:
            message += (
                f" If {' or '.join(self.call.untried)} is a penalty or a batch size, name it with "
                "--penalty or --batch-size."
            )
        first = finding.message.replace(" but should be ", " where the plain step gives ").replace(
            f" {CAUSES['unknown']}", ""
        )
        return Review(
            self.call.name,
            None,
            [],
            [replace(finding, message=message)],
            [first, assumed],
            is_checked=False,
            _paths=paths,
        )


def _momenta(code: Code) -> list[Any]:
    return [value for _, name, value in code.holders() if "momentum" in name.lower()]


def _fixed_settings(call: Call) -> list[str]:
    pace = call.pace
    said = {
        f"its rate is fixed at {pace.rate}, and others were put in its place": pace.rate,
        f"its epochs are fixed at {pace.epochs}, and others were put in their place": pace.epochs,
        f"its batches of {pace.batch_size} were made smaller": pace.batch_size,
        "its loop has no count, and was stopped early": pace.loop == "while",
        f"one call does one {pace.loop}": pace.loop in ("epoch", "row"),
    }
    return [words for words, holds in said.items() if holds]


def _paths(right: Rule, written: Rule, course: Course) -> Paths:
    """Return the code's path and the right one.

    The right path visits the rows in the same order as the code did, if that is known.
    """
    yours = course.weights(right.bias)
    path, memory = [yours[0]], None
    for visit in comparison.visits_of(written, course) or [None] * (len(yours) - 1):
        rows = None if visit is None else visit[[0, 0]]
        steps, memory = epoch(right, course.problem, path[-1], memory, rows)
        path.append(steps[-1][0])
    return Paths(course.problem, right, np.array(yours), np.array(path))


def _misshapen(course: Course) -> Finding:
    last, width = course.seen[-1], course.problem.X.shape[1]
    if last.weights.size in (width, width + 1) and last.bias is not None:
        message = (
            f"The bias has shape {last.bias.shape}, but should be one number. Sum or average the "
            "errors for it. "
        )
        if last.bias.ndim > 1:
            message += CAUSES["broadcast"]
        return Finding("broadcast", message, 1, "the bias")
    message = (
        f"After step 1 the weights have shape {last.weights.shape}, but X has {width} columns. "
    )
    square = last.weights.ndim > 1
    return Finding(
        "broadcast" if square else "unknown",
        message + (CAUSES["broadcast"] if square else "Keep one for each."),
        1,
        "the weights",
    )
