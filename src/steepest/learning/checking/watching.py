"""Runs a script up to its loops, to see what they start from, and then checks each loop."""

from __future__ import annotations

import ast
import contextlib
import copy
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any
from unittest import mock

import numpy as np

from steepest.errors import listing
from steepest.learning.checking import stand_ins
from steepest.learning.checking.code import Code
from steepest.learning.checking.findings import Finding, Review
from steepest.learning.checking.layouts import layouts
from steepest.learning.checking.loading import Script, execute, names_in
from steepest.learning.checking.loops import Loop, Site, places_in
from steepest.learning.checking.mirror import offline
from steepest.learning.checking.results import numbers_in
from steepest.learning.checking.sandbox import Crash, Sandbox

_WIDTHS = (2, 3, 4, 5)  # A table that stands in for an absent file is tried at these widths.
_LAST_LINES = 2000  # The last loop runs for this long, to show whether it crashes.
_OWN_FAULTS = r"(?!.*(Nothing|_Bar))(Value|Index|Type|UFuncType)Error"
_NO_DATA = (
    "It reads no rows with a target for each, so it does not seem to train a linear model. Keep X "
    "and y in arrays, lists or one table."
)


def sites_in(
    body: Iterable[ast.AST], function: str = "", before: list[ast.Assign] | None = None
) -> Iterator[Site]:
    """Yield the outermost loops. `before` gathers the assignments that precede each."""
    before = [] if before is None else before
    for node in body:
        if isinstance(node, ast.For | ast.While):
            if not any(isinstance(part, ast.Yield) for part in ast.walk(node)):
                inner = sites_in(node.body, function, list(before))
                yield Site(node, function, list(before), list(inner))
        elif isinstance(node, ast.FunctionDef):
            yield from sites_in(node.body, node.name)
        elif isinstance(node, ast.ClassDef):
            for method in node.body:
                yield from sites_in(getattr(method, "body", ()), node.name)
        elif isinstance(node, ast.Assign):
            before.append(node)
        elif isinstance(node, ast.stmt):
            yield from sites_in(ast.iter_child_nodes(node), function, before)


def takes_steps(site: Site) -> bool:
    """Say whether a value passes from turn to turn, through a product or through a call."""
    if not any(part.updated for part in _with_inner([site])):
        return False
    for node in (node for statement in site.node.body for node in ast.walk(statement)):
        is_call = isinstance(node, ast.Assign) and isinstance(node.value, ast.Call)
        if isinstance(node, ast.Mult | ast.MatMult) or (
            is_call and names_in(node, ast.Store) & names_in(node, ast.Load)
        ):
            return True
    return False


def _with_inner(sites: Iterable[Site]) -> Iterator[Site]:
    for site in sites:
        yield site
        yield from _with_inner(site.inner)


def _spans(site: Site, crash: Crash) -> bool:
    return site.node.lineno <= (crash.line or 0) <= (site.node.end_lineno or 0)


