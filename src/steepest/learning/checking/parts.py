"""Finds the parts of a script that can be checked, and accounts for every one of them."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from steepest.errors import InputError, listing
from steepest.learning.checking.code import Code
from steepest.learning.checking.findings import Finding, Review
from steepest.learning.checking.loading import MODULE, Script
from steepest.learning.checking.pieces import piece_named
from steepest.learning.checking.roles import guesses, plain
from steepest.learning.checking.sandbox import Sandbox
from steepest.learning.checking.watching import Watch, sites_in, takes_steps

_TRAINS = (
    r"(?!.*(plot|split|test|load)).*(desc|ascen|train|fit|learn|gd|regress|perceptron|adaline"
    r"|optimi|solve|normal_?eq|ridge|ols|least|model|step|update).*"
)
_NEVER = r"main|.*(plot|draw|show|visuali|load|read|split|demo|test|eval|accuracy|generat|animat).*"


def trains(code: Code) -> bool:
    if code.is_class:
        is_helper = re.search("(?i)scaler|encoder|normali|dataset", code.name)
        return code.trainer is not None and bool(code.methods) and not is_helper
    if next(guesses({}, code.fitting, {}), None) is None or re.fullmatch(_NEVER, code.name.lower()):
        return False
    is_named = bool(re.fullmatch(_TRAINS, plain(code.name)) and code.fitting)
    has_loop = len(code.fitting) > 1 and code.has_loop
    return _is_paced(code) or ((is_named or has_loop) and not piece_named(code.name))


def _is_paced(code: Code) -> bool:
    roles = next(guesses(code.making, code.fitting, {}), None)
    return bool(roles and roles.doubt <= 2 and ("rate" in roles or "epochs" in roles))


def _functions_of(code: Code) -> set[str]:
    return {function.__qualname__ for function in code.functions}


class Parts:
    def __init__(self, script: Script, sandbox: Sandbox, review: Callable[[Code], Review]) -> None:
        self.script, self.sandbox, self.review = script, sandbox, review
        self.reviews: dict[str, Review] = {}
        self.used: set[str] = set()  # These functions took part in steps that were checked.
        self.minor: set[str] = set()  # If these cannot be checked, that is only mentioned.

    def review_all(self, wanted: str) -> list[Review]:
        """Review the definition of this name, or everything if the name is empty."""
        defined = {
            name: Code(value, self.script, name)
            for name, value in self.script.names.items()
            if (inspect.isclass(value) or inspect.isfunction(value))
            and (name == wanted or (value.__module__ == MODULE and not wanted))
        }
        if wanted and not defined:
            return [self._absent(wanted)]
        trainers = [code for code in defined.values() if wanted or trains(code)]
        # A caller comes before its helpers, which are then checked by being used.
        for code in sorted(trainers, key=lambda code: -len(code.functions) * (not code.is_class)):
            if code.name not in self.used:
                self._add(self.review(code), code)
        self._watch(wanted)
        has_trainer = bool(self.reviews)
        for name, code in defined.items():
            piece = None if code.is_class or code in trainers else piece_named(name)
            # The steps show nothing of a cost, which they do not depend on.
            if piece and (name not in self.used or piece == "a cost"):
                self.reviews[name] = self.review(code)
                self.minor |= {name} if has_trainer else set()
        for code in trainers:
            if not _is_paced(code) or self.used & _functions_of(code):
                self.minor.add(code.name)
        return self._accounted()

    def _add(self, review: Review, code: Code | None) -> None:
        self.reviews[review.name] = review
        if code and review.is_checked:
            self.used |= _functions_of(code)

    def _watch(self, wanted: str) -> None:
        """Check the loops that no call has reached."""
        checked = {name for name, review in self.reviews.items() if review.is_checked}
        sites = [
            site
            for site in sites_in(self.script.statements)
            if site.function not in checked | self.used
            and wanted in ("", site.function)
            and not piece_named(site.function)
            and (takes_steps(site) or not checked)
        ]
        outcomes = Watch(self.script, self.sandbox, self.review).reviews(sites)
        for site, (review, code) in outcomes.items():
            if review.is_checked:
                self._add(review, code)
                # The loop has answered for the function that it is in, and for those it calls.
                called = _functions_of(code) if code else ()
                for name in (site.function, *called):
                    if name in self.reviews and not self.reviews[name].is_checked:
                        del self.reviews[name]
            elif takes_steps(site) and site.function not in self.reviews:
                self._add(review, code)
                self.minor |= set() if review._paths else {review.name}
        for site in sites:
            is_incidental = site.function != "main" and re.fullmatch(_NEVER, site.function.lower())
            is_known = site in outcomes or site.function in self.reviews
            if takes_steps(site) and not (is_known or is_incidental):
                message = f"The script does not reach it. Call {site.function} at the top level."
                self.reviews[site.name] = Review.unchecked(site.name, "not called", message)
                self.minor.add(site.name)

    def _accounted(self) -> list[Review]:
        """Return the reviews, with the first one naming whatever has none of its own."""
        reviews = sorted(self.reviews.values(), key=lambda review: not review.is_checked)
        if not reviews:
            return [self._absent("")]
        shown = [review for review in reviews if review.is_checked or review.name not in self.minor]
        shown = shown or reviews[:1]
        # A piece that passes must not speak for a file whose training could not be checked.
        pieces = {r.name for r in shown if r.ok and piece_named(r.name) and r.name in self.minor}
        if len(pieces) == len(shown):
            shown = [review for review in reviews if not review.is_checked][:1] + shown
        names = {review.name for review in shown}
        unread = [fault for fault in self.script.faults if "SyntaxError" in fault.said]
        missed = [
            *(
                f"{review.name.replace('The loop', 'the loop')}, which could not be matched"
                for review in reviews
                if review.name not in names
            ),
            *(f"the cell with line {fault.line}, which Python cannot read" for fault in unread),
        ]
        return [replace(shown[0], not_checked=(*shown[0].not_checked, *missed)), *shown[1:]]

    def _absent(self, wanted: str) -> Review:
        """Explain why there is nothing to check."""
        script = self.script
        name = wanted or Path(script.names["__file__"]).name
        for fault in script.faults[:1]:
            is_unreadable = re.match(r"(Syntax|Indentation|Tab)Error", fault.said)
            finding = Finding(fault.cause, str(fault), line=fault.line)
            is_evidence = bool(is_unreadable and not script.is_notebook)
            return Review(name, None, findings=[finding], is_checked=is_evidence)
        if wanted:
            names = [n for n, v in script.names.items() if getattr(v, "__module__", "") == MODULE]
            raise InputError(
                f"There is no class or function {wanted!r} in it. "
                f"It has {listing(names) or 'none'}."
            )
        message = (
            "No class, function or loop that trains a linear model was found. Write one such as "
            "fit(X, y, rate, epochs), which returns the weights."
        )
        return Review.unchecked(name, "nothing to check", message)
