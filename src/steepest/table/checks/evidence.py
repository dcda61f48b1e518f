"""Holds what the checks may look at, once a fit has been assessed."""

from __future__ import annotations

from dataclasses import dataclass

from steepest.inference.inference import Inference
from steepest.reading.profile import Profile
from steepest.table.assessment import Assessment
from steepest.table.dataset import Dataset
from steepest.table.sample import Sample
from steepest.table.trained import Trained


@dataclass(frozen=True)
class Evidence:
    dataset: Dataset
    profile: Profile  # of the training rows, whereas the dataset's own is of every row
    trained: Trained
    inference: Inference
    assessment: Assessment
    sample: Sample
    proportionality: dict[str, dict[str, float | int | None]]  # each term's test, as it is stored
