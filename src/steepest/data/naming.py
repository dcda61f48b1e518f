"""What a column's name says about what it holds."""

from __future__ import annotations

import re

_NUMBERED = r"([\W_]?(id|no|num|number|code))?"
_PEOPLE = (
    "subj|subject|patient|person|participant|individual|respondent|user|customer|client|household"
    "|student|pupil|child|worker|employee|speaker|player|animal|rat|mouse|chick|firm|company"
)
_PLACES = (
    "school|classroom|teacher|hospital|clinic|centre|center|site|village|community|family|litter"
    "|county|state|province|country|city|town|district|region|store|shop|plot|block|batch|cluster"
    "|unit|herd|farm"
)
_KINDS = (
    "zip|zipcode|postcode|fips|code|race|ethnicity|occupation|industry|sector|religion|marital"
    "|type|category|brand|product|department|dept|weekday"
)

_SUBJECT = re.compile(rf"(?i)({_PEOPLE}){_NUMBERED}|.*_({_PEOPLE})[\W_]?(id|no|code)")
_PLACE = re.compile(rf"(?i)(.*_)?({_PLACES}){_NUMBERED}")
_KIND = re.compile(rf"(?i)(.*_)?({_KINDS}){_NUMBERED}")
_IDENTIFIER = re.compile(r"(?i)(.*_)?id|id_.*")
_AMOUNT = re.compile(
    r"(?i)(n|no|num|number|count|total|per|pct|percent|share|mean|avg|years?|age|size)_.*|.*_per_.*"
)
_TIME = re.compile(r"(?i)t|time(stamp)?|date(time)?|day|week|month|quarter|year|yr|period|wave")
_DATE = re.compile(r"(?i)(.*_)?(date|datetime|timestamp)(_.*)?|when|ds")
_STEP = re.compile(
    r"x|(?i:t|n|.*(time|day|week|month|year|quarter|period|trial|step|rank|order).*|(.*_)?age(_.*)?)"
)
_COUNT = re.compile(
    r"(?i)(.*_)?(n|num|number|count|counts|freq|frequency|cases|copies|times)(_.*)?"
)


def _words(name: str) -> str:
    """Return the name with one underscore between its words, however they were set apart."""
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", "_", name).strip("_")


def names_group(name: str) -> bool:
    """Say whether rows with the same value belong together, as in one school or one patient."""
    words = _words(name)
    return names_subject(name) or (bool(_PLACE.fullmatch(words)) and not _AMOUNT.fullmatch(words))


def names_subject(name: str) -> bool:
    """Say whether rows with the same value measure one subject, and new rows will have others."""
    words = _words(name)
    if _AMOUNT.fullmatch(words) or _PLACE.fullmatch(words) or _KIND.fullmatch(words):
        return False
    return bool(_SUBJECT.fullmatch(words) or _IDENTIFIER.fullmatch(words))


def names_codes(name: str) -> bool:
    """Say whether whole numbers under this name stand for labels."""
    words = _words(name)
    return names_group(name) or (bool(_KIND.fullmatch(words)) and not _AMOUNT.fullmatch(words))


def names_time(name: str) -> bool:
    return bool(_TIME.fullmatch(name))


def mentions_time(name: str) -> bool:
    return names_time(name) or bool(_DATE.fullmatch(_words(name)))


def names_step(name: str) -> bool:
    """Say whether a count of the rows under this name may well measure something."""
    return bool(_STEP.fullmatch(_words(name)))


def names_count(name: str) -> bool:
    return bool(_COUNT.fullmatch(_words(name)))
