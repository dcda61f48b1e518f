"""The commands that fit a model, use it, and ask it questions."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from steepest.cli import flags
from steepest.cli.console import say, working
from steepest.errors import InputError
from steepest.files import file_ids, replacing, require_writable

_NOT_CSV = (".xlsx", ".xls", ".ods", ".parquet", ".json", ".tsv", ".gz")
_STYLES = {"": "text", ".txt": "text", ".md": "markdown", ".tex": "latex", ".csv": "csv"}
_STYLES |= {".html": "html", ".htm": "html"}
Files = Annotated[
    list[str],
    Argument(
        metavar="FILE",
        help=(
            "CSV or other text, compressed or not; xlsx, Parquet, Feather, JSON lines, Stata, "
            "SPSS, SAS or LIBSVM; a folder; - for standard input; or "
            "sample:iris, sample:diabetes, sample:cancer or sample:xor."
        ),
    ),
]
Target = Annotated[
    str | None, Option(metavar="COL", help="The column to predict (default: the last).")
]
Model = Annotated[str, Argument(metavar="MODEL", help="A file from `steepest fit -o`.")]
Json = Annotated[bool, Option("--json", metavar="", help="Print JSON instead.")]


@flags.taking(flags.MODEL, flags.JUDGING, flags.READING)
def fit(
    options: dict[str, Any],
    files: Files,
    target: Target = None,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="FILE", help="Save the model.")
    ] = None,
    report: Annotated[str | None, Option(metavar="FILE", help="Write an HTML report.")] = None,
    figures: Annotated[
        str | None, Option(metavar="DIR", help="Save each of its pictures as SVG and PDF.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Fit a model to a table, and judge it."""
    from steepest.api.fit_table import fit_table
    from steepest.output.presentation import as_text, worst_cautions

    require_writable([output, report], file_ids(files, options.get("test")))
    with working():
        model = fit_table(files, target, **options)
        if report or figures:
            model.report(report, figures)
    if output:
        model.save(output)
    saved = model._saved
    for note in saved.training.routine:
        say("Note", note)
    print(json.dumps(model.to_dict(), indent=1) if as_json else as_text(saved), flush=True)
    for path in filter(None, (output, report, figures)):
        say("Wrote", path)
    for caution in worst_cautions(saved):
        say("Warning", caution)


@flags.taking(flags.GAPS, flags.READING)
def predict(
    options: dict[str, Any],
    model: Model,
    files: Files,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="FILE", help="Write the CSV here.")
    ] = None,
    keep: Annotated[
        str | None, Option(metavar="A,B", help="Columns to copy through, such as an identifier.")
    ] = None,
    interval: Annotated[
        float | None,
        Option(metavar="LEVEL", help="Add low and high for a new observation, such as 0.95."),
    ] = None,
    explain: Annotated[
        bool, Option("--explain", metavar="", help="Add each term's part of the score.")
    ] = False,
    times: Annotated[
        str | None,
        Option(metavar="A,B", help="Add a Cox model's chance of outlasting each of these times."),
    ] = None,
) -> None:
    """Write CSV with a prediction for each row, in order."""
    import numpy as np

    from steepest.api.table_model import load
    from steepest.cli.predictions import write_predictions

    require_writable([output], file_ids(model, files))
    if output and output.lower().endswith(_NOT_CSV):
        raise InputError(
            f"predict writes CSV, but {output} names another format. End the name in .csv."
        )
    loaded = load(model)
    with (
        working(),
        replacing(output) if output else contextlib.nullcontext(sys.stdout.buffer) as stream,
    ):
        notes = write_predictions(loaded, files, stream, keep, interval, explain, options, times)
    for note in notes:
        say("Warning", note)
    if (name := loaded._saved.in_own_units(np.zeros(1))[0]) != loaded.target:
        say(
            "Note",
            f"The model is of {loaded.target}. These predictions are of {name}, and are medians.",
        )


@flags.taking(flags.GAPS, flags.READING)
def evaluate(
    options: dict[str, Any],
    model: Model,
    files: Files,
    as_json: Json = False,
) -> None:
    """Judge a saved model on new rows, and say which of their columns have drifted."""
    from steepest.api.table_model import load
    from steepest.cli.evaluation import evaluated

    with working():
        text, notes = evaluated(load(model), files, options, as_json)
    for note in notes:
        say("Warning", note)
    print(text)


def _switch(name: str, text: str) -> Any:
    return Option(name, metavar="", help=text)


