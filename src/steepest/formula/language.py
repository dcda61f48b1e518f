"""What a formula means: R's algebra of terms, and fixest's fixed effects."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

from steepest.errors import InputError, listing
from steepest.formula.indexing import factors_of_i
from steepest.formula.random_terms import RandomTerms, grouping_columns
from steepest.formula.smooth_settings import asks_for_levels, setting_of, shape_asked_for
from steepest.formula.terms import CALLED
from steepest.formula.terms.base import Call
from steepest.formula.terms.category import Category
from steepest.formula.terms.grids import GRIDS
from steepest.formula.terms.indexed import BY
from steepest.reading.expressions import CONSTANTS, constant
from steepest.reading.learnt import require_known_unless_learnt
from steepest.reading.syntax import Node

MAX_TERMS = 10_000
# These mark each side of a surface, by how many it has. No formula can spell them,
_AXES = {sides: Node("keyword", f"(axis of {sides})") for sides in GRIDS}
_AS_BASIS = Node("keyword", "(basis)")  # nor this, which marks an `re` that was written as bs='re'
_OF = "(of)"  # nor this, which ties what multiplies a curve to that curve
Product = frozenset[Node]  # a term, as the variables that it multiplies


@dataclass(frozen=True)
class Variable:
    expression: Node  # that gives its values
    call: Call | None = None  # and what is made of them, as by `poly`
    is_listed: bool = True  # False if only "." brought it in
    is_label: bool = False  # whether the formula says that it is labels


@dataclass
class Formula:
    target: Node
    variables: list[Variable] = field(default_factory=list)
    products: list[list[int]] = field(default_factory=list)  # in R's order: by how many variables
    has_intercept: bool = True
    offsets: list[Node] = field(default_factory=list)
    absorbed: list[list[str]] = field(default_factory=list)  # the columns of each fixed effect
    random: list[str] = field(default_factory=list)  # the random terms, as they were written
    instrumented: list[list[int]] = field(default_factory=list)  # these two are among `products`
    instruments: list[list[int]] = field(default_factory=list)

    @classmethod
    def of(cls, tree: Node, resolve: Callable[[Node], Node], others: Sequence[str]) -> Formula:
        """Build the formula that a parsed tree stands for.

        `resolve` matches a name with its column, and "." stands for `others`.
        """
        tree, instrumenting = _without_instruments(tree)
        if not tree.is_operator("~") or tree.parts[0].is_operator("~"):
            raise InputError("--formula needs one ~, as in 'price ~ area + town'.")
        left, right = tree.parts
        formula = cls(left.bare.with_names(resolve))
        if right.is_operator("|"):
            right, effects = right.parts
            formula.absorbed = [_columns_of(effect, resolve) for effect in _added(effects)]
        taken = {*formula.target.columns, *itertools.chain(*formula.absorbed)}
        taken |= grouping_columns(right)
        taken.update(name for part in instrumenting for name in part.columns)
        algebra = _Algebra(formula, resolve, [name for name in others if name not in taken])
        products = sorted(algebra.completed(algebra.terms(right)), key=len)
        instrumented, instruments = _instrument_terms(algebra, products, instrumenting)
        products += [*instrumented, *instruments]
        _require_few(len(products))
        algebra.random.require_added(products)
        formula.random = algebra.random.written
        used = set().union(*products)
        order = {node: k for k, node in enumerate(seen for seen in algebra.seen if seen in used)}
        formula.variables = [_variable(node, algebra.seen[node]) for node in order]
        formula.products = [sorted(order[node] for node in product) for product in products]
        last = len(products) - len(instruments)
        formula.instrumented = formula.products[last - len(instrumented) : last]
        formula.instruments = formula.products[last:]
        for product in formula.products:
            _require_uncrossed([formula.variables[k].call for k in product])
        return formula


def _without_instruments(tree: Node) -> tuple[Node, tuple[Node, ...]]:
    """Split `y ~ x | d ~ z` into `y ~ x`, and `d` with `z`."""
    if not (tree.is_operator("~") and tree.parts[0].is_operator("~")):
        return tree, ()
    main, instruments = tree.parts
    left, right = main.parts
    if not right.is_operator("|") or instruments.is_operator("|"):
        raise InputError(
            "Instruments come last, after a |, as in 'y ~ x | d ~ z' or 'y ~ x | firm | d ~ z'."
        )
    return replace(main, parts=(left, right.parts[0])), (right.parts[1], instruments)


def _instrument_terms(
    algebra: _Algebra, others: list[Product], parts: tuple[Node, ...]
) -> tuple[list[Product], list[Product]]:
    """Return the terms that are instrumented, and their instruments.

    A term that is among the others too, as the x of `d*x` is, stays there.
    """
    if not parts:
        return [], []
    instrumented, instruments = (
        [product for product in sorted(algebra.terms(part), key=len) if product not in others]
        for part in parts
    )
    if not (instrumented and instruments):
        raise InputError(
            "In 'y ~ x | d ~ z', neither d nor z may be among the terms x. Take "
            f"{parts[bool(instrumented)].written} out of those."
        )
    trusted = {
        name for product in others + instruments for node in product for name in node.columns
    }
    for product in instrumented:
        if trusted.issuperset(name for node in product for name in node.columns):
            name = ":".join(node.written for node in product)
            raise InputError(
                f"{name} is instrumented, but its columns are also in other terms or in the "
                "instruments. List every term that has them before the last ~, and nowhere else."
            )
    return instrumented, instruments


def _require_uncrossed(calls: list[Call | None]) -> None:
    penalised = [call for call in calls if call and CALLED[call.function].is_penalised]
    if groups := [call for call in penalised if CALLED[call.function].is_grouping]:
        if curves := [call for call in penalised if not CALLED[call.function].is_grouping]:
            raise InputError(
                f"In {groups[0].written}, {curves[0].written} cannot vary by group, as it has a "
                "penalty of its own. Write poly() or ns() there."
            )
        return
    is_surface = all(call and call.sides == len(calls) for call in calls)
    is_by_group = len(calls) == 2 and any(call and call.function == BY for call in calls)
    if penalised and len(calls) > 1 and not (is_surface or is_by_group):
        raise InputError(
            f"{penalised[0].written} cannot be crossed with another term. For a pair, write s(x, "
            "z); or for a curve for each level, s(x, by=g)."
        )


def _added(node: Node) -> Sequence[Node]:
    return node.parts if node.kind == "sum" and "-" not in node.value else [node]


def _columns_of(node: Node, resolve: Callable[[Node], Node]) -> list[str]:
    node = node.bare
    if node.is_operator("^", ":"):
        return [name for part in node.parts for name in _columns_of(part, resolve)]
    if node.is_call("factor", "as.factor", "C") and len(node.parts) == 1:
        return _columns_of(node.parts[0], resolve)
    if node.kind != "name":
        raise InputError(
            f"{node.written!r} is not understood after |. Name columns there, as in '| firm + "
            "year' or '| firm^year'."
        )
    return resolve(node).columns


class _Algebra:
    def __init__(
        self, formula: Formula, resolve: Callable[[Node], Node], others: list[str]
    ) -> None:
        self.formula, self.resolve, self.others = formula, resolve, others
        self.seen: dict[Node, bool] = {}  # each variable in order, and whether it was listed
        self.random = RandomTerms(resolve)

    def terms(self, node: Node, is_added: bool = True) -> list[Product]:
        if node.kind == "brackets":
            return self.terms(node.parts[0], is_added)
        if node.kind == "sum":
            return self._sum(node, is_added)
        if node.kind == "operator":
            return self._operation(node, is_added)
        if node.kind == "number" and float(node.value) in (0, 1):
            self.formula.has_intercept = bool(float(node.value)) == is_added
            return []
        if node.is_call("offset") and len(node.parts) == 1:
            self.formula.offsets.append(node.parts[0].with_names(self.resolve))
            return []
        if node.kind in ("number", "text"):
            raise InputError(
                f"{node.written!r} is not a term. Put arithmetic inside I(), and a column's name "
                "in `backticks`."
            )
        if node.kind == "name" and node.written == ".":
            nodes = [Node("name", name, written=name) for name in self.others]
            self.seen |= {column: False for column in nodes if column not in self.seen}
            return [frozenset([column]) for column in nodes]
        if node.is_call("s", "te"):
            return self._smooth(node)
        if node.is_call("i"):
            return self._product(factors_of_i(node))
        return self._single(node)

    def _product(self, nodes: Iterable[Node]) -> list[Product]:
        return [frozenset().union(*(self._single(node)[0] for node in nodes))]

    def _single(self, node: Node) -> list[Product]:
        node = _with_columns(node, self.resolve)
        self.seen[node] = True
        return [frozenset([node])]

    def _smooth(self, node: Node) -> list[Product]:
        columns = [part for part in node.parts if part.kind != "keyword"]
        settings = [part for part in node.parts if part.kind == "keyword"]
        are_columns = all(part.columns for part in columns) and len(set(columns)) == len(columns)
        if len(columns) not in (1, *_AXES) or not are_columns:
            raise InputError(
                f"{node.written!r} is not understood: s takes one column, or two or three "
                "different ones. Name a setting, as in s(x, k=10)."
            )
        if asks_for_levels(node):
            return self._single(Node("call", "re", (*columns, _AS_BASIS), node.written))
        shape, by = shape_asked_for(node), setting_of(node, "by")
        if len(columns) == 1:
            return self._curve(node, columns[0], shape, by)
        if shape or by:
            raise InputError(
                f"In {node.written!r}, only a curve of one column can have a shape, or by=. Write "
                "one for each column."
            )
        axis = _AXES[len(columns)]
        sides = (Node("call", "s", (column, *settings, axis), node.written) for column in columns)
        return self._product(sides)

    def _curve(self, call: Node, column: Node, shape: str | None, by: Node | None) -> list[Product]:
        """Return a curve, with any column that multiplies it as the second of its product."""
        settings = {part.value: part for part in call.parts if part.kind == "keyword"}
        for name, text in (("shape", shape), ("by", by.written if by else None)):
            if text:
                settings[name] = Node("keyword", name, (Node("text", text),), text)
        curve = Node("call", "s", (column, *settings.values()), call.written)
        if not by:
            return self._single(curve)
        if set(by.columns) <= CONSTANTS.keys() or _unlabelled(by) == column:
            raise InputError(f"In {call.written!r}, by must name another column, as in by=group.")
        own = Node("keyword", _OF, (Node("text", str(curve)),))
        return self._product([curve, Node("call", BY, (by, own), call.written)])

    def completed(self, products: list[Product]) -> list[Product]:
        return self._with_heights(self._without_free_curves(self._with_sides(products)))

    def _without_free_curves(self, products: list[Product]) -> list[Product]:
        """Take a column with a shaped curve out of ".", where its own term would undo the shape."""
        curves = (node for product in products for node in product if node.is_call("s"))
        shaped = {curve.parts[0] for curve in curves if setting_of(curve, "shape")}
        unwanted = [frozenset([node]) for node in shaped if self.seen.get(node) is False]
        return [product for product in products if product not in unwanted]

    def _with_heights(self, products: list[Product]) -> list[Product]:
        """Add the term of each column in a `by`, since its curves are all centred on zero."""
        alone = {
            _unlabelled(
                node.parts[0] if node.is_call("re", "s", "relevel") and node.parts else node
            )
            for product in products
            for node in product
            if len(product) == 1
        }
        alone |= {Node("name", names[0]) for names in self.formula.absorbed if len(names) == 1}
        used = set().union(*products)
        for by in [node.parts[0] for node in self.seen if node in used and node.is_call(BY)]:
            if _unlabelled(by) not in alone:
                alone.add(_unlabelled(by))
                products, self.seen[by] = [*products, frozenset([by])], True
        return products

    def _with_sides(self, products: list[Product]) -> list[Product]:
        """Add the effect of each column of a surface alone, as mgcv does."""
        used = set().union(*products)
        nodes = [node for node in self.seen if node in used]
        alone = {
            _unlabelled(n.parts[0])
            for n in nodes
            if n.is_call("s", "re") and n.parts and not _sides(n)
        }
        for side in filter(_sides, nodes):
            if (column := _unlabelled(side.parts[0])) not in alone:
                alone.add(column)
                main = Node(
                    "call", "s" if column == side.parts[0] else "re", (column,), side.written
                )
                products, self.seen[main] = [*products, frozenset([main])], True
        return products

    def _sum(self, node: Node, is_added: bool) -> list[Product]:
        products: dict[Product, None] = {}
        for sign, part in zip(node.value, node.parts):
            if sign == "+":
                products |= dict.fromkeys(self.terms(part, is_added))
            else:
                for product in self.terms(part, not is_added):
                    products.pop(product, None)
            _require_few(len(products))
        return list(products)

    def _operation(self, node: Node, is_added: bool) -> list[Product]:
        if len(node.parts) == 1 and node.value in "+-":
            products = self.terms(node.parts[0], is_added == (node.value == "+"))
            return products if node.value == "+" else []
        if node.is_operator("|"):
            return self._random(node)
        if not node.is_operator(":", "*", "/", "%in%", "^"):
            raise InputError(
                f"{node.written!r} is not understood as terms. If it is a test or arithmetic, "
                f"write I({node.written})."
            )
        left = self.terms(node.parts[0], is_added)
        if node.value == "^":
            return self._power(node, left)
        right = self.terms(node.parts[1], is_added)
        if node.value == "%in%":
            return _crossed(left, [frozenset().union(*right)])
        if node.value == "/":
            return _joined(left, _crossed([frozenset().union(*left)], right))
        if left == right and len(left) == 1:
            alone = node.parts[0].written
            raise InputError(
                f"In a formula, {node.value} crosses terms, so {node.written} would be just "
                f"{alone}. For a power, write I({alone}^2). Otherwise write {alone}."
            )
        both = _crossed(left, right)
        return both if node.value == ":" else _joined(left, right, both)

    def _random(self, node: Node) -> list[Product]:
        """The terms before the bar are a formula of their own, with its own intercept."""
        inner = _Algebra(Formula(self.formula.target), self.resolve, self.others)
        effects = inner.terms(node.parts[0])
        if inner.random.written or inner.formula.offsets:
            raise InputError(
                f"({node.written}) is not understood: it may have one bar, and no offset. For b "
                "within a, write (1 | a/b)."
            )
        nodes, products = self.random.add(
            node, [frozenset()] * inner.formula.has_intercept + effects
        )
        self.seen |= dict.fromkeys([*inner.seen, *nodes], True)
        return products

    def _power(self, node: Node, base: list[Product]) -> list[Product]:
        power = node.parts[1].bare
        if power.kind != "number" or float(power.value) % 1 or float(power.value) < 1:
            raise InputError(
                f"In {node.written!r}, ^ crosses terms, and needs a whole number. For a power, "
                f"write I({node.written})."
            )
        if len(base) == 1 and float(power.value) > 1 and "." not in node.columns:
            alone = node.parts[0].written
            raise InputError(
                f"In a formula, ^ crosses terms, so {node.written} would be just {alone}. For a "
                f"power, write I({node.written}). Otherwise write {alone}."
            )
        products = base
        for _ in range(min(int(float(power.value)), len(base)) - 1):
            products = _crossed(base, products)
        return products


def _sides(node: Node) -> int:
    """Return how many sides the node's surface has, or 0 if it is not a side of one."""
    return next((sides for sides, axis in _AXES.items() if axis in node.parts), 0)


