"""Checks the arrays that users pass, without copying X where that can be helped."""

from __future__ import annotations

import sys
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from steepest.data.block import Array
from steepest.data.storages.base import Storage
from steepest.data.storages.csr import Csr, csr_view
from steepest.data.storages.dense import Dense
from steepest.errors import InputError, listing
from steepest.families.base import Family
from steepest.families.classifier import MAX_CLASSES
from steepest.reading.labels import EXACT, code_of, label_of


def heading_of(X: Any) -> Any:
    """Return something from which scikit-learn can read the names of X's columns.

    It reads no names from a Dask frame, so for one it gets a pandas frame with no rows.
    """
    if not (is_dask(X) and hasattr(X, "columns")):
        return X
    import pandas as pd

    return pd.DataFrame(columns=X.columns)


def as_frame(X: Any) -> Any:
    """Convert an Arrow table to pandas, since its `columns` are its values and not its names."""
    return X.to_pandas() if hasattr(X, "column_names") and hasattr(X, "to_pandas") else X


def is_dask(X: object) -> bool:
    dask = sys.modules.get("dask")
    return dask is not None and bool(dask.is_dask_collection(X))


def as_storage(X: Any) -> Storage:
    """Return X as a dense or CSR matrix of numbers.

    Whether they are finite shows in the first pass.
    """
    X = as_frame(X)
    if (
        hasattr(X, "iloc")
        and X.shape[1]
        and all(hasattr(dtype, "fill_value") for dtype in X.dtypes)
    ):
        is_plain = all(dtype.fill_value == 0 for dtype in X.dtypes)  # pandas' sparse columns
        X = X.sparse.to_coo() if is_plain else X.sparse.to_dense()
    if sparse.issparse(X):
        X = _as_csr(X)
    elif isinstance(X, np.ma.MaskedArray) and np.ma.is_masked(X):
        X = np.ma.filled(X.astype(np.float64), np.nan)
    elif not (type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind in "fiub"):
        _require_numeric_columns(X)
        X = check_array(X, ensure_all_finite=False, ensure_min_samples=0, ensure_min_features=0)
        X = X if X.dtype.kind in "fiub" else _as_floats(X)
    if 0 in X.shape:
        what = "rows: 0 sample(s)" if X.shape[0] == 0 else "columns: 0 feature(s)"
        raise InputError(f"X has no {what} (shape={X.shape}) while a minimum of 1 is required.")
    return Csr(X) if sparse.issparse(X) else Dense(X)


def _as_floats(X: Array) -> Array:
    if X.dtype.kind in "mM":
        raise InputError("X holds dates or times. Turn them into numbers, or use fit_table.")
    return X.astype(np.float64)


def _require_numeric_columns(X: Any) -> None:
    if not hasattr(X, "columns"):
        return
    for name, dtype in zip(X.columns, X.dtypes):
        numeric = dtype.is_numeric() if hasattr(dtype, "is_numeric") else dtype.kind in "fiubc"
        if not numeric and str(dtype) != "Boolean":
            try:
                np.asarray(X[name], dtype=object).astype(np.float64)
            except (TypeError, ValueError):
                raise InputError(
                    f"Column {name!r} is not numeric ({dtype}). If it is labels, give it the type "
                    "'category'. Or use fit_table, which works out every column's kind."
                ) from None


def _as_csr(X: Any) -> sparse.csr_array:
    """Return X as CSR, checking every index first, since our kernels and SciPy's trust them."""
    if X.ndim != 2 or X.dtype.kind not in "fiub":
        raise InputError("A sparse X must be two-dimensional and hold real numbers.")
    try:
        if X.format == "coo":
            X = sparse.coo_array((X.data, (X.row, X.col)), X.shape)
        elif X.format in ("csc", "bsr"):
            X = type(X)((X.data, X.indices, X.indptr), X.shape)
            X.check_format(full_check=True)
        X = X.tocsr()
        disorder = _count_disorder(X)
    except ValueError as error:
        raise InputError(f"X is a malformed sparse matrix: {error}. Build it again.") from error
    stored = X.indptr[-1]
    wide = X.indices.dtype.itemsize < X.indptr.dtype.itemsize
    columns = X.indices[:stored].astype(X.indptr.dtype) if wide else X.indices[:stored]
    X = csr_view(X.data[:stored], columns, X.indptr, X.shape[1])
    if disorder:  # a column's statistics would be wrong if one value came in several pieces
        X = X.astype(np.float64, copy=True)
        X.sum_duplicates()
    return X


