"""Names a format that cannot be read, so that it is not mistaken for faulty text."""

from __future__ import annotations

import re

from steepest.errors import InputError
from steepest.reading.formats.stream import File

_SIGNATURES = {
    rb"FEA1": "a Feather file of the first version",
    rb"SQLite format 3": "a SQLite database",
    rb"(?s).{8}DUCK.\0{7}": "a DuckDB database",
}


def recognise(file: File) -> None:
    for signature, what in _SIGNATURES.items():
        if re.match(signature, file.magic):
            raise InputError(
                f"{file.name} is {what}, which steepest does not read. Save the table as CSV or "
                "Parquet, or give it to fit_table as a data frame or an Arrow stream."
            )
