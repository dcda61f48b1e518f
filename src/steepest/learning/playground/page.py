"""Joins the playground's source files into one page."""

from __future__ import annotations

import json
import re
from graphlib import TopologicalSorter
from importlib import resources
from typing import Any

_IMPORT = re.compile(r'(?m)^import [^;]* from "\./([^"]+)";\n')


def _source(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text("utf-8")


def _script() -> str:
    """Join the modules, each after those that it imports. A page on disk may not import any."""
    names = sorted(file.name for file in resources.files(__package__).iterdir())
    modules = {name: _source(name) for name in names if name.endswith(".js")}
    imports = {name: _IMPORT.findall(text) for name, text in modules.items()}
    script = "\n".join(modules[name] for name in TopologicalSorter(imports).static_order())
    return re.sub(r"(?m)^export ", "", _IMPORT.sub("", script))


def page(table: dict[str, Any] | None = None) -> str:
    """Return the playground as one page of HTML.

    `table` has the `names` and `rows` of the user's own data, with the target last, and the
    `total` number of rows that they were drawn from.
    """
    parts = {
        "style": _source("style.css"),
        "script": _script(),
        "table": json.dumps(table, allow_nan=False).replace("<", "\\u003c"),
    }
    return re.sub(
        r"/\* (style|script|table) \*/", lambda marker: parts[marker[1]], _source("page.html")
    )
