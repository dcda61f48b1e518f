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
    names: dict[str, Any]  # its globals
    bound: set[str] = field(default_factory=set)  # every name that it assigns, run or not
    sizes: list[types.CodeType] = field(default_factory=list)  # such as m = len(y)
    faults: list[Crash] = field(default_factory=list)  # in imports, definitions and syntax
    values: set[str] = field(default_factory=set)  # those of them that are data or settings
    is_notebook: bool = False  # whose cells may rely on others that are gone
    has_loop: bool = False  # at its top level


def load(cells: list[str], file: str, seconds: float) -> Script:
    text = "".join(cells)
    linecache.cache[file] = (len(text), None, text.splitlines(keepends=True), file)  # for messages
    module = sys.modules[MODULE] = types.ModuleType(MODULE)
    script = Script(vars(module))
    script.names |= {"__file__": file, "xrange": range, "_another_epoch": lambda: True}
    statements = [each for tree in _trees(cells, file, script) for each in _top_level(tree.body)]
    script.bound = {name for each in statements for name in _assigned(each)}
    script.has_loop = any(isinstance(each, ast.For | ast.While) for each in statements)
    script.values = {
        name
        for each in statements
        for name in _names(each, ast.Store)
        if not isinstance(each, _DEFINITIONS)
    }
    script.is_notebook = len(cells) > 1
    needed = _needed(statements)
    sys.path.insert(0, str(Path(file).parent))
    try:
        for each in statements:
            _run(each, needed, file, script, seconds)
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
    for each in body:
        yield each
        if isinstance(each, ast.If | ast.With):
            yield from _top_level(each.body)


def _assigned(node: ast.stmt) -> set[str]:
    if isinstance(node, _DEFINITIONS):
        return {node.name}
    imported = {
        (each.asname or each.name).partition(".")[0]
        for each in ast.walk(node)
        if isinstance(each, ast.alias)
    }
    return imported | _names(node, ast.Store)


def _names(node: ast.AST, use: type) -> set[str]:
    return {
        each.id
        for each in ast.walk(node)
        if isinstance(each, ast.Name) and isinstance(each.ctx, use)
    }


def _needed(statements: list[ast.stmt]) -> set[str]:
    """The globals that definitions read, and those that their values come from."""
    needed = set[str]()
    for node in (part for each in statements for part in ast.walk(each)):
        if isinstance(node, ast.FunctionDef | ast.Lambda):
            local = {each.arg for each in ast.walk(node) if isinstance(each, ast.arg)} | _names(
                node, ast.Store
            )
            local -= {
                name
                for each in ast.walk(node)
                if isinstance(each, ast.Global)
                for name in each.names
            }
            needed |= (_names(node, ast.Load) - local) | _names(node.args, ast.Load)
        elif isinstance(node, ast.ClassDef):
            needed |= {
                name
                for part in node.body
                if isinstance(part, ast.Assign)
                for name in _names(part, ast.Load)
            }
    for each in reversed(statements):
        if isinstance(each, ast.Assign) and _assigned(each) & needed:
            needed |= _names(each, ast.Load)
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
        ast.unparse(each.func).rpartition(".")[2]
        for each in ast.walk(node)
        if isinstance(each, ast.Call)
    )
    is_function = isinstance(getattr(node, "value", None), ast.Lambda)
    return is_function or (
        bool(_assigned(node) & needed) and not any(map(_READS_OR_WRITES.fullmatch, calls))
    )


def _stood_in_for(node: ast.stmt, script: Script) -> bool:
    """Pictures and progress bars are slow, and their packages may be absent."""
    if not isinstance(node, ast.Import | ast.ImportFrom) or "*" in _assigned(node):
        return False
    modules = (
        [node.module or ""]
        if isinstance(node, ast.ImportFrom)
        else [each.name for each in node.names]
    )
    if all(each.startswith("tqdm") for each in modules):
        bar = mock.MagicMock(side_effect=_Bar)
        bar.tqdm, bar.trange = _Bar, lambda *ends, **_: _Bar(range(*ends))
        script.names |= {
            each.asname or each.name: bar.trange if each.name == "trange" else bar
            for each in node.names
        }
    elif all(map(_DRAWING.match, modules)):
        script.names |= {name: _Nothing() for name in _assigned(node)}
    else:
        return False
    return True


class _Nothing:
    """Whatever is asked of it, it does nothing."""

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
        return iter((self, self))  # as in `figure, ax = plt.subplots()`


class _Bar(_Nothing):
    def __init__(self, iterable: Any = (), *_: object, **__: object) -> None:
        self.items = iterable

    def __iter__(self) -> Iterator[Any]:
        return iter(self.items)


class _Pacing(ast.NodeTransformer):
    """Lets a loop with no count be stopped after some epochs, and keeps a result's digits."""

    def visit_For(self, node: ast.For) -> ast.For:
        return node  # the loops inside one are not over epochs

    def visit_While(self, node: ast.While) -> ast.While:
        node.test = ast.BoolOp(
            ast.And(), [ast.Call(ast.Name("_another_epoch", ast.Load()), [], []), node.test]
        )
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        digits = [*node.args, *(each.value for each in node.keywords)][-1:]
        if (
            re.search(r"\ba?round$", ast.unparse(node.func))
            and digits
            and isinstance(digits[0], ast.Constant)
            and digits[0].value
        ):
            digits[0].value = 14
        return node