class Watch:
    def __init__(self, script: Script, sandbox: Sandbox, review: Callable[[Code], Review]) -> None:
        self.script, self.sandbox, self.review = script, sandbox, review
        self.absent: list[str] = []
        self.crashes: list[Crash] = []
        self.faults: dict[Site, Crash] = {}  # These loops crash on the script's own data.

    def reviews(self, sites: list[Site]) -> dict[Site, tuple[Review, Code | None]]:
        """Review each loop that the script reaches, and any at its top level that it does not."""
        outcomes: dict[Site, tuple[Review, Code | None]] = {}
        for width in _WIDTHS:
            left = [s for s in sites if s not in outcomes or not outcomes[s][0].is_checked]
            if not left or (width != _WIDTHS[0] and not self.absent):
                break
            self._run_up_to(list(_with_inner(left)), width)
            for site in left:
                if site.namespace or not site.function:
                    outcome = self._outcome(site)
                    if site not in outcomes or outcome[0].is_checked:
                        outcomes[site] = outcome
        return outcomes

    def _run_up_to(self, sites: list[Site], width: int) -> None:
        script, waiting = self.script, {site.node.lineno: site for site in sites}

        reached: list[Site] = []

        def entered(line: int, variables: dict[str, Any]) -> None:
            if site := waiting.pop(line, None):
                site.enter(script.names | variables, script)
                reached.append(site)
                if not waiting:
                    self.sandbox.allowed = self.sandbox.count + _LAST_LINES

        tree = _Announcing(set(waiting)).visit(ast.Module(copy.deepcopy(script.statements), []))
        script.names["_entered"], self.crashes = entered, []
        with (
            stand_ins.for_absent_files(ast.unparse(tree), width) as self.absent,
            offline(),
        ):
            while waiting and tree.body:
                statement = tree.body.pop(0)
                if isinstance(statement, ast.If) and "__main__" in ast.unparse(statement.test):
                    tree.body[:0] = statement.body
                    continue
                reached.clear()
                try:
                    execute(statement, script, self.sandbox, share=0.25)
                except Crash as crash:  # The loops may not need whatever that was to do.
                    if not (self.crashes or self.absent) and re.match(_OWN_FAULTS, crash.said):
                        self.faults |= {site: crash for site in reached if _spans(site, crash)}
                    self.crashes += [crash] if crash.cause != "never ends" else []
        script.names["_entered"] = lambda *_: None

    def _outcome(self, site: Site) -> tuple[Review, Code | None]:
        if crash := self.faults.get(site):
            finding = Finding(crash.cause, str(crash), line=crash.line)
            return Review(site.name, None, findings=[finding]), None
        review, loop = self._by_any_layout(site)
        if review.is_checked and all(f.cause != "one epoch only" for f in review.findings):
            return review, loop
        if loop and (rounding := self._rounding(loop)):
            return Review(site.name, None, findings=[rounding]), loop
        # The outer loop may only repeat the training, as for several rates.
        for inner in site.inner:
            if inner.namespace and not (loop and inner.goes_over_rows(loop.data)):
                outcome = self._outcome(inner)
                if outcome[0].is_checked and not getattr(outcome[1], "is_one_pass", False):
                    return outcome
        return review, loop

    def _by_any_layout(self, site: Site) -> tuple[Review, Loop | None]:
        values = {place: holder[place[-1]] for place, holder in places_in(site.entry).items()}
        outcomes: list[tuple[Review, Loop | None]] = []
        for layout in layouts(values, site.updated):
            # A small number that equals the count of rows may be something else, like a width.
            for swaps_count in (True, False)[: 1 + (layout.rows <= max(4, len(layout.inputs)))]:
                loop = Loop(site, layout, self.script, swaps_count)
                if not self.absent:
                    loop.targets = set(layout.table[:, layout.target].tolist())
                review = self.review(loop)
                outcomes.append((replace(review, remarks=self._remarks(review, loop)), loop))
            if checked := [outcome for outcome in outcomes if outcome[0].is_checked]:
                return max(checked, key=lambda outcome: outcome[0].ok)
        if self.crashes and not any(review._paths for review, _ in outcomes):
            crash = self.crashes[0]
            message = f"The script was run to see what the loop starts from. {crash}"
            return Review.unchecked(site.name, crash.cause, message, crash.line), None
        return outcomes[0] if outcomes else (Review.unchecked(site.name, "no data", _NO_DATA), None)

    def _rounding(self, loop: Loop) -> Finding | None:
        """Report weights that are integers, if the same loop passes once they are floats."""
        entry = loop.site.entry
        for name in sorted(loop.site.updated - loop.data):
            if isinstance(entry.get(name), np.ndarray) and entry[name].dtype.kind == "i":
                with mock.patch.dict(entry, {name: entry[name].astype(float)}):
                    if self._by_any_layout(loop.site)[0].ok:
                        message = (
                            f"{name} holds integers, so each step is rounded. Start it as floats."
                        )
                        return Finding("integer weights", message, 1, name)
        return None

    def _remarks(self, review: Review, loop: Loop) -> list[str]:
        data = listing(".".join(place) for place in loop.layout.variables)
        remark = f"The script was run up to the loop, which was then given other rows as {data}."
        if self.absent:
            remark += f" A made-up table stood in for {self.absent[0]}, which is not here."
        elif review.ok and self._diverges(loop):
            remark += (
                " On its own rows the weights blow up. Lower the rate, or standardise the columns."
            )
        return [*review.remarks, remark]

    def _diverges(self, loop: Loop) -> bool:
        """Say whether a number that the loop updates grows a thousandfold, and then again."""
        with contextlib.suppress(Crash):
            sizes = []
            for epochs in (2, 30, 60):
                learnt = self.sandbox.run(lambda k=epochs: loop.run_with({}, k), 0.1)  # type: ignore[misc]
                updated = {name: learnt.get(name) for name in loop.site.updated}
                arrays = [array.ravel() for _, array in numbers_in(updated, "")]
                sizes.append(np.abs(np.concatenate([[0], *arrays])).max())
            return bool(np.isnan(sizes[2]) or sizes[2] >= 1e3 * sizes[1] > 1e6 * sizes[0])
        return False


class _Announcing(ast.NodeTransformer):
    """This rewrite makes the loops at these lines hand over their variables before they start."""

    def __init__(self, lines: set[int]) -> None:
        self.lines = lines

    def visit(self, node: Any) -> Any:
        self.generic_visit(node)
        if isinstance(node, ast.For | ast.While) and node.lineno in self.lines:
            block: Any = ast.parse(f"if True: _entered({node.lineno}, locals())").body[0]
            block.body.append(node)
            return block
        return node
