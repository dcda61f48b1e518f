"""Loads the definitions in a script or a notebook, without running the rest of it."""

from __future__ import annotations

import ast
import codecs
import json
import linecache
import re
import sys
import types
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unittest import mock

from steepest.errors import InputError
from steepest.learning.checking.sandbox import Crash, described, guarded

MODULE = "steepest_checked"
_DRAWING = re.compile(r"(matplotlib|pylab|seaborn|plotly|mpl_toolkits|IPython|google)\b")
_DEFINITIONS = (ast.FunctionDef, ast.ClassDef)
_READS_OR_WRITES = re.compile(r"(?i)(read|load|fetch|open|input|save|to_|url|download|genfrom).*")


@dataclass
class Script:
    names: dict[str, Any]  # These are the script's globals.
    # This holds every name that the script assigns, whether or not that line is run.
    bound: set[str] = field(default_factory=set)
    # These are the assignments that measure the data, such as m = len(y).
    sizes: list[types.CodeType] = field(default_factory=list)
    # These are the faults in its imports, definitions and syntax.
    faults: list[Crash] = field(default_factory=list)
    # These are the bound names that hold data or settings.
    values: set[str] = field(default_factory=set)
    is_notebook: bool = False  # A notebook's cells may rely on others that are gone.
    has_loop: bool = False  # Only a loop at the script's top level counts.


def load(cells: list[str], file: str, seconds: float) -> Script:
    text = "".join(cells)
    # Messages about a crash quote their line from this cache.
    linecache.cache[file] = (len(text), None, text.splitlines(keepends=True), file)
    module = sys.modules[MODULE] = types.ModuleType(MODULE)
    script = Script(vars(module))
    script.names |= {"__file__": file, "xrange": range, "_another_epoch": lambda: True}
    statements = [
        statement for tree in _trees(cells, file, script) for statement in _top_level(tree.body)
    ]
    script.bound = {name for statement in statements for name in _assigned(statement)}
    script.has_loop = any(isinstance(statement, ast.For | ast.While) for statement in statements)
    script.values = {
        name
        for statement in statements
        for name in _names(statement, ast.Store)
        if not isinstance(statement, _DEFINITIONS)
    }
    script.is_notebook = len(cells) > 1
    needed = _needed(statements)
    sys.path.insert(0, str(Path(file).parent))
    try:
        for statement in statements:
            _run(statement, needed, file, script, seconds)
    finally:
        del sys.path[0]
    return script


def cells_of(file: str) -> list[str]:
    try:
        data = Path(file).read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}. Check the path.") from error
    # PowerShell writes UTF-16 when a starter is redirected to a file.
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = data.decode("utf-16" if is_wide else "utf-8-sig", "replace").replace("\r\n", "\n")
    if not file.lower().endswith(".ipynb"):
        return [text + "\n"]
    try:
        return [
            "".join(cell["source"]) + "\n"
            for cell in json.loads(text)["cells"]
            if cell["cell_type"] == "code"
        ]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{file} is not a notebook that can be read. Save it again.") from error


def _trees(cells: list[str], file: str, script: Script) -> Iterator[ast.Module]:
    above = 0
    for cell in cells:
        # A notebook's magics, and Python 2's print, do nothing that matters here.
        tidied = re.sub(
            r"(?m)^([ \t]*)(?:[%!?]+[a-zA-Z.].*|print[ \t]+[^ \t(=].*|print[ \t]*$)",
            r"\1pass",
            cell,
        )
        for text in (cell, tidied, tidied.expandtabs()):
            try:
                yield _Pacing().visit(ast.parse("\n" * above + text, file))
                break
            except (SyntaxError, ValueError) as error:
                fault = described(error)
        else:
            script.faults.append(fault)
        above += cell.count("\n")


