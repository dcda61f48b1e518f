"""Names a format that cannot be read, so that it is not mistaken for faulty text."""

from __future__ import annotations

import re

from steepest.errors import InputError
from steepest.reading.formats.stream import File

# How each one starts, and the pandas function that reads it.
_SIGNATURES = {
    rb"<stata_dta>|[\x69-\x73][\x01\x02]\x01\x00": ("a Stata file", "read_stata"),
    rb"\$FL[23]": ("an SPSS file", "read_spss"),
    rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}": ("a SAS file", "read_sas"),
    rb"ARROW1": ("a Feather file", "read_feather"),
    rb"(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*\"": ("JSON", "read_json"),
    rb"BZh\d1AY|\x28\xb5\x2f\xfd|\xfd7zXZ": ("compressed, and not by gzip", "read_csv"),
    rb"SQLite format 3": ("a SQLite database", "read_sql"),
}


def recognise(file: File) -> None:
    for signature, (what, function) in _SIGNATURES.items():
        if re.match(signature, file.magic):
            raise InputError(
                f"{file.name} is {what}, which steepest does not read. Save it as CSV or Parquet, "
                f"or give fit_table the frame from pandas.{function}."
            )
