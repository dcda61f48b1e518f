"""Chooses what a model file keeps of the baseline that a joint likelihood eliminates."""

from __future__ import annotations

import numpy as np

from steepest.families.cox import PartialLikelihood
from steepest.families.risk_sets import RiskSets
from steepest.fitting.objective.joint import JointRows
from steepest.inference.inference import Inference
from steepest.inference.joint import JointInference
from steepest.reading.label_reader import LabelReader
from steepest.table.dataset import Dataset
from steepest.table.stored.baselines import Comparisons, Hazards, StratumColumn, Thresholds

MOST_STEPS = 5000  # of one stratum's hazard. Past this, steps are kept at even intervals of events


def stored_thresholds(inference: Inference, keeps_root: bool) -> Thresholds | None:
    if not inference.fit.thresholds:
        return None
    root = inference.threshold_root if keeps_root else None
    return Thresholds(list(inference.fit.thresholds), [] if root is None else root.tolist())


def stored_comparisons(dataset: Dataset, inference: Inference) -> Comparisons | None:
    if not isinstance(inference, JointInference):
        return None
    rows, special = inference.objective.rows, dataset.loaded.roles.special
    if not isinstance(sets := rows.likelihood, RiskSets):
        return None
    readers = (reader for (reader,) in dataset.loaded.parser.keys.get("stratum", ()))
    return Comparisons(
        special.get("start"),
        special.get("stop"),
        [StratumColumn(own.name, own.labelling) for own in readers if isinstance(own, LabelReader)],
        len(sets.event_rows),
        len(sets.starts),
        _hazards(dataset, rows, inference) if "stop" in special else None,
    )


def _hazards(dataset: Dataset, rows: JointRows, inference: Inference) -> Hazards:
    sets, block, weights = rows.likelihood, rows.block, inference.fit.weights
    assert isinstance(sets, PartialLikelihood)
    assert block.stop is not None

    # The likelihood saw each stratum's scores from its own mean, and its moments from the latest.
    strata = sets.moments.is_fresh.cumsum() - 1
    at_means = rows.means @ weights[0, :-1] + weights[0, -1]
    logs = sets.log_cumulative_hazards(rows.at(weights[0, :-1])) - at_means[strata]
    places = np.arange(len(strata)) - np.flatnonzero(sets.moments.is_fresh)[strata]
    strides = -(-np.bincount(strata) // MOST_STEPS)
    kept = np.flatnonzero(places % strides[strata] == 0)[::-1]

    firsts = sets.starts[::-1]
    numbers = np.empty((len(firsts), 0)) if block.stratum is None else block.stratum[firsts]
    keys = np.empty(numbers.shape)
    for k, column in enumerate(numbers.T):
        keys[:, k] = dataset.loaded.numbering.keys_of("stratum", k, column)
    steps, times = np.bincount(strata[kept])[::-1], sets.moment_times[kept]
    return Hazards(
        *(part.tolist() for part in (keys, steps, block.stop[firsts], times, logs[kept]))
    )