def _top_level(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    for statement in body:
        yield statement
        if isinstance(statement, ast.If | ast.With):
            yield from _top_level(statement.body)


def _assigned(node: ast.stmt) -> set[str]:
    if isinstance(node, _DEFINITIONS):
        return {node.name}
    imported = {
        (alias.asname or alias.name).partition(".")[0]
        for alias in ast.walk(node)
        if isinstance(alias, ast.alias)
    }
    return imported | _names(node, ast.Store)


def _names(node: ast.AST, use: type) -> set[str]:
    return {
        part.id
        for part in ast.walk(node)
        if isinstance(part, ast.Name) and isinstance(part.ctx, use)
    }


def _needed(statements: list[ast.stmt]) -> set[str]:
    """Return the globals that definitions read, and those that their values come from."""
    needed = set[str]()
    for node in (part for statement in statements for part in ast.walk(statement)):
        if isinstance(node, ast.FunctionDef | ast.Lambda):
            local = {
                argument.arg for argument in ast.walk(node) if isinstance(argument, ast.arg)
            } | _names(node, ast.Store)
            local -= {
                name
                for declaration in ast.walk(node)
                if isinstance(declaration, ast.Global)
                for name in declaration.names
            }
            needed |= (_names(node, ast.Load) - local) | _names(node.args, ast.Load)
        elif isinstance(node, ast.ClassDef):
            needed |= {
                name
                for part in node.body
                if isinstance(part, ast.Assign)
                for name in _names(part, ast.Load)
            }
    for statement in reversed(statements):
        if isinstance(statement, ast.Assign) and _assigned(statement) & needed:
            needed |= _names(statement, ast.Load)
    return needed


def _run(node: ast.stmt, needed: set[str], file: str, script: Script, seconds: float) -> None:
    is_import = isinstance(node, ast.Import | ast.ImportFrom) or (
        isinstance(node, ast.Try) and isinstance(node.body[0], ast.Import | ast.ImportFrom)
    )
    if is_import and _stood_in_for(node, script):
        return
    is_value = isinstance(node, ast.Assign | ast.AnnAssign)
    if not (is_import or isinstance(node, _DEFINITIONS) or (is_value and _is_wanted(node, needed))):
        return
    code = compile(
        ast.fix_missing_locations(ast.Module([node], [])), file, "exec", dont_inherit=True
    )
    if is_value and re.fullmatch(
        r"[\w, ()]+ = [\w.]*(len\(\w+\)|\.shape|\.size|\(len\(\w+\))\S*", ast.unparse(node)
    ):
        script.sizes.append(code)
    try:
        guarded(lambda: exec(code, script.names), seconds)
    except Crash as crash:
        script.faults += [] if is_value else [crash]


def _is_wanted(node: ast.stmt, needed: set[str]) -> bool:
    calls = (
        ast.unparse(part.func).rpartition(".")[2]
        for part in ast.walk(node)
        if isinstance(part, ast.Call)
    )
    is_function = isinstance(getattr(node, "value", None), ast.Lambda)
    return is_function or (
        bool(_assigned(node) & needed) and not any(map(_READS_OR_WRITES.fullmatch, calls))
    )


def _stood_in_for(node: ast.stmt, script: Script) -> bool:
    """Bind stand-ins if this imports pictures or progress bars, and say whether it did.

    They are slow, and their packages may be absent.
    """
    if not isinstance(node, ast.Import | ast.ImportFrom) or "*" in _assigned(node):
        return False
    modules = (
        [node.module or ""]
        if isinstance(node, ast.ImportFrom)
        else [alias.name for alias in node.names]
    )
    if all(module.startswith("tqdm") for module in modules):
        bar = mock.MagicMock(side_effect=_Bar)
        bar.tqdm, bar.trange = _Bar, lambda *ends, **_: _Bar(range(*ends))
        script.names |= {
            alias.asname or alias.name: bar.trange if alias.name == "trange" else bar
            for alias in node.names
        }
    elif all(map(_DRAWING.match, modules)):
        script.names |= {name: _Nothing() for name in _assigned(node)}
    else:
        return False
    return True


class _Nothing:
    """This stand-in does nothing, whatever is asked of it."""

    def __getattr__(self, name: str) -> _Nothing:
        if name.startswith("__"):
            raise AttributeError(name)
        return self

    def __call__(self, *_: object, **__: object) -> _Nothing:
        return self

    __getitem__ = __setitem__ = __enter__ = __call__

    def __exit__(self, *_: object) -> None:
        pass

    def __iter__(self) -> Iterator[Any]:
        return iter((self, self))  # There are two, so that `figure, ax = plt.subplots()` works.


class _Bar(_Nothing):
    def __init__(self, iterable: Any = (), *_: object, **__: object) -> None:
        self.items = iterable

    def __iter__(self) -> Iterator[Any]:
        return iter(self.items)


class _Pacing(ast.NodeTransformer):
    """This rewrite lets an uncounted loop stop after some epochs, and keeps a result's digits."""

    def visit_For(self, node: ast.For) -> ast.For:
        return node  # The loops inside a `for` are not over epochs.

    def visit_While(self, node: ast.While) -> ast.While:
        node.test = ast.BoolOp(
            ast.And(), [ast.Call(ast.Name("_another_epoch", ast.Load()), [], []), node.test]
        )
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        digits = [*node.args, *(keyword.value for keyword in node.keywords)][-1:]
        if (
            re.search(r"\ba?round$", ast.unparse(node.func))
            and digits
            and isinstance(digits[0], ast.Constant)
            and digits[0].value
        ):
            digits[0].value = 14
        return node
