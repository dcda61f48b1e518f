"""What a column's name says about what it holds."""

from __future__ import annotations

import re

_NUMBERED = r"([\W_]?(id|no|num|number|code))?"
_PEOPLE = (
    "subj|subject|patient|person|participant|individual|respondent|user|customer|client|household"
    "|student|pupil|child|worker|employee|speaker|player|animal|rat|mouse|chick|firm|company"
    "|tree|cow|dog|infant|volunteer"
)
_PLACES = (
    "school|classroom|teacher|hospital|clinic|centre|center|site|village|community|family|litter"
    "|county|state|province|country|city|town|district|region|store|shop|plot|block|batch|cluster"
    "|unit|herd|farm|name"
)
_KINDS = (
    "zip|zipcode|postcode|fips|code|race|ethnicity|occupation|industry|sector|religion|marital"
    "|type|category|brand|product|department|dept|weekday"
)

_SUBJECT = re.compile(rf"(?i)({_PEOPLE}){_NUMBERED}|.*_({_PEOPLE})[\W_]?(id|no|code)")
_PLACE = re.compile(rf"(?i)(.*_)?({_PLACES}){_NUMBERED}")
_KIND = re.compile(rf"(?i)(.*_)?({_KINDS}){_NUMBERED}")
_IDENTIFIER = re.compile(
    r"(?i)(.*_)?id|id_.*|id(code|num|no|\d+)|(p|s|u|h|hh|pat|resp|fam|u?subj)id|nr"
)
_AMOUNT = re.compile(
    r"(?i)(n|no|num|number|count|total|per|pct|percent|share|mean|avg|age|size|price|cost|time"
    r"|(year|month|week|day|hour|mile|minute)s?|km|mpg|dist|distance|people|persons|length)_.*"
    r"|.*_(per|in|to|from|at)_.*"
)
_TIME = re.compile(
    r"(?i)t|time(stamp)?|date(time)?|day|yr"
    r"|((fiscal|calendar|survey|study|school|tax|report)[\W_]?)?(week|month|quarter|year|period|wave)"
)
_DATE = re.compile(r"(?i)(.*_)?(date|datetime|timestamp)(_.*)?|when|ds")
_STEP = re.compile(
    r"x|(?i:t|n|.*(time|day|week|month|year|quarter|period|trial|dose|step|rank|order).*|(.*_)?age(_.*)?)"
)
_ROW_NUMBER = re.compile(
    r"(?i:(.*[\W_])?(id|uuid|key)|id[\W_].*|index|idx|#|no\.?|row([\W_]?(id|no|num|number))?)"
    r"|.*[a-z]I[dD]|Unnamed: \d+"
)
_CASE = re.compile(rf"(?i)(obs|observation|case|record|row_?names?|serial|seq|entry){_NUMBERED}")
_SURVEY_WEIGHT = re.compile(
    r"(?i).*(survey|sampl|design|svy).*(weight|wt|wgt).*|p_?(weight|wt|wgt)"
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


def names_survey_weight(name: str) -> bool:
    return bool(_SURVEY_WEIGHT.fullmatch(_words(name)))


def names_identifier(name: str) -> bool:
    """Say whether a different number in each row, under this name, can only say which row it is."""
    return bool(_ROW_NUMBER.fullmatch(name))


def names_case(name: str) -> bool:
    """Say whether numbers that run through the rows under this name only count them."""
    return names_identifier(name) or names_group(name) or bool(_CASE.fullmatch(_words(name)))