def _unlabelled(node: Node) -> Node:
    return node.parts[0] if node.is_call("C", "factor", "as.factor") and node.parts else node


def _crossed(left: list[Product], right: list[Product]) -> list[Product]:
    _require_few(len(left) * len(right) // 100)
    return _joined(a | b for a in left for b in right)


def _joined(*groups: Iterable[Product]) -> list[Product]:
    products: dict[Product, None] = {}
    for product in itertools.chain(*groups):
        products[product] = None
        _require_few(len(products))
    return list(products)


def _require_few(count: int) -> None:
    if count > MAX_TERMS:
        raise InputError(
            f"--formula has over {MAX_TERMS:,} terms, which is the limit. Cross fewer of them."
        )


def _with_columns(node: Node, resolve: Callable[[Node], Node]) -> Node:
    """Match the names in a node with their columns.

    The settings of a call such as `C(x, ref='a')` are constants, so they are left alone.
    """
    if not (node.is_call(*CALLED) and node.parts):
        return node.with_names(resolve)
    return Node(
        "call", node.value, (_with_columns(node.parts[0], resolve), *node.parts[1:]), node.written
    )


def _variable(node: Node, is_listed: bool) -> Variable:
    if not (node.is_call(*CALLED) and node.parts):
        require_known_unless_learnt(node)
        return Variable(node, None, is_listed)
    inner = _variable(node.parts[0].bare, True)
    names = CALLED[node.value].functions[node.value]
    kind = CALLED[node.value]
    is_label = bool(inner.call and CALLED[inner.call.function] is Category)
    if inner.call and not (is_label and (kind.reads_labels or kind.takes_labels)):
        raise InputError(
            f"{node.written!r} is not understood: {inner.call.function} cannot be inside "
            f"{node.written.partition('(')[0]}."
        )
    settings = dict(inner.call.settings) if inner.call else {}
    unnamed = iter(names)
    if _AS_BASIS in node.parts and not is_label:
        settings["bs"] = "re"
    marks = (*_AXES.values(), _AS_BASIS)
    for part in (part for part in node.parts[1:] if part not in marks and part.value != _OF):
        name = part.value if part.kind == "keyword" else next(unnamed, None)
        if name not in names:
            takes = (
                f"takes only {listing(names)} after its column" if names else "takes only a column"
            )
            raise InputError(
                f"In {node.written!r}, {part.written!r} is not understood: {node.value} {takes}."
            )
        if part.written not in ("Treatment", "Treatment()"):  # which is the default
            settings[str(name)] = constant(part)
    call = Call(node.written, node.value, settings, _sides(node))
    return Variable(inner.expression, call, is_label=is_label or kind.reads_labels)
