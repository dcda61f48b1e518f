"""Ties a folder of checkpoints to the data and options that made them."""

from __future__ import annotations

import contextlib
import json
from pathlib import Path

from steepest.errors import InputError
from steepest.files import replacing
from steepest.fitting.solvers.checkpoint import NO_CHECKPOINTS, Checkpoints, NumberedCheckpoints
from steepest.progress import announce
from steepest.table.loading.planning import Loaded
from steepest.table.options import FitOptions, budget_of

# Version 1 numbered its runs, and later ones name them. Version 3 gave labels their types.
VERSION = 3


def has_untyped_labels(options: FitOptions) -> bool:
    """Return whether the checkpoint is from before labels had types.

    Such a job's weights belong to its own levels, so it must resume with those.
    """
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        if options.checkpoint is not None:
            return bool(
                json.loads(Path(options.checkpoint, "job.json").read_bytes())["version"] < 3
            )
    return False


def checkpoints_for(loaded: Loaded, options: FitOptions) -> Checkpoints:
    if options.checkpoint is None:
        return NO_CHECKPOINTS
    folder = Path(options.checkpoint)
    target = loaded.parser.roles["target"]
    settings = vars(options) | {"memory": budget_of(options.memory), "test": options.test_share}
    settings |= {
        "target": target.name,
        "scheduler": bool(options.scheduler),
        "missing": options.rule_for_gaps,
        "loss": options.loss or "log",
    }
    del settings["checkpoint"]
    job = {
        "version": VERSION,
        "options": {name: repr(value) for name, value in settings.items()},
        "data": [loaded.source.n_rows, loaded.digest],
    }
    record = folder / "job.json"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        earlier = json.loads(record.read_bytes()) if record.exists() else job
        reason = _difference(earlier, job)
    except OSError as error:
        raise InputError(
            f"Cannot keep checkpoints in {folder}: {error.strerror}. Choose another folder."
        ) from error
    except (ValueError, KeyError, TypeError, AttributeError):
        reason = "its job.json is damaged"
    if not record.exists() and any(folder.glob("run-*.npz")):
        reason = "its job.json is missing"
    if reason:
        raise InputError(
            f"Cannot resume from the checkpoint in {folder}: {reason}. Delete it, or name another "
            "folder."
        )
    if record.exists():
        announce("note", f"Resuming from the checkpoint in {folder}.")
    else:
        with replacing(record) as stream:
            stream.write(json.dumps(job, indent=1).encode())
    return NumberedCheckpoints(folder) if earlier["version"] == 1 else Checkpoints(folder)


def _difference(old: dict, new: dict) -> str | None:
    if old["version"] > VERSION:
        return "a later steepest made it"
    # An option that is newer than the checkpoint had its default then.
    defaults = {
        name: repr(value) for name, value in vars(FitOptions()).items() if name in new["options"]
    }
    if old["version"] < 3 and "False" == old["options"]["keep_case"] != new["options"]["keep_case"]:
        old["options"]["keep_case"] = "None"  # which is now the default
    if old["version"] < 3 and "0.0" == old["options"]["alpha"] != new["options"]["alpha"]:
        old["options"]["alpha"] = "None"
    for name, value in (defaults | old["options"]).items():
        if new["options"].get(name) != value:
            flag = "--" + name.replace("_", "-")
            return (
                f"it was made with other options ({flag} was {value}, and is now "
                f"{new['options'].get(name)})"
            )
    return "it was made from other data" if old["data"] != new["data"] else None
