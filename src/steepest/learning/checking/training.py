"""Gives the verdict on a class or function that trains a model."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from steepest.learning.checking.call import Call
from steepest.learning.checking.closed import review_closed_form
from steepest.learning.checking.code import Code
from steepest.learning.checking.crashes import review_of_crashes, review_of_shapes
from steepest.learning.checking.findings import Review
from steepest.learning.checking.probes import uses_every_column
from steepest.learning.checking.sandbox import Crash, Sandbox
from steepest.learning.checking.search import Search
from steepest.learning.checking.steps import Steps
from steepest.learning.checking.symptoms import by_symptoms

_MOST_FOLLOWED = 12  # This counts only the ways of calling the code that run.
_MOST_DIAGNOSED = 3
_NO_STEPS = "Its steps could not be followed"
_GIVE_A_PACE = (
    "If it descends, make it a function of X, y, the rate and the epochs, or name those with "
    "--rate and --epochs."
)
# These faults depend on how the code is called, as do faults in predicting.
_DEPEND_ON_THE_CALL = ("broadcast", "never updated")


def review_training(
    code: Code, asked: str | None, told: Mapping[str, str], sandbox: Sandbox
) -> Review:
    """Review code that trains a model.

    It passes if some way of calling it is right. It fails only on evidence of a mistake.
    """
    search, trial = Search(code, told, sandbox), _Trial(asked)
    for calls in itertools.islice(search.calls(trial.admits), _MOST_FOLLOWED):
        for call in calls:
            try:
                if (review := trial.follow(call)) is not None:
                    return _trusted(review, code)
            except Crash as crash:
                search.crashes.append((call, crash))
            except (ValueError, TypeError, IndexError):
                # The results have a shape that no rule has.
                pass
    if trial.faults:
        return _trusted(trial.faults[0], code)
    followed = [steps for steps in trial.followed if trial.admits(steps.call)]
    # Code that crashes on plain arrays may run on a frame or a single column, to no purpose.
    if (review := review_of_shapes(search, [steps.call.form for steps in followed])) is not None:
        return review
    for steps in sorted(followed, key=trial.doubt_about)[:1]:
        with contextlib.suppress(Crash):
            if (review := by_symptoms(steps)) is not None:
                if _is_sure(steps.call):
                    return _trusted(review, code)
                if steps.call.has_rate and review.findings[0].cause == "unknown":
                    return replace(review, is_checked=False)
                return Review.unchecked(code.name, "no steps", f"{_NO_STEPS}. {_GIVE_A_PACE}")
    if trial.has_no_steps and not followed:
        message = (
            f"{_NO_STEPS}, and its answer is not that of least squares or ridge. {_GIVE_A_PACE}"
        )
        return Review.unchecked(code.name, "no steps", message)
    return review_of_crashes(search)


class _Trial:
    """A trial keeps what the calls so far have shown."""

    def __init__(self, asked: str | None) -> None:
        self.asked = asked
        self.followed = list[Steps]()
        self.faults = list[Review]()
        self.is_general = self.is_plainly_general = self.has_own_bias = self.has_no_steps = False

    def admits(self, call: Call) -> bool:
        """Say whether this call is worth following, given what earlier ones have shown.

        A mistake can vanish with a single column, or with ones in place of the bias.
        """
        form = call.form
        worked = [steps.call for steps in self.followed if steps.shaped]
        if any(not earlier.roles.doubt for earlier in worked) and call.roles.doubt >= 2:
            return False  # Plain names that work are not second-guessed.
        if form.is_signed and any(not earlier.form.is_signed for earlier in worked):
            return False  # Code that takes labels of 0 and 1 has been given ±1 too.
        if form.container != "array":
            # A frame adds nothing once arrays have run, and no container does once they are right.
            ran = any(earlier.form.container == "array" for earlier in worked)
            is_right = any(fault.conventions for fault in self.faults)
            if is_right or (ran and form.container == "frame"):
                return False
        # Code for a single x runs on any number of columns in some layouts, by broadcasting.
        is_general = self.is_plainly_general if form.is_flat else self.is_general
        return not ((is_general and form.widths != (3, 2)) or (self.has_own_bias and form.has_ones))

    def doubt_about(self, steps: Steps) -> tuple[float, bool, bool]:
        """Return a key that sorts the most trustworthy call first.

        Code for a single x may also run on several columns, by mere broadcasting.
        """
        is_idly_wide = not (self.is_general or steps.call.form.is_flat)
        return steps.call.roles.doubt, not steps.shaped, is_idly_wide

    def follow(self, call: Call) -> Review | None:
        """Return the verdict, if this call settles it."""
        if (
            not (call.has_rate and call.has_epochs)
            and (review := review_closed_form(call)) is not None
        ):
            return review
        if not call.has_epochs:
            self.has_no_steps = True
            return None
        steps = Steps(call, self.asked)
        review = steps.valid()
        if (
            review is None
            and sum(bool(earlier.shaped) for earlier in self.followed) < _MOST_DIAGNOSED
        ):
            attempts: list[Callable[[], Review | None]] = [
                steps.mistaken,
                partial(steps.valid, is_elaborate=True),
                steps.falling,
            ]
            if not self.is_general:
                attempts.append(partial(steps.mistaken, is_elaborate=True))
            verdicts = (attempt() for attempt in attempts)
            review = next((verdict for verdict in verdicts if verdict is not None), None)
        self.followed.append(steps)
        if steps.shaped and call.form.widths == (3, 2) and not call.form.has_ones:
            self.is_general |= uses_every_column(call, call.form.problems[0])
            is_plain = call.form.y_axis == "flat" and not call.form.is_transposed
            self.is_plainly_general |= self.is_general and is_plain and call.pace.loop != "row"
            self.has_own_bias |= steps.shaped[0][0].biases() == ["apart"]
        if review is None or review.ok:
            return review
        cause = review.findings[0].cause
        if cause == "penalty ignored" and call.roles.doubt and "ridge" not in call.name.lower():
            return None  # That parameter may be something other than a penalty.
        if cause in _DEPEND_ON_THE_CALL or not review.is_checked or review.findings[0].step is None:
            self.faults.append(review)
            return None
        return review


def _is_sure(call: Call) -> bool:
    """Say whether a symptom can be blamed on the code, and not on a guess of ours."""
    return (
        call.roles.doubt <= 1.5
        and not (call.functions or call.form.is_transposed)
        and call.pace.loop not in ("row", "epoch")
        and (call.has_rate or ("epochs" in call.roles and not call.code.is_lifted))
    )


def _trusted(review: Review, code: Code) -> Review:
    """Return the review, marked as not checked if the script's globals may explain its fault.

    A count or an array that was set for the author's own data need not suit ours.
    """
    script = None if code.is_lifted else code.script
    names = sorted(
        name
        for name in (code.read_globals & script.values if script else ())
        if name not in code.globals
        or not (
            callable(value := code.globals[name])
            or isinstance(value, float)
            or hasattr(value, "permutation")
        )
    )
    if (
        review.ok
        or not names
        or review.findings[0].cause
        not in (
            "wrong count",
            "unknown",
            "never updated",
            "broadcast",
        )
    ):
        return review
    remark = (
        f"It reads {', '.join(names)} from outside, which may be the only reason. Pass that in, "
        "or work it out from X."
    )
    return replace(review, remarks=[*review.remarks, remark], is_checked=False)
