"""Parses a formula or a condition into a tree, which is never run as code.

Each operator has the precedence of the language that it is written in: R's, or else Python's.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, NoReturn

from steepest.errors import InputError, listing

MAX_LENGTH = 200_000  # characters
MAX_DEPTH = 50
INFINITY = "1e999"  # which parses as a number, and not as a column's name
_LONGEST_LINK = 200  # nodes. A chain repeats its middle, so nested ones would double at each depth

_TOKEN = re.compile(
    r"""\s*(?:(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?L?(?![\w.]))"""
    r"""|(?P<name>(?:\w+::)?[\w.]+|`(?:[^`]|``)+`)"""
    r"""|(?P<text>'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
    r"""|(?P<sign>%in%|%%|%/%|//|\*\*|&&|\|\||[<>=!]=|[-+*/:^~|&!<>=(),\[\]%])|(?P<other>\S))"""
)
_SAME = {
    "**": "^",
    "&&": "&",
    "||": "|",
    "and": "&",
    "or": "|",
    "not": "!",
}
_FROM_PYTHON = {"in": "%in%", "%": "%%", "//": "%/%"}  # R's forms bind more tightly
COMPARISONS = ("<", ">", "<=", ">=", "==", "!=")
_POWERS = {
    "~": 1,
    "|": 2,
    "&": 3,
    "+": 6,
    "-": 6,
    "*": 7,
    "/": 7,
    "%": 7,
    "//": 7,
    "%in%": 8,
    "%%": 8,
    "%/%": 8,
    ":": 9,
    "^": 11,
}
_POWERS |= dict.fromkeys([*COMPARISONS, "=", "in"], 5)
_PREFIXES = {"!": 4, "-": 10, "+": 10}
_CLOSERS = {"(": ")", "[": "]"}


@dataclass(frozen=True)
class Node:
    """Two nodes are equal if they mean the same, however they were spaced."""

    kind: str  # "name", "number", "text", "call", "keyword", "operator", "sum" or "brackets"
    value: str = ""  # the name, the literal or the operator. For a sum, the sign of each part
    parts: tuple[Node, ...] = ()
    written: str = field(default="", compare=False)

    def walk(self) -> Iterator[Node]:
        yield self
        for part in self.parts:
            yield from part.walk()

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(node.value for node in self.walk() if node.kind == "name"))

    @property
    def bare(self) -> Node:
        """Return the node without any brackets around it."""
        return self.parts[0].bare if self.kind == "brackets" else self

    def is_call(self, *names: str) -> bool:
        return self.kind == "call" and self.value in names

    def is_operator(self, *signs: str) -> bool:
        return self.kind == "operator" and self.value in signs

    def with_names(self, resolve: Callable[[Node], Node]) -> Node:
        if self.kind == "name":
            return resolve(self)
        return replace(self, parts=tuple(part.with_names(resolve) for part in self.parts))

    @property
    def _power(self) -> int:
        """Return how tightly the node holds its parts together, when written as R writes it."""
        if self.kind == "operator":
            return (_PREFIXES if len(self.parts) == 1 else _POWERS)[self.value]
        return _POWERS["+"] if self.kind == "sum" else 100

    def _bracketed(self, part: Node, place: int) -> str:
        if self.kind not in ("operator", "sum"):
            return str(part)
        leans_left = place == 0 and not self.is_operator(*COMPARISONS, "^")
        is_loose = part._power < self._power + (0 if leans_left else 1)
        return f"({part})" if is_loose else str(part)

    def __str__(self) -> str:
        """Return text that parses to the same meaning again."""
        parts = [self._bracketed(part, k) for k, part in enumerate(self.parts)]
        if self.kind in ("name", "text"):
            return (
                quoted(self.value)
                if self.kind == "name"
                else "'" + re.sub(r"(['\\])", r"\\\1", self.value) + "'"
            )
        if self.kind == "sum":
            return " ".join(f"{sign} {part}" for sign, part in zip(self.value, parts))[2:]
        if self.kind == "operator":
            return f"{self.value}{parts[0]}" if len(parts) == 1 else f" {self.value} ".join(parts)
        if self.kind == "keyword":
            return f"{self.value} = {parts[0]}"
        return self.value if self.kind == "number" else f"{self.value}({', '.join(parts)})"


def quoted(name: str) -> str:
    """Return a column's name as a formula must spell it."""
    is_plain = re.fullmatch(r"[^\W\d][\w.]*", name) and name not in (*_SAME, "in")
    return name if is_plain else f"`{name.replace('`', '``')}`"


class _Token(NamedTuple):
    kind: str
    value: str
    start: int
    end: int


def parse(text: str, flag: str, has_chains: bool = True) -> Node:
    """Parse the text into a tree.

    `flag` is what a message calls the text. Model files up to version 2 have no chains of
    comparisons.
    """
    if not isinstance(text, str) or len(text) > MAX_LENGTH:
        raise InputError(f"{flag} must be text of at most {MAX_LENGTH:,} characters.")
    parser = _Parser(text, flag, has_chains)
    tree = parser.expression(0)
    if parser.next.kind != "end":
        parser.refuse("an operator, such as +")
    return tree


class _Parser:
    """This is Pratt's method: an operator takes what follows, up to one that binds less tightly."""

    def __init__(self, text: str, flag: str, has_chains: bool) -> None:
        self.has_chains = has_chains
        self.text, self.flag, self.place, self.depth = text, flag, 0, 0
        self.tokens = [
            *map(self._token, _TOKEN.finditer(text.rstrip())),
            _Token("end", "", len(text), len(text)),
        ]

    @staticmethod
    def _token(match: re.Match[str]) -> _Token:
        kind = match.lastgroup or ""
        value, span = match[kind], match.span(kind)
        if value in (*_SAME, "in"):
            return _Token("sign", _SAME.get(value, value), *span)
        return _Token(kind, value, *span)

    @property
    def next(self) -> _Token:
        return self.tokens[self.place]

    def take(self, *signs: str) -> str | None:
        token = self.next
        if token.kind != "sign" or token.value not in signs:
            return None
        self.place += 1
        return token.value

    def refuse(self, wanted: str) -> NoReturn:
        token = self.next
        instead = (
            "it ends"
            if token.kind == "end"
            else f"it has {self.text[token.start : token.start + 30]!r}"
        )
        hint = (
            " Put a name with spaces or symbols in `backticks`."
            if token.kind in ("name", "other")
            else ""
        )
        raise InputError(
            f"{self.flag} needs {wanted} at character {token.start + 1}, where {instead}.{hint}"
        )

    def node(self, start: int, kind: str, value: str, *parts: Node) -> Node:
        written = self.text[start : self.tokens[self.place - 1].end]
        return Node(
            kind, value, parts, " ".join(written.split()) if len(written) < 500 else written[:500]
        )

    def deeper(self) -> None:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise InputError(
                f"{self.flag} is nested over {MAX_DEPTH} deep, which is the limit. Simplify it."
            )

    def expression(self, least: int) -> Node:
        start, depth = self.next.start, self.depth
        self.deeper()
        left = self.operand()
        while self.next.kind == "sign" and _POWERS.get(sign := self._infix(), 0) > least:
            self.deeper()
            if sign in "+-":
                left = self.sum(start, left)
            elif _POWERS[sign] == _POWERS["<"] and self.has_chains:
                left = self.chain(start, left)
            else:
                left = self.binary(start, left, sign)
        self.depth = depth
        return left

    def _infix(self) -> str:
        """Return the next operator, if there is one. In "not in", it is the second word."""
        if self.next.value == "!" and (after := self.tokens[self.place + 1]).value in (
            "in",
            "%in%",
        ):
            return after.value
        return self.next.value if self.next.kind == "sign" else ""

    def binary(self, start: int, left: Node, sign: str) -> Node:
        is_negated, _ = self.take("!"), self.take(sign)
        right = self.expression(_POWERS[sign] - (2 if sign == "^" else 0))
        spelt = {"=": "==", **_FROM_PYTHON}.get(sign, sign)
        node = self.node(start, "operator", spelt, left, right)
        return self.node(start, "operator", "!", node) if is_negated else node

    def chain(self, start: int, left: Node) -> Node:
        """As in Python, `a <= x < b` is `a <= x & x < b`. R has no meaning for it."""
        tests: list[Node] = []
        while _POWERS.get(sign := self._infix()) == _POWERS["<"]:
            self.deeper()
            tests.append(self.binary(start, left, sign))
            left = (tests[-1].parts[0] if tests[-1].value == "!" else tests[-1]).parts[1]
            if len(tests) > 1 and len(list(tests[-2].walk())) > _LONGEST_LINK:
                self.refuse("& between comparisons that are this long")
        return functools.reduce(lambda a, b: self.node(start, "operator", "&", a, b), tests)

    def sum(self, start: int, first: Node) -> Node:
        """Parse a sum.

        It is kept flat, so that a formula of thousands of terms is not thousands deep.
        """
        signs, parts = "+", [first]
        while sign := self.take("+", "-"):
            signs += sign
            parts.append(self.expression(_POWERS["+"]))
        return self.node(start, "sum", signs, *parts)

    def operand(self) -> Node:
        token = self.next
        if sign := self.take(*_PREFIXES):
            return self.node(token.start, "operator", sign, self.expression(_PREFIXES[sign]))
        if sign := self.take(*_CLOSERS):
            parts = self.arguments(_CLOSERS[sign], with_keywords=False)
            if sign == "(" and len(parts) == 1:
                return self.node(token.start, "brackets", "", *parts)
            return self.node(token.start, "call", "c", *parts)
        if token.kind not in ("name", "number", "text"):
            self.refuse("a name or a number")
        self.place += 1
        value = token.value
        if token.kind == "name" and value[0] != "`" and self.take("("):
            return self.call(token.start, re.sub(r"^(\w+::|(np|numpy|math)\.)", "", value))
        if value[0] == "`":
            value = value[1:-1].replace("``", "`")
        elif token.kind == "text":
            value = re.sub(r"\\(.)", r"\1", value[1:-1])
        return self.node(
            token.start, token.kind, value.rstrip("L") if token.kind == "number" else value
        )

    def call(self, start: int, name: str) -> Node:
        parts = self.arguments(")", with_keywords=True)
        if name == "Q" and [part.kind for part in parts] == [
            "text"
        ]:  # how statsmodels quotes a name
            return self.node(start, "name", parts[0].value)
        return self.node(start, "call", name, *parts)

    def arguments(self, closer: str, with_keywords: bool) -> list[Node]:
        parts: list[Node] = []
        while not self.take(closer):
            if parts and not self.take(","):
                self.refuse(repr(closer))
            token = self.next
            if with_keywords and token.kind == "name" and self.tokens[self.place + 1].value == "=":
                self.place += 2
                parts.append(self.node(token.start, "keyword", token.value, self.expression(0)))
            else:
                parts.append(self.expression(0))
        return parts


def bound_arguments(call: Node, names: Sequence[str]) -> dict[str, Node]:
    """Match a call's arguments with their names, as R does: by keyword, and the rest in order."""
    keywords = [part for part in call.parts if part.kind == "keyword"]
    given = {part.value: part.parts[0] for part in keywords}
    if len(given) < len(keywords):
        raise InputError(f"{call.written!r} gives a setting twice. Keep one.")
    unnamed = [part for part in call.parts if part.kind != "keyword"]
    free = [name for name in names if name not in given]
    if unknown := [*(part for part in keywords if part.value not in names), *unnamed[len(free) :]]:
        raise InputError(
            f"In {call.written!r}, {unknown[0].written!r} is not understood: {call.value} takes "
            f"only {listing(names, len(names))}."
        )
    return given | dict(zip(free, unnamed))


def number_node(value: float) -> Node:
    """Return a node whose text parses to just this number again, wherever it is put."""
    size = Node("number", repr(abs(float(value))).replace("inf", INFINITY))
    return Node("brackets", "", (Node("operator", "-", (size,)),)) if value < 0 else size