def _count_disorder(X: Any) -> int:
    from steepest.kernels.passes import check_indices

    starts, columns = X.indptr, X.indices
    if any(part.ndim != 1 or part.dtype not in (np.int32, np.int64) for part in (starts, columns)):
        raise ValueError("its indices are not 32-bit or 64-bit integers")
    if len(starts) != X.shape[0] + 1 or starts[0] != 0 or (starts[1:] < starts[:-1]).any():
        raise ValueError("indptr does not rise from 0 with one entry for each row")
    if X.data.ndim != 1 or starts[-1] > min(len(columns), len(X.data)):
        raise ValueError("indptr points past the end of its values")
    largest, disorder = check_indices(columns[: starts[-1]], starts)
    if largest >= min(X.shape[1], np.iinfo(columns.dtype).max):
        raise ValueError(f"it has a column index outside 0 to {X.shape[1] - 1}")
    return disorder


def as_vector(y: ArrayLike | None, rows: int, owner: str) -> Array:
    if y is None:
        raise InputError(f"{owner} requires y to be passed, but the target y is None.")
    if sparse.issparse(y):
        raise InputError("y is sparse. Pass a dense array with one value for each row.")
    values = np.asarray(_unmasked(y, "y"))
    if values.dtype.kind in "mM" and np.isnat(values).any():
        row = int(np.isnat(values).argmax())
        raise InputError(f"y is missing (NaT) in row {row}. Drop the rows that have no target.")
    if values.ndim != 1:
        values = column_or_1d(values, warn=True)
    if len(values) != rows:
        raise InputError(
            f"X has {rows:,} rows but y has {len(values):,}: inconsistent numbers of samples. "
            "Give one target for each row."
        )
    return values


def _unmasked(values: ArrayLike, name: str) -> ArrayLike:
    if np.ma.isMaskedArray(values) and np.ma.is_masked(values):
        row = int(np.ma.getmaskarray(values).argmax())
        raise InputError(f"{name} is masked in row {row}. Drop the rows where it is missing.")
    return values


def as_target(y: Array, family: Family) -> Array:
    if y.dtype.kind == "c":
        raise InputError("Complex data not supported in y.")
    try:
        y = np.ascontiguousarray(y, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"y must be numbers ({error}). For labels, use a classifier.") from error
    _require_finite_target(y)
    if not np.all(accepted := family.accepts(y)):
        row = int(np.argmin(accepted))
        raise InputError(
            f"y is {y[row]:g} in row {row}, but for {family.title} it must be {family.accepted}. "
            "Correct it, or use LinearRegression."
        )
    return y


def _require_finite_target(y: Array) -> None:
    if not np.isfinite(y).all():
        row = int(np.argmin(np.isfinite(y)))
        what = "NaN" if np.isnan(y[row]) else "infinity"
        raise InputError(f"y has {what} in row {row}. Drop the rows that have no target.")


def classes_in(y: Array) -> Array:
    """Return the distinct labels, sorted."""
    if y.dtype.kind == "f":
        _require_finite_target(y)
    if y.dtype.kind in "fiub" and len(y):
        low, high = y.min(), y.max()
        if np.count_nonzero(y == low) + np.count_nonzero(y == high) >= len(y):
            return np.unique(np.array([low, high]))  # much quicker than sorting them all
    try:
        classes = np.unique(y)
        if y.dtype == object and any(label is None or label != label for label in classes):
            raise TypeError
    except TypeError:
        raise InputError(
            "y has missing labels, or mixes text with numbers. Give every row a label of one type."
        ) from None
    if y.dtype.kind in "fc":
        check_classification_targets(y)
    elif y.dtype == object and len(classes) > 2 and all(isinstance(c, Real) for c in classes):
        check_classification_targets(classes.astype(np.float64))
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"y has {len(classes):,} classes, and the limit is {MAX_CLASSES:,}. "
            "For a numeric target, use LinearRegression."
        )
    return classes


