"""Lifts a loop out of its script, so that it can be called like any function that trains."""

from __future__ import annotations

import ast
import copy
import inspect
import itertools
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from steepest.learning.checking.code import REQUIRED, Code, methods_of
from steepest.learning.checking.layouts import Layout, Place
from steepest.learning.checking.loading import MODULE, Script, compiled, globals_read, names_in
from steepest.learning.checking.problems import Array, Form
from steepest.learning.checking.results import is_named_as_learnt
from steepest.learning.checking.roles import is_spelt_as


@dataclass(eq=False)
class Site:
    """A site is a loop where it is written, with the variables that it met when first reached."""

    node: ast.For | ast.While
    function: str  # This is empty at the top level of the script.
    assignments: list[ast.Assign]  # These come before the loop, in the same scope.
    inner: list[Site] = field(default_factory=list)
    namespace: dict[str, Any] = field(default_factory=dict)
    # These are copies of the values that the loop reads before it sets them.
    entry: dict[str, Any] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return f"The loop at line {self.node.lineno}" + f" in {self.function}" * bool(self.function)

    @cached_property
    def first_uses(self) -> dict[str, type]:
        uses: dict[str, type] = {}
        for name, use in _uses(self.node):
            uses.setdefault(name, use)
        return uses

    @cached_property
    def updated(self) -> set[str]:
        """Return the names whose values pass from one turn to the next, and are changed."""
        stores = (
            node
            for node in ast.walk(self.node)
            if isinstance(getattr(node, "ctx", None), ast.Store)
        )
        changed = {ast.unparse(node).partition("[")[0].partition(".")[0] for node in stores}
        return {name for name in changed if self.first_uses.get(name) is ast.Load}

    def enter(self, namespace: dict[str, Any], script: Script) -> None:
        self.namespace = namespace
        read = [name for name, use in self.first_uses.items() if use is ast.Load]
        # The list grows as it is walked, by the globals of each function and class that it names.
        for name in read:
            title = getattr(namespace.get(name), "__name__", type(namespace.get(name)).__name__)
            for statement in script.statements:
                if getattr(statement, "name", None) == title:
                    read += sorted(globals_read(statement) - {*read, *self.first_uses})
        values = {name: namespace[name] for name in read if name in namespace}
        self.entry = copy.deepcopy({n: v for n, v in values.items() if _is_value(v)})

    def goes_over_rows(self, data: set[str]) -> bool:
        """Say whether one turn takes a row or a batch, and not a whole epoch."""
        if isinstance(self.node, ast.While):
            return False
        counters = names_in(self.node.target, ast.Store)
        picks = (
            counters & names_in(node.slice, ast.Load) and data & names_in(node.value, ast.Load)
            for node in ast.walk(self.node)
            if isinstance(node, ast.Subscript) and not isinstance(node.slice, ast.BinOp)
        )
        has_stride = len(getattr(self.node.iter, "args", ())) == 3
        return bool(data & names_in(self.node.iter, ast.Load)) or has_stride or any(picks)


def _uses(node: ast.AST) -> Iterator[tuple[str, type]]:
    """Yield each name with whether it is read or set, in the order in which Python meets them."""
    if isinstance(node, ast.Name):
        yield node.id, type(node.ctx)
    if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
        yield node.target.id, ast.Load
    if isinstance(node, ast.ListComp | ast.GeneratorExp):
        own = names_in(node, ast.Store)
        parts = (use for part in ast.iter_child_nodes(node) for use in _uses(part))
        yield from (use for use in parts if use[0] not in own)
        return
    first = node.value if isinstance(node, ast.Assign) else getattr(node, "iter", None)
    for part in sorted(ast.iter_child_nodes(node), key=lambda part: part is not first):
        yield from _uses(part)


def _is_own_object(value: Any) -> bool:
    return type(value).__module__ == MODULE and hasattr(value, "__dict__")


def _is_value(value: Any) -> bool:
    return _is_own_object(value) or not (callable(value) or inspect.ismodule(value))


def places_in(values: dict[str, Any]) -> dict[Place, dict[str, Any]]:
    """Return the dict that holds each variable, and each part of a dict or an object among them."""
    places: dict[Place, dict[str, Any]] = {(name,): values for name in values}
    for name, value in values.items():
        parts = vars(value) if _is_own_object(value) else value
        if isinstance(parts, dict):
            places |= {(name, key): parts for key in parts if isinstance(key, str)}
    return places


def _turns(over: Iterable[Any], count: int) -> Iterable[Any]:
    if isinstance(over, range):
        return range(over.start, over.start + count * over.step, over.step)
    return itertools.islice(over, count)


