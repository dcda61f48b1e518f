"""Results as pandas frames."""

from __future__ import annotations

import numpy as np
import pandas as pd

from steepest.table.questions.answer import Answer
from steepest.table.questions.coefficients import Reported


def coefficient_frame(reported: Reported) -> pd.DataFrame:
    table, unknown = reported.table, np.full((len(reported.names), 2), np.nan)
    ends = unknown if table.intervals is None else table.intervals
    columns = {
        "estimate": table.values,
        "std_error": unknown[:, 0] if table.errors is None else table.errors,
        "low": ends[:, 0],
        "high": ends[:, 1],
        "p": unknown[:, 0] if table.p_values is None else table.p_values,
    }
    return pd.DataFrame(columns, pd.Index(reported.names, name="term"))


def covariance_frame(reported: Reported) -> pd.DataFrame:
    return pd.DataFrame(reported.covariance(), reported.names, reported.names)


def answer_frame(answer: Answer) -> pd.DataFrame:
    frame = pd.DataFrame(answer.rows())
    frame = frame.astype(dict.fromkeys(answer.figures, float))
    frame.attrs["title"] = answer.title
    return frame
