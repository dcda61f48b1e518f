"""Joins the playground's source files into one page."""

from __future__ import annotations

import json
import re
from importlib import resources
from typing import Any

# Each imports only from those before it.
_MODULES = ("model", "tables", "samples", "lessons", "address", "chart", "views", "numbers", "app")


def _source(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text("utf-8")


def page(table: dict[str, Any] | None = None) -> str:
    """Return the playground as one page of HTML.

    `table` has the `names` and `rows` of the user's own data, with the target last.
    """
    # A page opened from disk may not import modules, so they are joined into one.
    script = "\n".join(_source(f"{name}.js") for name in _MODULES)
    parts = {
        "style": _source("style.css"),
        "script": re.sub(r"(?m)^import [^;]*;\n|^export ", "", script),
        "table": json.dumps(table, allow_nan=False).replace("<", "\\u003c"),
    }
    return re.sub(
        r"/\* (style|script|table) \*/", lambda marker: parts[marker[1]], _source("page.html")
    )
