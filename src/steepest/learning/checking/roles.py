"""Guesses what each parameter is for. A guess is only a way to call the code."""

from __future__ import annotations

import heapq
import itertools
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from steepest.learning.checking.code import REQUIRED

# Names are compared in lower case, without underscores. Each role has the spellings that settle
# it, and those that only suggest it.
_SPELLINGS = {
    "X": (
        r"x(s|train(ing)?|data|mat(rix)?|b|vals?|values|in|arr(ay)?|batch|set|list|\d)?"
        r"|train(ing)?(x|inputs|features)|(input|feature)(s|data|matrix)?|datax",
        r"a|.*(data|sample|point|example|row|design|mat).*",
    ),
    "y": (
        r"y(s|train(ing)?|data|mat|vals?|values|true|arr(ay)?|batch|list|vec(tor)?)?"
        r"|train(ing)?(y|labels|outputs)|(class)?(label|target|output|answer|response)s?"
        r"|datay|labelmat",
        r"t|b|d|.*(class|expected|desired|truth|actual).*",
    ),
    "table": ("", r".*(data|table|point|train|row|sample|example|set|df).*"),
    "rows": (r"(n|num)(samples|examples|rows|points)", r"m|n"),
    "rate": (
        r"(init(ial)?)?(learn(ing)?|l|step)(rate|size|ratio|factor|speed)|rate|eta0?|lr0?"
        r"|learningstep",
        r"alpha0?|step|gamma|mu|a|r|l|n|.*(rate|learn).*",
    ),
    "epochs": (
        r"(n|nb|nr|no|num|max|noof|numof|number(of)?|total)?(iter(ation)?s?|itrs?|epochs?"
        r"|steps|passes|rounds|cycles|loops)(num|count|max|limit)?",
        r"n|t|k|it|e|threshold|.*(iter|epoch|time|step).*",
    ),
    "batch_size": (r"(mini)?batch(size|sz|len)|bs|mb(size)?", r"(mini)?batch|size|k"),
    "penalty": (
        r"(l2|reg|ridge)?(lam(b?da|bd|b)?|lmbda?|lmb)(reg|param|val|l2)?|l2(penalty|reg"
        r"|coef)?|reg(ulari[sz]ation)?(strength|param|coef|rate|term|factor)?|penalty"
        r"|weightdecay|strength|shrinkage",
        r"alpha|c",
    ),
    "weights": (
        r"(init(ial)?|start(ing)?|cur(rent)?)?(w|weights?|thetas?|coef(ficient)?s?"
        r"|param(eter)?s)(0|in|init(ial)?|start|vec(tor)?|curr(ent)?|now)?",
        r"betas?|(init(ial)?|start(ing)?)?(m|a|k|b|b1|w1|x0|theta1|slope|guess|point)(in|init"
        r"|curr(ent)?|now)?|start|init",
    ),
    "bias": (
        r"(init(ial)?|start(ing)?|cur(rent)?)?(bias|intercept)(0|in|init|curr(ent)?)?",
        r"(init(ial)?|start(ing)?|cur(rent)?)?(b|c|b0|w0|theta0)(in|init|curr(ent)?|now)?",
    ),
    "width": (
        r"(n|nb|num|no|noof|numof|numberof)(features?|inputs?|dims?|attributes|weights)|(input"
        r"|feature|in)(size|dims?|count|length|features)|dim(ension)?s?",
        r"d|n|size",
    ),
    "seed": (r"(random)?(state|seed)", ""),
    "momentum": (r".*momentum.*|mom", r"beta1?|b1|gamma|mu|rho|alpha"),
}
# These roles are passed only where they must be.
_ALWAYS = {"X", "y", "table", "weights", "bias", "rows"}
_SETTINGS = {
    r"(fit|use|add|include)(intercept|bias)": True,
    r"tol(erance)?|.*thresh(old)?(conv|stop).*|stop(ping)?(threshold|criteri.*)|precision"
    r"|.*decay(rate|factor)?|standardi[sz]e|normali[sz]e|scale|earlystop(ping)?"
    r"|l1(ratio)?|.*(verbos|plot|show|print(cost|loss)?$|debug|display).*": 0,
}
FUNCTION = re.compile(r".*(grad|deriv|cost|loss|func|fn|objective|activation|hypothesis).*|d?f|j")
_SPARE = {
    r"eps(ilon)?|ep|.*(tol|thresh|conv|stop).*": 0.0,
    r".*(hist|losses|costs).*": [],
    r"beta2": 0.99,
}


def plain(name: str) -> str:
    return name.lower().replace("_", "")


def is_spelt_as(role: str, name: str) -> bool:
    return bool(re.fullmatch(_SPELLINGS[role][0], plain(name)))


