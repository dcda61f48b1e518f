"""Stands in for what a script may lack or be slow with: pictures, progress bars and data files."""

from __future__ import annotations

import ast
import contextlib
import os
import re
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import numpy as np

_DRAWING = re.compile(r"(matplotlib|pylab|seaborn|plotly|mpl_toolkits|IPython|google)\b")
_ROWS = 23  # No setting is likely to have this value, so it can only be the count of rows.


class Nothing:
    """This stand-in does nothing, whatever is asked of it."""

    def __getattr__(self, name: str) -> Nothing:
        if name.startswith("__"):
            raise AttributeError(name)
        return self

    def __call__(self, *_: object, **__: object) -> Nothing:
        return self

    __getitem__ = __setitem__ = __enter__ = __call__

    def __exit__(self, *_: object) -> None:
        pass

    def __iter__(self) -> Iterator[Any]:
        return iter((self, self))  # There are two, so that `figure, ax = plt.subplots()` works.


class _Bar(Nothing):
    def __init__(self, iterable: Any = (), *_: object, **__: object) -> None:
        self.iterable = iterable

    def __iter__(self) -> Iterator[Any]:
        return iter(self.iterable)

    def __call__(self, *arguments: object, **__: object) -> _Bar:
        return _Bar(*arguments)

    def trange(self, *ends: int, **_: object) -> _Bar:
        return _Bar(range(*ends))


def print_to_files(*values: object, **options: Any) -> None:
    """Skip a print to the screen, since turning arrays into text is slow."""
    if options.get("file"):
        print(*values, **options)


def for_import(node: ast.stmt) -> dict[str, Any]:
    """Return stand-ins by name, for whatever this imports of pictures or progress bars."""
    stand_ins: dict[str, Any] = {}
    for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
        module = getattr(node, "module", None) or alias.name
        name = (alias.asname or alias.name).partition(".")[0]
        if module.startswith("tqdm"):
            stand_ins[name] = _Bar().trange if alias.name == "trange" else _Bar()
        elif _DRAWING.match(module) and name != "*":
            stand_ins[name] = Nothing()
    return stand_ins


@contextlib.contextmanager
def for_absent_files(text: str, width: int) -> Iterator[list[str]]:
    """Give a made-up table of at least this width for any file that is not here.

    Only its shape matters, as the loop is then given other rows. The list gains those files.
    """
    absent: list[str] = []

    def table(columns: int) -> Any:
        return np.random.default_rng(0).uniform(0.5, 2, (_ROWS, columns))

    def frame(names: Any = None, header: Any = 0, **_: object) -> Any:
        columns = list(names or (_column_names(text) if header is not None else []))
        columns[:0] = range(0 if names else width - len(columns))
        return pd.DataFrame(table(len(columns)), columns=columns)

    def array(usecols: Any = None, unpack: bool = False, **_: object) -> Any:
        values = table(width if usecols is None else np.size(usecols)).squeeze()
        return values.T if unpack else values

    def reader(real: Callable[..., Any], made_up: Callable[..., Any]) -> Callable[..., Any]:
        def read(path: Any, *arguments: Any, **keywords: Any) -> Any:
            if not isinstance(path, str | os.PathLike) or os.path.exists(path):
                return real(path, *arguments, **keywords)
            absent.append(str(path))
            return made_up(**keywords)

        return read

    readers: list[tuple[Any, str, Any]] = [(np, "loadtxt", array), (np, "genfromtxt", array)]
    if ".read_" in text:
        import pandas as pd

        readers += [(pd, name, frame) for name in ("read_csv", "read_table", "read_excel")]
    with contextlib.ExitStack() as stack:
        for module, name, made_up in readers:
            stack.enter_context(
                mock.patch.object(module, name, reader(getattr(module, name), made_up))
            )
        yield absent


def _column_names(text: str) -> list[str]:
    """List the words by which the script picks columns: table["a"], table.a or drop("a")."""
    import pandas as pd

    names = []
    for table in re.findall(r"(\w+) = [\w.]*read_", text):
        for picked in re.findall(rf"\b{table}(?:\.loc)?\[.*?\]|\b{table}\.drop\(.*?\)", text):
            names += re.findall("'(.*?)'", picked)
        attributes = re.findall(rf"(?<![\w'/]){table}(?:\.iloc\[\w+\])?\.(\w+)", text)
        names += [name for name in attributes if not hasattr(pd.DataFrame, name)]
    return list(dict.fromkeys(names))
