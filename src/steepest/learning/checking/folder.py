"""Marks a folder of work, with each file in a process of its own."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

from steepest.errors import InputError
from steepest.learning.checking.findings import Review, worst
from steepest.text import aligned

# The count of lines ends any loop. This is only for a file that waits, as on a lock, for ever.
_SECONDS = 3600


def scripts_in(folder: str) -> list[Path]:
    """List the scripts and notebooks at any depth, in order."""
    root = Path(folder)
    files = [
        path
        for path in sorted(root.rglob("*"))
        if path.suffix.lower() in (".py", ".ipynb")
        and path.is_file()
        and not any(
            part.startswith((".", "__")) or part in ("venv", "site-packages")
            for part in path.relative_to(root).parts
        )
    ]
    if not files:
        raise InputError(f"{folder} has no .py or .ipynb file. Check the path.")
    return files


def check_scripts(files: Sequence[Path], flags: Sequence[str]) -> Iterator[Review]:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        yield from pool.map(partial(_in_process, flags), files)


def _in_process(flags: Sequence[str], file: Path) -> Review:
    # -P keeps the folder off the path, or a learner's random.py would be imported in place of
    # Python's.
    line = [
        sys.executable,
        "-P",
        "-m",
        "steepest",
        "check",
        "--json",
        *flags,
        "--",
        str(file.resolve()),
    ]
    try:
        done = subprocess.run(
            line,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_SECONDS,
            encoding="utf-8",
            errors="replace",
        )
        review = worst(
            list(map(Review.from_dict, json.loads(done.stdout[done.stdout.rfind("[\n {") :])))
        )
    except subprocess.TimeoutExpired:
        review = Review.unchecked(
            file.name, "too slow", f"It took over {_SECONDS} seconds. Check it alone."
        )
    except ValueError:
        said = (
            done.stderr.strip().rpartition("\n")[2] or "It ended the process that was checking it."
        )
        review = Review.unchecked(file.name, "stopped", said)
    return replace(review, file=str(file))


def as_table(reviews: Sequence[Review], folder: str) -> str:
    rows = [
        [
            str(Path(review.file or "").relative_to(folder)),
            review.name,
            review.verdict,
            review.findings[0].cause if review.findings else review.kind or "",
        ]
        for review in reviews
    ]
    verdicts = [review.verdict for review in reviews]
    counts = ", ".join(
        f"{verdicts.count(verdict)} {verdict}" for verdict in ("passed", "failed", "not checked")
    )
    table = aligned([["file", "code", "verdict", "as, or why"], *rows], last_is_text=True)
    return f"{table}\n\n{counts}. Check a file alone to read its findings."
