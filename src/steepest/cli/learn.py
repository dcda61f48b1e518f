"""The command `learn`, which writes the guided exercises and marks them."""

from __future__ import annotations

import json
import shlex
import sys
import time
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from steepest.cli.console import say
from steepest.cli.models import Json

if TYPE_CHECKING:
    from steepest.learning.exercises.workbook import Workbook

_POLL_SECONDS = 0.3
_CLEAR_SCREEN = "\x1b[H\x1b[2J"


def learn(
    folder: Annotated[
        str | None,
        Argument(
            metavar="FOLDER", help="Where the exercises are kept. It is ./exercises if not given."
        ),
    ] = None,
    hint: Annotated[
        bool, Option("--hint", metavar="", help="Show one more hint for the next exercise.")
    ] = False,
    watch: Annotated[
        bool, Option("--watch", metavar="", help="Check again whenever a file is saved.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Write gradient descent yourself, in small exercises. This runs the files in the folder."""
    from steepest.learning.exercises.standing import Standing
    from steepest.learning.exercises.workbook import Workbook

    workbook = Workbook.at(folder)
    command = shlex.join(["steepest", "learn", *filter(None, [folder])])
    next_step = f"Save the file, and run `{command}` again. Add --hint if you are stuck."
    if watch:
        next_step = "It is checked again whenever you save. Press Ctrl-C to stop."
    elif hint:
        next_step = f"Save the file, and run `{command}` again."
    try:
        while True:
            _write_missing(workbook)
            versions = workbook.versions()
            standing = Standing.of(workbook, with_hint=hint)
            if as_json:
                print(json.dumps(standing.to_list(), indent=None if watch else 1), flush=True)
            else:
                clearing = _CLEAR_SCREEN if watch and sys.stdout.isatty() else ""
                print(clearing + standing.to_text(next_step), flush=True)
            if not watch or standing.current is None:
                return
            hint = False  # Saving a file should not give away the next hint.
            _wait_for_change(workbook, versions)
    except KeyboardInterrupt:
        if not watch:
            raise


def _write_missing(workbook: Workbook) -> None:
    written = workbook.write_missing()
    if len(written) == 1:
        say("Wrote", str(workbook.folder / written[0].file))
    elif written:
        say("Wrote", f"{len(written)} exercises in {workbook.folder}")


def _wait_for_change(workbook: Workbook, versions: object) -> None:
    while workbook.versions() == versions:
        time.sleep(_POLL_SECONDS)
    time.sleep(_POLL_SECONDS)  # An editor may save in two steps, between which the file is absent.