def class_numbers(y: Array, classes: Array) -> Array:
    if len(classes) == 2:
        second = y == classes[1]
        numbers, known = second, second | (y == classes[0])
    else:
        try:
            order = np.argsort(classes)  # ordered classes need not be sorted
            numbers = order[np.minimum(np.searchsorted(classes[order], y), len(classes) - 1)]
            known = classes[numbers] == y
        except TypeError:
            known = np.zeros(len(y), bool)
    if not np.all(known):
        raise InputError(
            f"y has the label {y[np.argmin(known)]!s}, which is not among the classes "
            f"{listing(classes)}."
        )
    return np.asarray(numbers, np.float64)


def as_weights(sample_weight: ArrayLike | None, rows: int) -> Array | None:
    if sample_weight is None:
        return None
    weights = _one_for_each_row(sample_weight, rows, "sample_weight")
    _require_all(
        weights, np.isfinite(weights) & (weights >= 0), "sample_weight", "finite and not negative"
    )
    return weights


def as_offset(offset: ArrayLike | None, rows: int) -> Array | None:
    if offset is None:
        return None
    values = _one_for_each_row(offset, rows, "offset")
    wanted = "finite, so leave out any row whose exposure is 0"
    _require_all(values, np.isfinite(values), "offset", wanted)
    return values


def clusters_in(cluster: Any) -> dict[str, Any]:
    """Return each way of clustering by name, from a column, a frame, a matrix or two columns."""
    if cluster is None:
        return {}
    if hasattr(cluster, "columns"):
        return {str(name): cluster[name] for name in cluster.columns}
    if isinstance(cluster, tuple | list) and len(cluster) in (1, 2) and np.ndim(cluster[0]):
        columns = list(cluster)
    else:
        cluster = cluster if hasattr(cluster, "ndim") else np.asarray(cluster, object)
        columns = (
            [cluster] if cluster.ndim < 2 else [cluster[:, j] for j in range(cluster.shape[1])]
        )
    return {
        f"cluster {k}" if len(columns) > 1 else "cluster": column
        for k, column in enumerate(columns, 1)
    }


def as_keys(columns: list[ArrayLike | None], rows: int) -> Array | None:
    """Return a number for each label, which is the same in every partition."""
    if columns[0] is None:
        return None
    keys = []
    for column in (column for column in columns if column is not None):
        if np.shape(column) != (rows,) or np.isnan(codes := codes_of(column)).any():
            raise InputError(f"cluster needs a label for each of {rows:,} rows, with none missing.")
        keys.append(codes)
    return np.column_stack(keys)


def codes_of(values: Any) -> Array:
    """Return the code of each value's label, or NaN for a gap."""
    import pandas as pd

    values = (
        values
        if hasattr(values, "iloc")
        else np.asarray(values, None if hasattr(values, "shape") else object)
    )
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "iu":
        numbers = np.asarray(values, np.float64)
        if (np.abs(numbers) < EXACT).all():
            return numbers
    places, distinct = pd.factorize(values)
    return np.array([*(code_of(label_of(value)) for value in distinct), np.nan])[places]


def _one_for_each_row(given: ArrayLike, rows: int, name: str) -> Array:
    given = _unmasked(given, name)
    try:
        values = np.asarray(given, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be numbers ({error}).") from error
    values = np.full(rows, values) if values.ndim == 0 else np.ascontiguousarray(values)
    if values.shape != (rows,):
        raise InputError(f"{name} has shape {values.shape}. Give one for each of {rows:,} rows.")
    return values


def _require_all(values: Array, usable: Array, name: str, wanted: str) -> None:
    if not usable.all():
        row = int(np.argmin(usable))
        raise InputError(f"{name} is {values[row]} in row {row}. It must be {wanted}.")
