"""explain and check."""

from __future__ import annotations

import os
from typing import Annotated, Any

from typer import Argument, Exit, Option

from steepest.cli import flags
from steepest.cli.console import say, working
from steepest.cli.models import Files, Target
from steepest.errors import InputError
from steepest.files import replacing
from steepest.notes import as_flag

Spelling = Annotated[
    str | None,
    Option(metavar="NAME", rich_help_panel="What the code calls these, if it is unusual"),
]


@flags.taking(flags.MODEL, flags.READING)
def explain(
    options: dict[str, Any],
    files: Files,
    target: Target = None,
    step: Annotated[int, Option(metavar="N", help="Which update, counting from 1.")] = 1,
) -> None:
    """Work out one update of gradient descent on your data, forwards and backwards."""
    from steepest.reading.formats.part import ReadOptions
    from steepest.tables.options import FitOptions, sorted_out
    from steepest.tables.pipeline import open_dataset
    from steepest.teaching.explanation import explain_design

    fitting, reading = sorted_out(options | {"cv": 0}, FitOptions, ReadOptions)
    with working(), open_dataset(files, target, fitting, reading) as dataset:
        rows = dataset.folds.training()
        encoder, profile = dataset.learn_encoder(rows)
        design = dataset.design(encoder, rows)
        explanation = explain_design(design, dataset.recipe, dataset.classes, step)
    for note in dataset.describe(encoder, profile):
        say("Note", note.worded(as_flag))
    print(explanation)


def check(
    code: Annotated[
        str | None, Argument(metavar="FILE.py:NAME", help="A class or function.")
    ] = None,
    kind: Annotated[
        str | None,
        Option(
            "--kind",
            metavar="KIND",
            help="adaline, perceptron, logistic, batch, stochastic, minibatch or ridge.",
        ),
    ] = None,
    starter: Annotated[
        str | None, Option(metavar="KIND", help="Print a skeleton to fill in.")
    ] = None,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="FILE", help="Write the skeleton here.")
    ] = None,
    timeout: Annotated[float, Option(metavar="SECONDS", help="How long one run may take.")] = 5.0,
    rate: Spelling = None,
    epochs: Spelling = None,
    batch_size: Spelling = None,
    penalty: Spelling = None,
    weights: Spelling = None,
    bias: Spelling = None,
) -> None:
    """Check your own code step by step. This runs the file, so give it only code you trust."""
    if starter:
        from steepest.teaching import starters

        text = starters.starter(starter)
        if not output:
            print(text, end="")
        elif os.path.exists(output):
            raise InputError(
                f"{output} already exists, and may hold your work. Choose another name."
            )
        else:
            with replacing(output) as stream:
                stream.write(text.encode())
            say("Wrote", output)
        return
    if not code:
        raise InputError("Give FILE.py:NAME to check, or --starter KIND for a skeleton.")
    from steepest.teaching import review

    os.environ["MPLBACKEND"] = "Agg"  # or a plt.show() in the file would wait for its window
    found = review.check(
        code,
        kind,
        rate=rate,
        epochs=epochs,
        batch_size=batch_size,
        penalty=penalty,
        weights=weights,
        bias=bias,
        timeout=timeout,
    )
    print(found)
    raise Exit(0 if found.ok else 1)
