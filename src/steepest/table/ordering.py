"""Settles the order of an ordinal model's classes, or refuses if nothing says what it is."""

from __future__ import annotations

from steepest.errors import InputError, listing
from steepest.reading.columns import Reader
from steepest.reading.label_reader import LabelReader
from steepest.reading.labels import label_of, name_of
from steepest.reading.order import are_bands, sorted_by_text
from steepest.reading.syntax import quoted
from steepest.table.loading.planning import Loaded


def ordered_classes(loaded: Loaded, target: Reader, classes: list[str]) -> list[str]:
    """Return the classes from the lowest. They come sorted as for any other model."""
    if (written := loaded.roles.outcome.order) is not None:
        return _as_written(target, classes, written)
    if not (isinstance(target, LabelReader) and target.labelling.is_text) or len(classes) == 2:
        return classes
    if are_bands(classes) or _is_declared(loaded, target, classes):
        return classes
    levels = ", ".join(map(repr, classes[:8])) + ", ..." * (len(classes) > 8)
    raise InputError(
        f"The classes of {target.name!r} are words, and nothing says what their order is. Pass "
        f'--formula "ordered({quoted(target.name)}, levels=c({levels})) ~ .", with those levels '
        "rearranged from the lowest to the highest."
    )


def _is_declared(loaded: Loaded, target: LabelReader, classes: list[str]) -> bool:
    """A categorical column that nobody has ordered lists its levels by the alphabet."""
    survey = loaded.survey
    declared = {target.labelling.code(level) for level in survey.declared_levels(target.name)}
    if not declared >= set(map(target.code, classes)):
        return False
    is_alphabetical = classes in (sorted_by_text(classes), sorted_by_text(classes, str.casefold))
    return bool(survey.seen[target.name][0].columns[0].type.ordered) or not is_alphabetical


def _as_written(target: Reader, classes: list[str], written: list[object]) -> list[str]:
    names = [level if isinstance(level, str) else name_of(label_of(level)) for level in written]
    codes = []
    for name in names:
        try:
            codes.append(target.code(name))
        except ValueError:
            raise InputError(
                f"ordered() lists {name!r}, but {target.name!r} holds numbers. List those."
            ) from None
    if len(set(codes)) < len(codes):
        raise InputError("ordered() lists a level twice. List each once, from the lowest.")
    if unlisted := [name for name in classes if target.code(name) not in codes]:
        raise InputError(
            f"{target.name!r} also has {listing(unlisted)}, which ordered() does not list. Add "
            "each in its place, or leave out those rows with --na-values or --where."
        )
    return sorted(classes, key=lambda name: codes.index(target.code(name)))