@dataclass(frozen=True)
class Roles:
    names: Mapping[str, str]  # This gives the name of the parameter that has each role.
    fixed: Mapping[str, Any]  # This is what the other parameters are given, if not their defaults.
    doubt: float  # The doubt is 0 if every name is plain.

    def __contains__(self, role: str) -> bool:
        return role in self.names


def _cost(role: str, name: str, default: Any, place: int | None) -> float | None:
    """Return the cost of giving this parameter this role, or None if it cannot have it."""
    sure, likely = (
        bool(pattern and re.fullmatch(pattern, plain(name))) for pattern in _SPELLINGS[role]
    )
    if default is not REQUIRED:
        kinds = {"epochs": (int, float), "batch_size": (int,), "seed": (int,)}.get(
            role, (int, float)
        )
        if role in ("width", "momentum"):
            return 0.0 if sure and type(default) in kinds else None
        if role in _ALWAYS:
            return 0.0 if default is None and sure and role in ("X", "y") else None
        if type(default) not in kinds:
            return (
                0.0 if default is None and sure and role not in ("penalty", "batch_size") else None
            )
        is_like = {"rate": 0 < default < 1, "epochs": default >= 5}.get(role, False)
        return (
            0.0
            if sure
            else 0.5
            if likely and (is_like or role != "epochs")
            else 2.0
            if is_like
            else None
        )
    is_placed = place is not None and role == ("X", "y", "")[min(place, 2)]
    if sure or likely or is_placed:
        return 0.0 if sure else 0.5 if likely and is_placed else 1.0 if likely else 1.5
    return 3.0 if role in ("X", "y", "rate", "epochs", "weights", "bias") else None


def _choices(name: str, default: Any, place: int | None) -> list[tuple[float, str | None]]:
    choices: list[tuple[float, str | None]] = [
        (cost, role)
        for role in _SPELLINGS
        if (cost := _cost(role, name, default, place)) is not None
    ]
    if sure := [choice for choice in choices if not choice[0]]:
        if default is not REQUIRED:  # Another parameter may have the role, as max_iter has.
            return [sure[0], (2.0, None)]
        # The weights of a line are often x0 or b1, and a table is often called `inputs`.
        other = {"X": "table", "weights": "bias"}.get(str(sure[0][1]))
        return [sure[0], (2.0, other)] if other else sure[:1]
    if default is not REQUIRED:
        choices.append((1.0 if choices else 0.0, None))
    return sorted(choices, key=lambda choice: choice[0])


def guesses(
    making: Mapping[str, Any], fitting: Mapping[str, Any], told: Mapping[str, str]
) -> Iterator[Roles]:
    """Yield guesses at the roles, likeliest first. `told` has those that the user has named."""
    defaults, fixed = {**making, **fitting}, {}
    options: dict[str, list[tuple[float, str | None]]] = {}
    for name, default in defaults.items():
        settings = _SETTINGS | (_SPARE if default is REQUIRED else {})
        values = [
            value for pattern, value in settings.items() if re.fullmatch(pattern, plain(name))
        ]
        choices = _choices(name, default, list(fitting).index(name) if name in fitting else None)
        if name in told.values():
            options[name] = [(0.0, next(role for role in told if told[role] == name))]
        elif choices and not choices[0][0] and choices[0][1]:
            options[name] = choices
        elif (
            values
            and (default is REQUIRED or isinstance(default, bool | float) or default == 1)
            and not re.search("every|freq|interval", name)
        ):
            fixed[name] = values[0]
        elif not (default is REQUIRED and FUNCTION.fullmatch(plain(name))):
            options[name] = choices
    yield from (
        Roles(names, fixed, doubt) for doubt, names in itertools.islice(_cheapest(options), 150)
    )


def _cheapest(options: Mapping[str, Any]) -> Iterator[tuple[float, dict[str, str]]]:
    """Yield the ways to assign roles, with no role given twice.

    It is a best-first search through the parameters in order.
    """
    names, turn = list(options), itertools.count()
    queue: list[tuple[float, int, tuple[str | None, ...]]] = [(0.0, 0, ())]
    while queue and next(turn) < 200_000:
        cost, _, roles = heapq.heappop(queue)
        if len(roles) < len(names):
            for more, role in options[names[len(roles)]]:
                if role is None or role not in roles:
                    heapq.heappush(queue, (cost + more, next(turn), (*roles, role)))
        elif (
            ("X" in roles) == ("y" in roles)
            and not {"X", "table"} <= set(roles)
            and ("weights" in roles or "bias" not in roles)
        ):
            # An alpha beside a count of epochs is far likelier a rate than anything else.
            is_rate_mistaken = (
                "rate" not in roles
                and "epochs" in roles
                and bool({"penalty", "momentum"} & set(roles))
                and cost > 0
            )
            yield (
                cost + 2 * (not {"X", "table"} & set(roles)) + 2 * is_rate_mistaken,
                {role: name for role, name in zip(roles, names) if role},
            )
