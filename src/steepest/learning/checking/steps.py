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
from steepest.learning.checking.comparison import Course
from steepest.learning.checking.conclusions import concluded
from steepest.learning.checking.endings import ending_of
from steepest.learning.checking.findings import Finding, Paths, Review, differing, paths_of
from steepest.learning.checking.optimisers import optimisers
from steepest.learning.checking.probes import (
    course_of,
    is_shaped,
    labellings,
    likely_kinds,
    moves,
    scalings,
)
from steepest.learning.checking.rules import AS_RATE, GIVEN, Rule
from steepest.learning.checking.sandbox import Crash

_SIZES: dict[str, list[Any]] = {"batch": [None], "stochastic": [1]}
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

    @cached_property
    def takes_one_step(self) -> bool:
        """Say whether an epoch is one step, in which the order of the rows does not matter."""
        course = self.shaped[0][0]
        backwards = replace(course.problem, X=course.problem.X[::-1], y=course.problem.y[::-1])
        return np.allclose(self.call.run(backwards, 2).weights, course.seen[2].weights)

    @cached_property
    def shaped(self) -> list[list[Course]]:
        return [
            courses
            for courses in self.courses
            if all(map(is_shaped, courses)) and courses[0].biases()
        ]

    def rules(
        self, first: Course, sizes: list[Any] | None = None, is_penalised: bool = False
    ) -> Rules:
        call, kinds = self.call, self.kinds
        by_row = kinds[0] == "perceptron" or re.search("sgd|stoch|online", call.name.lower())
        is_batch = "perceptron" not in kinds[:1] and moves(first) and self.takes_one_step
        usual = (
            [GIVEN]
            if call.has_batches
            else _SIZES.get(
                str(self.asked), [None] if is_batch else [1, None] if by_row else [None, 1]
            )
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
            for kind, rule in self.rules(first)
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
                for kind, rule in self.rules(first, is_penalised=True)
                for strength in strengths
                if kind != "perceptron" and not rule.evened
            ]
        return rules

    def valid(self, is_elaborate: bool = False) -> Review | None:
        """Return a review if the steps follow a correct rule. Predictions may still be wrong."""
        reviews, shuffles = [], self.call.code.may_shuffle
        for courses in (group for group in self.shaped if any(map(moves, group))):
            is_free = not self.call.has_batches and self.asked not in _SIZES
            rules = (self._elaborate_rules if is_elaborate else self.rules)(courses[0])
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
        review = self.failed("regression", Finding("targets changed", message))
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
                self.rules(one_step_courses[0], [rows])
                if all(map(is_shaped, one_step_courses))
                else []
            )
            matched = comparison.falling_rule(
                [candidate for candidate in rules if candidate[0] != "perceptron"], one_step_courses
            )
            ending = matched and ending_of(
                self.call, [matched[0]], one_step_courses[0].biases(), 0.5, 30 if rows else 150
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
        return concluded(self.call, kind, rule, course, self.is_scaling, self.asked == "ridge")

    def failed(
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
        rules_for = self._elaborate_rules if is_elaborate else self.rules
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
                        return self.failed(
                            kind, differing(cause, parting, course), paths_of(right, wrong, course)
                        )
        return None
