"""Chooses what a model file keeps of a fit's uncertainty, for intervals and for questions."""

from __future__ import annotations

import math
from functools import partial

import msgspec

from steepest.data.block import Block
from steepest.data.design import Design
from steepest.families.base import Family
from steepest.formula.additive import AdditiveEncoder
from steepest.inference.delta import Spread
from steepest.inference.effects import joint_root
from steepest.inference.inference import Inference
from steepest.table.dataset import Dataset
from steepest.table.estimability import flat_directions
from steepest.table.stored.random_effects import StoredSatterthwaite
from steepest.table.stored.uncertainty import FlatDirection, StoredSpread, Uncertainty
from steepest.table.trained import Trained

MOST_WITH_INTERVALS = 1500  # coefficients, whose covariance then takes 24 MB of the file


def stored_uncertainty(
    dataset: Dataset, trained: Trained, inference: Inference
) -> Uncertainty | None:
    covariance, weights, absorbed = inference.covariance, trained.fit.weights, inference.absorbed
    if (
        not covariance
        or not covariance.is_complete
        or len(weights) > 1
        or not 0 < covariance.root.shape[1] <= MOST_WITH_INTERVALS
    ):
        return None
    kept, is_exact = covariance.for_intervals()
    joint = joint_root(inference, absorbed, kept) if absorbed else (kept.centre, kept.root, [])
    if not joint:
        return None
    uncertainty = Uncertainty.of(*joint, float(inference.dispersion), is_exact)
    return msgspec.structs.replace(
        uncertainty, unit_weight=_unit_weight(dataset, trained, inference)
    )


def _unit_weight(dataset: Dataset, trained: Trained, inference: Inference) -> float | None:
    """Return the weight to which the dispersion refers, if a row's variance goes by its weight."""
    weighting, family = inference.weighting, inference.family
    if "weight" not in dataset.loaded.parser.roles or family.predicts_probability:
        return None
    if family.is_relative:
        return None
    if weighting.kind == "precision":
        return 1.0
    if weighting.kind in ("count", "sampling") or not family.takes_precision:
        return None
    # Weights of no stated kind are precisions if the residuals are likelier so than all alike.
    assert inference.fitted
    weighted = inference.fitted.average(family.pearson)
    plain = inference.fitted.inputs.total(partial(_summed_pearson, family)) / weighting.rows
    if not weighted > 0 or math.log(weighted / plain) > weighting.log_sum / weighting.rows:
        return None
    return float(Design(trained.rows).targets.weight / weighting.rows)


def _summed_pearson(family: Family, block: Block) -> float:
    block = block.counted()
    assert block.offset is not None
    return float(family.pearson(block.offset, block.y).sum())


def stored_spread(inference: Inference) -> StoredSpread | None:
    """Return the covariance of a model that gives no exact intervals on predictions."""
    if not inference.covariance:
        return None
    spread = inference.covariance.spread()
    if inference.absorbed:  # the intercept is then one of the fixed effects, which are left out
        is_slope = spread.places < len(spread.centre)
        own = None if spread.own is None else spread.own[is_slope]
        spread = Spread(0 * spread.centre, spread.places[is_slope], spread.root[is_slope], own)
    return StoredSpread.of(spread) if 0 < spread.root.size <= MOST_WITH_INTERVALS**2 else None


def stored_satterthwaite(inference: Inference) -> StoredSatterthwaite | None:
    own = inference.satterthwaite
    is_kept = own and 0 < own.wobbles.size <= MOST_WITH_INTERVALS**2
    return StoredSatterthwaite.of(own) if own and is_kept else None


def level_variances(trained: Trained) -> dict[str, float]:
    """Return the variance between the levels of each `re()`, which an unseen level will have."""
    reml, encoder = trained.reml, trained.encoder
    if not (reml and isinstance(encoder, AdditiveEncoder)):
        return {}
    variances = dict(zip(reml.layout.components, (reml.variances * reml.dispersion).tolist()))
    blocks = (block for block in encoder.blocks if block.is_shrunk_label)
    return {block.title: variances[block.title, 0] for block in blocks if not block.grouping}


def stored_flat_directions(
    dataset: Dataset, trained: Trained, inference: Inference
) -> list[FlatDirection]:
    fit, covariance = trained.fit, inference.covariance
    is_dependent = covariance and not covariance.known[inference.information.reported[:-1]].all()
    if not (trained.encoder.omitted or trained.aliased or is_dependent):
        return []
    whole = trained.encoder.with_omitted()
    design = dataset.design(whole, trained.rows).at_degree(fit.features.degree, fit.features.origin)
    return flat_directions(design, whole, bool(fit.recipe.fit_intercept or trained.absorbed))
