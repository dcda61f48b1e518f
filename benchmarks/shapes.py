"""A sweep over rows, columns, classes, density and penalty, beside scikit-learn's best solver."""

from functools import partial

from benchmarks import cases, data

PEERS = "scikit-learn"
SHAPES = {
    **{
        f"{n:,} × {d:,}": partial(data.dense, n, d)
        for n, d in [(1000, 10), (1000, 300), (20_000, 10), (20_000, 300), (3000, 1500)]
    },
    "200 × 20,000": partial(data.genes, 200),
    "sparse 3,000 × 2,000": partial(data.text, 3000, 2000, 20),
    "sparse 5,000 × 50,000": partial(data.text, 5000, 50_000, 100),
    "sparse 100,000 × 2,000": partial(data.text, 100_000, 2000, 20),
    "100,000 rows of 3 × 3,000 levels": partial(data.levels, 100_000, 3, 3000),
}
MODELS = {"Ridge": (False, 0), "Lasso": (False, 1), "Logistic": (True, 0), "L1 logistic": (True, 1)}
CLASSES = [(2000, 20, 5), (20_000, 20, 30)]


def _cell(make, classifies=True, l1_ratio=0):
    row = cases.to_optimum(make, classifies, l1_ratio=l1_ratio, peer=PEERS)
    ours, peer = row["ours"]["seconds"], row["peer"]
    return f"{ours * 1000:,.0f} ms, " + (f"**{peer['seconds'] / ours:.1f}×**" if peer else "alone")


def sweep():
    for title, make in SHAPES.items():
        yield title, " | ".join(_cell(make, *each) for each in MODELS.values())
    for n, d, count in CLASSES:
        yield f"{n:,} × {d}, {count} classes", f"| | {_cell(partial(data.classes, n, count, d))} |"
