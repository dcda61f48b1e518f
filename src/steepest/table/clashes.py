"""Which options cannot go together, and why. Both refusals and advice follow from this list.

A trait is the keyword of an option that was given, or one of the kinds of term named below.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from steepest.errors import InputError

FIXED_EFFECTS, PENALISED_TERMS, TEXT = "fixed effects", "penalised terms", "text"
JOINT, MATCHED_SETS = "a joint likelihood", "matched sets"
_JOINT_MODELS = "Cox, conditional logistic and ordinal regression"
INSTRUMENTS, RANDOM_EFFECTS = "instruments", "random effects"
_PACING = ("solver", "rule", "learning_rate", "batch_size", "momentum", "schedule", "shuffle")


class Clash(NamedTuple):
    trait: str
    others: tuple[str, ...]
    message: str  # {} is the flag of the other option


CLASHES = (
    Clash(
        RANDOM_EFFECTS,
        (INSTRUMENTS,),
        "Random effects cannot go with instruments. Absorb the groups, as in 'y ~ x | g | d ~ z', "
        "or pass --cluster.",
    ),
    Clash(
        RANDOM_EFFECTS,
        (JOINT,),
        f"{_JOINT_MODELS} take no random effects. Pass --cluster for the groups.",
    ),
    Clash(
        JOINT,
        (FIXED_EFFECTS,),
        f"{_JOINT_MODELS} cannot absorb fixed effects. Write + strata(g) in place of | g, or for "
        "ordered classes + factor(g).",
    ),
    Clash(
        JOINT,
        ("auto", "select"),
        f"{_JOINT_MODELS} have no loss for a single row, by which {{}} would judge a term. Write "
        "the terms in --formula, with s(x) for a curve.",
    ),
    Clash(
        JOINT,
        ("trials",),
        f"{_JOINT_MODELS} take one outcome in each row, and no counts out of trials. Give each "
        "outcome a row of its own.",
    ),
    Clash(
        JOINT,
        ("threshold", "positive_class"),
        f"{_JOINT_MODELS} make no choice between two classes. Leave out {{}}, and say which is the "
        "event, the case or the higher class in --formula, as in I(y == 'a').",
    ),
    Clash(
        MATCHED_SETS,
        ("shuffled_folds", "cv_time"),
        "A case can be judged only beside its controls, so the folds hold out whole sets. Leave "
        "out {}.",
    ),
    Clash(
        INSTRUMENTS,
        ("alpha", "l1_ratio", "auto", PENALISED_TERMS),
        "A penalty would bring back the bias that instruments remove. Leave out --alpha and "
        "--auto, and write ns(x, 4) for a curve.",
    ),
    Clash(
        "formula",
        ("degree", "select", "features"),
        "--formula already says what the terms are. Leave out {}.",
    ),
    Clash("auto", ("select", "degree"), "--auto chooses the terms itself. Leave out {}."),
    Clash("select", ("degree",), "--select judges each column at degree 1. Use it without {}."),
    Clash("cv_group", ("cv_time",), "Folds go by --cv-group or by {}. Give only one of them."),
    Clash(
        "shuffled_folds",
        ("cv_group", "cv_time"),
        "Folds are either shuffled by --shuffled-folds, or go by {}. Give only one of them.",
    ),
    Clash(
        FIXED_EFFECTS,
        ("auto", TEXT),
        "--auto and text() weigh too many columns to take fixed effects out of each. Write re(g) "
        "in place of | g.",
    ),
    Clash(
        FIXED_EFFECTS,
        ("firth",),
        "Firth's penalty is on every coefficient together, so it cannot leave fixed effects out. "
        "List them before the |, or leave out {}.",
    ),
    Clash(
        RANDOM_EFFECTS,
        (FIXED_EFFECTS,),
        "Random effects cannot stand beside fixed effects that are absorbed after a |. List those "
        "as terms, as in factor(year), or write re(g) for the random ones.",
    ),
    Clash(
        RANDOM_EFFECTS,
        (TEXT,),
        "text() has too many columns for the likelihood of a mixed model. Write re(g) in place of "
        "(1 | g).",
    ),
    Clash(
        RANDOM_EFFECTS,
        ("alpha", "l1_ratio", "firth", *_PACING, "checkpoint"),
        "A mixed model is fitted by Newton's method on its own likelihood, with no other penalty "
        "and no checkpoint. Leave out {}.",
    ),
    Clash(
        PENALISED_TERMS,
        ("alpha", "l1_ratio", "firth"),
        "--auto, s(), re() and text() choose their own penalties, one for each term, and a second "
        "penalty would undo that choice. Leave out {}.",
    ),
    Clash(
        PENALISED_TERMS,
        _PACING,
        "--auto, s(), re() and text() choose their own penalties from the Hessian at the minimum, "
        "which only Newton's method has. Leave out {}.",
    ),
    Clash(
        PENALISED_TERMS,
        ("checkpoint",),
        "--auto, s(), re() and text() choose their own penalties as they go, and no checkpoint "
        "holds that state. Leave out {}.",
    ),
)


def require_no_clash(traits: Collection[str]) -> None:
    for clash in CLASHES:
        for other in clash.others:
            if clash.trait in traits and other in traits:
                raise InputError(clash.message.format("--" + other.replace("_", "-")))


def ruled_out(traits: Collection[str]) -> set[str]:
    """Return the traits that could not be added to these."""
    others = {other for clash in CLASHES if clash.trait in traits for other in clash.others}
    return others | {clash.trait for clash in CLASHES if not set(clash.others).isdisjoint(traits)}
