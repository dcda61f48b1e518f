"""explain, play and check."""

from __future__ import annotations

import json
import os
import tempfile
import webbrowser
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from steepest import notes
from steepest.cli import flags
from steepest.cli.console import say, working
from steepest.cli.models import Files, Json, Target
from steepest.errors import InputError
from steepest.files import file_ids, replacing, require_writable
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
    factor: Annotated[
        int, Option(metavar="1|2", help="2 if your gradient keeps the factor 2.")
    ] = 1,
    reduction: Annotated[
        str, Option(metavar="mean|sum", help="How your gradient combines the rows.")
    ] = "mean",
) -> None:
    """Work out one update of gradient descent on your data, forwards and backwards."""
    from steepest.learning.explanation import explain_design
    from steepest.reading.formats.part import ReadOptions
    from steepest.table.options import FitOptions, sorted_out
    from steepest.table.pipeline import open_dataset

    fitting, reading = sorted_out(options | {"cv": 0}, FitOptions, ReadOptions)
    with working(), open_dataset(files, target, fitting, reading) as dataset:
        if dataset.loaded.roles.absorbed:
            raise InputError(
                "Gradient descent does not step fixed effects, so there is no update of them to "
                "explain. List them before the |, as in 'y ~ x + factor(g)'."
            )
        rows = dataset.folds.training()
        encoder, profile = dataset.learn_encoder(rows)
        design = dataset.design(encoder, rows)
        explanation = explain_design(
            design, dataset.recipe, dataset.classes, step, factor, reduction
        )
    for note in dataset.describe(encoder, profile):
        say("Note", note.worded(as_flag))
    print(explanation)


@flags.taking(flags.READING)
def play(
    options: dict[str, Any],
    file: Annotated[
        str | None, Argument(metavar="FILE", help="A table of your own to start with.")
    ] = None,
    target: Target = None,
    output: Annotated[
        str | None,
        Option("--output", "-o", metavar="FILE", help="Write the page, and do not open it."),
    ] = None,
) -> None:
    """Play with gradient descent in the browser. The page is one file that works offline."""
    from steepest.learning.playground.page import page

    require_writable([output], file_ids(file))
    table = None
    if file:
        from steepest.learning.playground.excerpt import excerpt
        from steepest.table.options import FitOptions, read_options
        from steepest.table.pipeline import open_dataset

        with (
            working(),
            open_dataset(file, target, FitOptions(cv=0), read_options(options)) as dataset,
        ):
            table = excerpt(dataset)
    path = Path(output or Path(tempfile.mkdtemp(prefix="steepest-"), "play.html"))
    with replacing(path) as stream:
        stream.write(page(table).encode())
    say("Wrote", str(path))
    if not (output or webbrowser.open(path.as_uri())):
        say("Note", "No browser could be started. Open that file in one.")


def check(
    code: Annotated[
        str | None,
        Argument(
            metavar="FILE[:NAME]",
            help="A script or notebook, perhaps with the class or function to check; or a folder.",
        ),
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
    timeout: Annotated[
        float, Option(metavar="SECONDS", help="Stop a run after 200,000 lines for each second.")
    ] = 5.0,
    report: Annotated[
        str | None, Option(metavar="FILE", help="Draw its path beside the right one, as HTML.")
    ] = None,
    as_json: Json = False,
    rate: Spelling = None,
    epochs: Spelling = None,
    batch_size: Spelling = None,
    penalty: Spelling = None,
    weights: Spelling = None,
    bias: Spelling = None,
) -> None:
    """Check your own code step by step. This runs the file, so give it only code you trust."""
    if starter:
        from steepest.learning.checking import starters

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
        raise InputError("Give a file or a folder to check, or --starter KIND for a skeleton.")
    from steepest.learning.checking import folder, review

    os.environ["MPLBACKEND"] = "Agg"  # or a plt.show() in the file would wait for its window
    spelt = {
        "rate": rate,
        "epochs": epochs,
        "batch_size": batch_size,
        "penalty": penalty,
        "weights": weights,
        "bias": bias,
    }
    told = {role: name for role, name in spelt.items() if name}
    is_folder = os.path.isdir(code)
    scripts = folder.scripts_in(code) if is_folder else [Path(review.file_and_name(code)[0])]
    require_writable([report], file_ids(scripts))
    if is_folder:
        given = told | {"kind": kind, "timeout": timeout}
        passed = [
            f"{as_flag(notes.Option(name))}={value}" for name, value in given.items() if value
        ]
        reviews = list(folder.check_scripts(scripts, passed))
        text = folder.as_table(reviews, code)
    else:
        reviews = review.check_each(code, kind, told, timeout)
        text = "\n\n".join(map(str, reviews))
    print(json.dumps([checked.to_dict() for checked in reviews], indent=1) if as_json else text)
    if report:
        from steepest.learning.checking.report import write_report

        write_report(reviews, report)
        say("Wrote", report)
    verdicts = {checked.verdict for checked in reviews}
    raise Exit(1 if "failed" in verdicts else 2 if "not checked" in verdicts else 0)
