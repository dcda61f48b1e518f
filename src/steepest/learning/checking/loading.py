"""Loads the definitions in a script or a notebook, without running the rest of it."""

from __future__ import annotations

import ast
import linecache
import re
import sys
import types
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from steepest.learning.checking import stand_ins
from steepest.learning.checking.cells import parsed
from steepest.learning.checking.sandbox import Crash, Sandbox, described

MODULE = "steepest_checked"
_DEFINITIONS = (ast.FunctionDef, ast.ClassDef)
_READS_OR_WRITES = re.compile(r"(?i)(read|load|fetch|open|input|save|to_|url|download|genfrom).*")


@dataclass
class Script:
    names: dict[str, Any]  # These are the script's globals.
    statements: list[ast.stmt] = field(default_factory=list)
    # This holds every name that the script assigns, whether or not that line is run.
    bound: set[str] = field(default_factory=set)
    # These are the assignments that measure the data, such as m = len(y).
    sizes: list[types.CodeType] = field(default_factory=list)
    # These are the faults in its imports, definitions and syntax.
    faults: list[Crash] = field(default_factory=list)
    # These are the bound names that hold data or settings.
    values: set[str] = field(default_factory=set)
    is_notebook: bool = False  # A notebook's cells may rely on others that are gone.


def load(cells: list[str], file: str, sandbox: Sandbox) -> Script:
    text = "".join(cells)
    # Messages about a crash quote their line from this cache.
    linecache.cache[file] = (len(text), None, text.splitlines(keepends=True), file)
    module = sys.modules[MODULE] = types.ModuleType(MODULE)
    script = Script(vars(module))
    script.names |= {"__file__": file, "xrange": range, "_another_epoch": lambda: True}
    script.names |= {"get_ipython": stand_ins.Nothing(), "display": stand_ins.Nothing()}
    script.names["print"] = stand_ins.print_to_files
    lines_above = 0
    for cell in cells:
        try:
            script.statements += map(_Pacing().visit, parsed(cell, file, lines_above))
        except (SyntaxError, ValueError) as error:
            script.faults.append(described(error))
        lines_above += cell.count("\n")
    statements = list(_top_level(script.statements))
    script.bound = {name for statement in statements for name in assigned_by(statement)}
    script.values = {
        name
        for statement in statements
        for name in names_in(statement, ast.Store)
        if not isinstance(statement, _DEFINITIONS)
    }
    script.is_notebook = len(cells) > 1
    needed = _needed(statements)
    for statement in statements:
        _run(statement, needed, script, sandbox)
    return script


def compiled(statement: ast.stmt, script: Script) -> types.CodeType:
    module = ast.Module([statement], [])
    code: types.CodeType = compile(module, script.names["__file__"], "exec", dont_inherit=True)
    return code


def execute(statement: ast.stmt, script: Script, sandbox: Sandbox, share: float = 1.0) -> None:
    """Run one statement, with stand-ins for any pictures or progress bars that it imports."""
    replacements = stand_ins.for_import(statement)
    if assigned_by(statement) - replacements.keys() or not replacements:
        sys.path.insert(0, str(Path(script.names["__file__"]).parent))
        try:
            sandbox.run(lambda: exec(compiled(statement, script), script.names), share)
        finally:
            del sys.path[0]
    script.names |= replacements


def _top_level(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    for statement in body:
        yield statement
        if isinstance(statement, ast.If | ast.With):
            yield from _top_level(statement.body)


def assigned_by(node: ast.stmt) -> set[str]:
    if isinstance(node, _DEFINITIONS):
        return {node.name}
    imported = {
        (alias.asname or alias.name).partition(".")[0]
        for alias in ast.walk(node)
        if isinstance(alias, ast.alias)
    }
    return imported | names_in(node, ast.Store)


def names_in(node: ast.AST, use: type) -> set[str]:
    return {
        part.id
        for part in ast.walk(node)
        if isinstance(part, ast.Name) and isinstance(part.ctx, use)
    }


def globals_read(statement: ast.stmt) -> set[str]:
    """Return the globals that the functions and classes in a statement read."""
    read = set[str]()
    for node in ast.walk(statement):
        if isinstance(node, ast.FunctionDef | ast.Lambda):
            parts = list(ast.walk(node))
            local = {part.arg for part in parts if isinstance(part, ast.arg)}
            local |= names_in(node, ast.Store)
            shared = {name for part in parts if isinstance(part, ast.Global) for name in part.names}
            read |= (names_in(node, ast.Load) - local) | names_in(node.args, ast.Load) | shared
        elif isinstance(node, ast.ClassDef):
            values = (part for part in node.body if isinstance(part, ast.Assign | ast.AnnAssign))
            read |= {name for part in values for name in names_in(part, ast.Load)}
    return read


def _needed(statements: list[ast.stmt]) -> set[str]:
    """Return the globals that definitions read, and those that their values come from."""
    needed = {name for statement in statements for name in globals_read(statement)}
    for statement in reversed(statements):
        if isinstance(statement, ast.Assign) and assigned_by(statement) & needed:
            needed |= names_in(statement, ast.Load)
    return needed


def _run(node: ast.stmt, needed: set[str], script: Script, sandbox: Sandbox) -> None:
    is_import = isinstance(node, ast.Import | ast.ImportFrom) or (
        isinstance(node, ast.Try) and isinstance(node.body[0], ast.Import | ast.ImportFrom)
    )
    is_value = isinstance(node, ast.Assign | ast.AnnAssign)
    if not (is_import or isinstance(node, _DEFINITIONS) or (is_value and _is_wanted(node, needed))):
        return
    if is_value and re.fullmatch(
        r"[\w, ()]+ = [\w.]*(len\(\w+\)|\.shape|\.size|\(len\(\w+\))\S*", ast.unparse(node)
    ):
        script.sizes.append(compiled(node, script))
    try:
        execute(node, script, sandbox)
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
        bool(assigned_by(node) & needed) and not any(map(_READS_OR_WRITES.fullmatch, calls))
    )


class _Pacing(ast.NodeTransformer):
    """This rewrite lets an uncounted loop stop after some epochs, and keeps a result's digits."""

    def visit_For(self, node: ast.For) -> ast.For:
        return node  # The loops inside a `for` are not over epochs.

    def visit_While(self, node: ast.While) -> ast.While:
        node.test = ast.BoolOp(
            ast.And(), [ast.Call(ast.Name("_another_epoch", ast.Load()), [], []), node.test]
        )
        return ast.fix_missing_locations(node)

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> ast.AST:
        # A bare `except` would swallow the signal that stops an endless loop.
        node.type = node.type or ast.copy_location(ast.Name("Exception", ast.Load()), node)
        return self.generic_visit(node)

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
