"""What the text of one cell means: nothing, a number, a date or a label."""

from __future__ import annotations

import functools
import re
import unicodedata
from datetime import UTC, datetime

# "None" and "-" are real answers in a column of labels, and gaps only in a column of numbers.
MISSING_LABELS = {"", "?", "na", "n/a", "n.a.", "nan", "null", "<na>", "nat", "\\n", "#n/a", "#na"}
_NO_NUMBER = MISSING_LABELS | {"none", "nil", "missing", "-nan"}
_NO_NUMBER |= {"#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!"}
TRUTHS = {"true": True, "false": False}

# Statistical offices flag a number as provisional, estimated and so on. Letters that could scale
# it, such as those of "5 k" and "2 bn", are not among the flags.
_FLAGS = r"(?:[cfinrsz]|(?=[bdepu])b?d?e?p?u?)"
_FLAG = re.compile(rf"(?<=[\d%])( {_FLAGS}| ?\({_FLAGS}\)| ?[*†‡]{{1,4}}| ?\[\w{{1,3}}\])$")
_ONLY_MARKS = re.compile(rf"[-–—−.…:*#_/]+( {_FLAGS})?")
_CURRENCY = "[$€£¥₹₩₽]"
_NUMBER = {
    mark: re.compile(
        rf"([-+]?) ?{_CURRENCY}? ?([-+]?)"
        rf"((?:[1-9]\d{{0,2}}(?:[{group} '’]\d{{2,3}})*[{group} '’]\d{{3}}|\d*)(?:[{mark}]\d*)?)"
        rf"([eE][-+]?\d+)? ?(?:{_CURRENCY}|%)?",
        re.ASCII,
    )
    for mark, group in (".,", ",.")
}
_ACCOUNTING_ZERO = re.compile(f"{_CURRENCY} ?-|- ?{_CURRENCY}")
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?!\d)")
_DAYS = ["%Y/%m/%d", "%Y-%m-%d", "%Y.%m.%d", "%d.%m.%Y", "%d.%m.%y", "%Y-%m", "%b %Y", "%B %Y"]
_DAYS += [f"%{a}{s}%{b}{s}%{year}" for year in "Yy" for s in "/-" for a, b in ("dm", "md")]
_DAYS += [
    form.replace("M", month)
    for month in ("%b", "%B")
    for form in ("%d M %Y", "M %d, %Y", "M %d %Y", "%d-M-%Y", "%d-M-%y", "%d M %y")
]
_TIMES = ["%H:%M:%S", "%H:%M", "%I:%M %p", "%I:%M:%S %p", "%H:%M:%S.%f"]
DATE_FORMATS = ["iso", *_DAYS]
_DATE = re.compile(
    r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d{4}-\d\d$|(\d\d?[ -])?[A-Za-z]{3,9}[ -]\d{1,4}"
)
_SPAN = re.compile(  # Python and pandas write days first, as in "-1 days +19:00:00"
    r"((?P<days>-?\d+) days?,? \+?)?(?P<minus>[-−])?(?P<hours>\d{1,6}):(?P<minutes>[0-5]\d)"
    r"(:(?P<seconds>[0-5]\d([.,]\d+)?))?( ?(?P<half>[aApP])\.?[mM]\.?)?",
    re.ASCII,
)
_TIME = re.compile(r"[ T,]+(\d\d?:\d\d.*)$")


@functools.lru_cache(1 << 14)  # the same labels come again in every chunk
def tidied(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).replace("\0", "").split())


def is_missing(text: str, as_label: bool = False) -> bool:
    if as_label:
        return text.lower() in MISSING_LABELS
    return text.lower() in _NO_NUMBER or bool(_ONLY_MARKS.fullmatch(text))


def unflagged(text: str) -> str:
    """Remove a flag or a footnote's mark from after a number, as in "12.5 p" or "40*"."""
    return _FLAG.sub("", text)


def number_in(text: str, decimal: str) -> float | None:
    """Parse a number, which may have thousands marks, currency signs or an accountant's brackets.

    45% is 0.45, which is what a spreadsheet holds when it shows 45%.
    """
    if _ACCOUNTING_ZERO.fullmatch(text):
        return 0.0
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1]
    match = _NUMBER[decimal].fullmatch(text.replace("−", "-"))
    if not match or not match[3].strip(decimal) or (match[1] and match[2]):
        return None
    digits = re.sub(f"[^0-9{decimal}]", "", match[3]).replace(",", ".")
    power = int((match[4] or "e0")[1:12]) - (2 if text.endswith("%") else 0)
    return float(f"{match[1]}{match[2]}{digits}e{power}")


def span_in(text: str) -> float | None:
    """Return a time of day or a duration in days, which is what a spreadsheet holds for 8:30."""
    if not (match := _SPAN.fullmatch(text)):
        return None
    sign = -1 if match["minus"] else 1
    hours = int(match["hours"])
    seconds = match["seconds"] or "0"
    if match["half"]:
        hours = hours % 12 + (12 if match["half"] in "pP" else 0)
    clock = hours * 3600 + int(match["minutes"]) * 60 + float(seconds.replace(",", "."))
    return (sign * clock + 86400 * int(match["days"] or 0)) / 86400


def signs_in(text: str) -> str:
    return "".join(re.findall(f"{_CURRENCY}|%", text))


def looks_like_number(text: str) -> bool:
    return any(number_in(unflagged(tidied(text)), decimal) is not None for decimal in ".,")


def looks_like_date(text: str) -> bool:
    return bool(_DATE.match(text)) and any(days_in(text, form) is not None for form in DATE_FORMATS)


def is_iso(text: str) -> bool:
    return bool(_ISO.match(text)) and days_in(text, "iso") is not None


def days_in(text: str, form: str) -> float | None:
    """Return the days since 1970-01-01.

    A time with no zone is taken as UTC, wherever the code runs.
    """
    moment = moment_in(text, form)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() / 86400 if moment else None


def moment_in(text: str, form: str) -> datetime | None:
    """Parse a date, and any time after it, in the given form.

    An ISO date leaves no doubt, so it may stand among those of any other form.
    """
    if not form.startswith(("iso", "%Y-%d")) and is_iso(text):
        return moment_in(text, "iso")
    clock = None if form == "iso" or "%H" in form or "%I" in form else _TIME.search(text)
    if clock:
        text = f"{text[: clock.start()]} {clock[1]}"
    for layout in [f"{form} {time}" for time in _TIMES] if clock else [form]:
        try:
            return (
                datetime.fromisoformat(text) if layout == "iso" else datetime.strptime(text, layout)
            )
        except (ValueError, re.error):
            continue
    return None
