"""What lme4's random terms mean: `(1 + t | g)`, `(t || g)`, `(1 | a/b)` and `(1 | a:b)`.

Each becomes products of its grouping's columns with the terms before its bar. The products that
share a covariance matrix share their nodes for the grouping.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from steepest.errors import InputError
from steepest.formula.terms.group import GROUP
from steepest.reading.syntax import Node

Product = frozenset[Node]


class RandomTerms:
    def __init__(self, resolve: Callable[[Node], Node]) -> None:
        self.resolve = resolve
        self.written: list[str] = []
        self.products: dict[Product, str] = {}  # with the term in which each was written
        self._effects: dict[tuple[frozenset[Node], Product], str] = {}
        self._covariances = 0

    def add(self, node: Node, effects: Sequence[Product]) -> tuple[list[Node], list[Product]]:
        """Return the grouping's nodes and the products. An empty effect is the intercept."""
        written = f"({node.written})"
        if not effects:
            raise InputError(f"{written} has nothing that varies by group. Write 1 before the |.")
        # The parser reads both kinds of bar alike, as they are alike in a condition.
        is_double = node.written.count("||") > sum(part.written.count("||") for part in node.parts)
        sharing = [[effect] for effect in effects] if is_double else [list(effects)]
        nodes, products = [], []
        for columns in self._groupings(node.parts[1], written):
            for correlated in sharing:
                number = Node("number", str(self._covariances))
                grouping = [Node("call", GROUP, (column, number), written) for column in columns]
                self._covariances += 1
                nodes += grouping
                for effect in correlated:
                    self._require_new(frozenset(columns), effect, written)
                    products.append(effect.union(grouping))
        self.written.append(written)
        self.products |= dict.fromkeys(products, written)
        return nodes, products

    def _groupings(self, node: Node, written: str) -> list[list[Node]]:
        """Return the columns of each grouping. `a/b` is both `a` and `a:b`."""
        node = node.bare
        if node.is_operator("/", ":"):
            left, right = (self._groupings(part, written) for part in node.parts)
            inner = [list(dict.fromkeys([*left[-1], *columns])) for columns in right]
            if node.value == "/":
                return [*left, *inner]
            if len(left) == len(right) == 1:
                return inner
        elif node.is_call("factor", "as.factor", "C") and len(node.parts) == 1:
            return self._groupings(node.parts[0], written)
        elif node.kind == "name":
            return [[self.resolve(node)]]
        raise InputError(
            f"In {written}, {node.written!r} is not understood as groups. Write a column, a:b for "
            "their combinations, or a/b for b within a. Crossed groups are (1 | a) + (1 | b)."
        )

    def _require_new(self, columns: frozenset[Node], effect: Product, written: str) -> None:
        if earlier := self._effects.get((columns, effect)):
            raise InputError(
                f"{earlier} and {written} give the same groups the same effect twice, and the two "
                "variances cannot be told apart. A term before | brings an intercept with it, "
                "unless it is written as in (0 + t | g)."
            )
        self._effects[columns, effect] = written

    def require_added(self, products: Sequence[Product]) -> None:
        """Refuse a formula that crosses a random term with another, or that subtracts one."""
        grouped = {product for product in products if any(n.is_call(GROUP) for n in product)}
        if strays := grouped ^ self.products.keys():
            written = next(node.written for node in strays.pop() if node.is_call(GROUP))
            raise InputError(
                f"{written} can only be added to the other terms. For a slope that varies by "
                "group, write it before the bar, as in (1 + t | g)."
            )


def grouping_columns(node: Node) -> set[str]:
    """Return the columns after any bar in a formula's terms, for which "." does not stand."""
    return {name for part in node.walk() if part.is_operator("|") for name in part.parts[1].columns}