class Loop(Code):
    """Each call starts from the variables that the loop met, with our rows in place of its own.

    If `swaps_count` is set, any number equal to the count of its rows becomes the count of ours.
    """

    def __init__(self, site: Site, layout: Layout, script: Script, swaps_count: bool) -> None:
        self.site, self.layout, self.swaps_count = site, layout, swaps_count
        self.data = {place[0] for place in layout.variables}
        self.is_one_pass = site.goes_over_rows(self.data)
        header = site.node.iter if isinstance(site.node, ast.For) else site.node.test
        self.counters = set() if self.is_one_pass else set(map(ast.unparse, ast.walk(header)))
        script.names |= site.namespace
        exec(compiled(self._definition(), script), script.names)
        self.lifted = script.names["_lifted"]
        super().__init__(self.lifted, script)
        for value in filter(_is_own_object, site.entry.values()):
            self.roots += methods_of(type(value)).values()
        self.name, self.target, self.is_lifted = site.name, self.run, True
        self.fitting = dict.fromkeys(("X", "y", "epochs"), REQUIRED)
        names = site.first_uses.keys() - self.data
        self.has_velocity = any("velocity" in name or "momentum" in name for name in names)
        width = int(layout.inputs.sum())
        self.form = Form((width, width))

    def _definition(self) -> ast.stmt:
        """Write the loop as a function that takes its number of turns."""
        loop: Any = copy.deepcopy(self.site.node)
        derived = self._derived()
        for name in (name for node in derived for name in names_in(node, ast.Load)):
            if isinstance(value := self.site.namespace.get(name), int | float):
                self.site.entry.setdefault(name, value)
        stored = {name for node in (loop, *derived) for name in names_in(node, ast.Store)}
        function: Any = _written(
            f"def _lifted(_turns, _count):\n global {', '.join({'_', *stored})}\n"
            " for _turn in range(_count): pass",
            loop,
        )
        if self.is_one_pass:
            function.body[1].body = [loop]
        elif isinstance(loop, ast.While):
            stop: Any = _written(f"if not ({ast.unparse(loop.test)}): break", loop)
            function.body[1].body = [stop, *loop.body]
        else:
            loop.iter = _written(f"_turns({ast.unparse(loop.iter)}, _count)", loop).value
            function.body[1] = loop
        function.body[1:1] = derived
        return function

    def _derived(self) -> list[ast.Assign]:
        """Return the earlier assignments that follow from the data, such as n = len(y)."""
        site, rows = self.site, self.layout.rows
        counts = {n for n, v in site.namespace.items() if isinstance(v, int | float) and v == rows}
        changed = self.data | (counts - self.counters if self.swaps_count else set())
        weights = {
            n for n in site.updated if getattr(site.entry.get(n), "shape", ())[:1] != (rows,)
        }
        needed, last = set(site.entry) - self.data - weights, list[ast.Assign]()
        for assignment in reversed(site.assignments):
            targets, sources = names_in(assignment, ast.Store), names_in(assignment, ast.Load)
            if targets & needed and not targets & (sources | self.data | weights):
                last.insert(0, assignment)
                needed |= sources - self.data
            needed -= targets
        derived = []
        for assignment in last:
            if names_in(assignment, ast.Load) & changed:
                derived.append(assignment)
                changed |= names_in(assignment, ast.Store)
        return derived

    def holders(self) -> Iterator[tuple[Any, str, Any]]:
        for place, holder in places_in(self.site.entry).items():
            is_rate = is_spelt_as("rate", place[-1]) or place[-1] == "alpha"  # It may decay.
            if is_rate or ".".join(place) not in self.counters | self.site.updated:
                yield holder, place[-1], holder[place[-1]]

    def numbers_besides(self, parameters: Container[str]) -> list[float]:
        return [
            number for number in super().numbers_besides(parameters) if number != self.layout.rows
        ]

    def run(self, X: Array, y: Array, epochs: int) -> dict[str, Any]:
        rows = self.layout.rows
        swaps = [(rows, len(y)), (float(rows), float(len(y)))] if self.swaps_count else []
        with self.with_numbers(swaps):
            return self.run_with(self.layout.filled(X, y), epochs)

    def run_with(self, data: dict[Place, Any], epochs: int) -> dict[str, Any]:
        """Run the loop, and return those of its variables that may be what it learns."""
        # The memo spares the copying of data that is about to be replaced.
        memo = {id(self.layout.variables[place]): value for place, value in data.items()}
        self.globals.update(copy.deepcopy(self.site.entry, memo))
        self.lifted(_turns, epochs)
        return {
            name: self.globals[name]
            for name in self.site.entry
            if (name,) not in self.layout.variables and self._may_be_learnt(name)
        }

    def _may_be_learnt(self, name: str) -> bool:
        """Tell weights and histories from settings and from other rows, such as held-out ones."""
        before, after = self.site.entry[name], self.globals[name]
        if isinstance(after, int | float) and name not in self.site.updated:
            # A helper may have changed it as a global, or it may be a bias that is never updated.
            is_count = type(after) is int and after != 0
            return not is_count and (after == 0 or after != before or is_named_as_learnt(name))
        size = getattr(after, "size", 0)
        return name in self.site.updated or size <= len(self.layout.inputs)


def _written(text: str, beside: ast.AST) -> Any:
    """Parse a statement of ours, and give it the line of the learner's that it belongs to."""
    statement = ast.parse(text).body[0]
    for node in ast.walk(statement):
        ast.copy_location(node, beside)
    return statement