@flags.taking(flags.GAPS, flags.READING)
def effects(
    options: dict[str, Any],
    model: Model,
    files: Annotated[
        list[str] | None, Argument(metavar="FILE", help="The rows to average over.")
    ] = None,
    of: Annotated[
        str | None, Option(metavar="COL", help="Its slope, or its levels against the baseline.")
    ] = None,
    by: Annotated[str | None, Option(metavar="COL", help="Answer for each group.")] = None,
    pairs: Annotated[bool, _switch("--pairs", "Compare all pairs, by Tukey's method.")] = False,
    means: Annotated[bool, _switch("--means", "Give the mean at each level or value.")] = False,
    balanced: Annotated[
        bool, _switch("--balanced", "Count other labels equally, with numbers at their means.")
    ] = False,
    ratio: Annotated[bool, _switch("--ratio", "Give ratios in place of differences.")] = False,
    hypothesis: Annotated[
        str | None, Option(metavar="TEXT", help="Test equations, such as 'a = 2 * b'.")
    ] = None,
    level: Annotated[
        float | None, Option(metavar="P", help="Of the intervals (default: the model's).")
    ] = None,
    plot: Annotated[
        str | None, Option(metavar="FILE", help="Draw the answer, as SVG, PDF or PNG.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Ask a saved model which groups differ, by how much, and for whom."""
    from steepest.api.table_model import load
    from steepest.output.presentation import answer_as_text

    loaded = load(model)
    if hypothesis is not None:
        if of or by or pairs or means or balanced or ratio or plot:
            raise InputError("--hypothesis is about coefficients. Ask about --of by itself.")
        test = loaded.test(hypothesis, level)
        print(json.dumps(dataclasses.asdict(test), indent=1) if as_json else test)
        return
    if not (of and files):
        raise InputError(
            "Give a file of rows and a column, as in: steepest effects model.json rows.csv --of "
            "COL. Or give --hypothesis."
        )
    if means and (pairs or ratio):
        raise InputError("--means compares nothing. For --pairs or --ratio, leave it out.")
    with working():
        question = loaded._question(files, of, by, level, plot, options)
        answer = question.means(balanced) if means else question.effects(pairs, ratio, balanced)
        loaded._draw(answer, plot)
    print(json.dumps(answer.rows(), indent=1) if as_json else answer_as_text(answer), flush=True)
    if plot:
        say("Wrote", plot)
    for note in answer.notes:
        say("Note", note)


def compare(
    models: Annotated[list[str], Argument(metavar="MODEL", help="Files from `steepest fit -o`.")],
    style: Annotated[
        str | None,
        Option("--format", metavar="NAME", help="text, markdown, latex, html (for Word) or csv."),
    ] = None,
    ratio: Annotated[bool, _switch("--ratio", "Give odds or rate ratios, and intervals.")] = False,
    output: Annotated[
        str | None,
        Option("--output", "-o", metavar="FILE", help="Write it here, as the name's end says."),
    ] = None,
) -> None:
    """Put models side by side, and test each against the one before."""
    from steepest.output import comparison
    from steepest.reading.formats.part import distinct
    from steepest.table.stored import file

    require_writable([output], file_ids(models))
    style = style or _STYLES.get(Path(output or "").suffix.lower())
    if not style:
        raise InputError(
            f"compare cannot write {output}. End the name in .txt, .md, .tex, .csv or, for Word, "
            ".html."
        )
    names = distinct([Path(path).stem for path in models])
    table = comparison.compare(dict(zip(names, map(file.read, models))), style, ratio)
    if not output:
        print(table)
        return
    with replacing(output) as stream:
        stream.write(f"{table}\n".encode())
    say("Wrote", output)


def export(
    model: Model,
    to: Annotated[
        str | None, Option(metavar="sql|python|onnx", help="By default, as the output's name ends.")
    ] = None,
    dialect: Annotated[
        str | None,
        Option(metavar="NAME", help="duckdb (default), sqlite, postgres, mysql or mariadb."),
    ] = None,
    table: Annotated[
        str | None, Option(metavar="NAME", help="The table that the query reads (default: data).")
    ] = None,
    keep: Annotated[
        str | None, Option(metavar="A,B", help="Columns to pass through, such as an identifier.")
    ] = None,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="FILE", help="Write it here.")
    ] = None,
) -> None:
    """Write a model as a SQL query, a plain Python module or an ONNX graph."""
    from steepest.api.table_model import load
    from steepest.output.export.targets import EXPECTED, format_for

    require_writable([output], file_ids(model))
    if to == "onnx" and not output and sys.stdout.isatty():
        raise InputError("ONNX is not text. Name a file for it with -o.")
    result = load(model).export(output, to, dialect=dialect, table=table, keep=keep)
    if output:
        say("Wrote", output)
    else:
        sys.stdout.buffer.write(result.encode() if isinstance(result, str) else result)
    say("Note", EXPECTED[to or format_for(output)])
