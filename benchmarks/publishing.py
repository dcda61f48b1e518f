"""Writes the results into the performance page, and draws its chart."""

from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).parent.parent / "docs"
_RACE = "Work | steepest | Fastest peer | Ratio | Target"
HEADS = {
    "races": f"{_RACE} | One read | Gap, ours / peer's | Extra MB, ours / peer's",
    "tables": f"{_RACE} | One read",
    "genes": f"{_RACE} | One read",
    "growth": "Table | At that size | At ten times the rows",
    "models": _RACE,
    "shapes": "Shape | Ridge | Lasso | Logistic | L1 logistic",
    "auto": "Table | Loss over LightGBM's | Over ridge's | Time | LightGBM's",
    "auto sizes": "Measure | Result",
    "coverage": "Rows | Interval given | Of those, covered | Classical | statsmodels covered",
    "one record": "Scorer | Time for a record | Ratio",
    "online": "Rows | steepest | `SGDClassifier`, tuned | Vowpal Wabbit | Ratio to `SGDClassifier`",
    "limits": "Measure | Result",
    "large": "Measure | Result",
}


def _time(seconds):
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


def _pair(row, field, form):
    values = (side[field] if side else None for side in (row["ours"], row["peer"]))
    return " / ".join("–" if value is None else format(abs(value), form) for value in values)


def ratio(row):
    return row["peer"]["seconds"] / row["ours"]["seconds"] if row["peer"] else float("nan")


def line(section, title, row):
    if isinstance(row, str):
        return f"| {title} | {row} |"
    target = row["target"]
    peer = row["peer"]
    absent = row.get("absent")
    verdict = "" if target is None else f"{target}×" + ", missed" * (ratio(row) < target)
    theirs = [f"{_time(peer['seconds'])} ({peer['name']})"] if peer else []
    theirs += [f"not installed: {', '.join(absent)}"] if absent else []
    cells = [
        title,
        _time(row["ours"]["seconds"]),
        "; ".join(theirs) or "none within 1e-6 in a minute",
        f"**{ratio(row):.1f}×**" if peer else "",
        verdict,
    ]
    if "One read" in HEADS[section]:
        cells.append(_time(row["reading"]) if row.get("reading") else "–")
    if section == "races":
        cells += [_pair(row, "gap", ".0e"), _pair(row, "megabytes", ".0f")]
    return "| " + " | ".join(cells) + " |"


def _chart(races):
    ax = Figure((8, 0.27 * len(races) + 1), layout="constrained").subplots()
    titles = list(races)[::-1]
    ratios = [ratio(row) for row in races.values()][::-1]
    colours = ["#0072B2" if each >= 1 else "#D55E00" for each in ratios]
    bars = ax.barh(titles, [each - 1 for each in ratios], left=1, color=colours, log=True)
    ax.bar_label(bars, [f"{each:.1f}×" for each in ratios], padding=3, fontsize=8)
    ax.axvline(1, color="black", linewidth=0.8)
    ax.set(
        xlabel="times as fast as the fastest peer",
        xlim=(min(0.5, min(ratios) / 2), 2 * max(ratios)),
    )
    ax.set_xticks([0.5, 1, 2, 5, 10, 20], ["0.5", "1", "2", "5", "10", "20"])
    ax.margins(y=0.01)
    ax.spines[["top", "right"]].set_visible(False)
    ax.figure.savefig(DOCS / "pictures" / "performance.png", dpi=110)


def publish(results):
    sections, machines = {}, {}
    for name, head in HEADS.items():
        lines = (line(name, *each) for each in results[name].items())
        sections[name] = "\n".join([f"| {head} |", "|---" * len(head.split("|")) + "|", *lines])
        machines.setdefault(results["machines"][name], []).append(f"`{name}`")
    sections["machines"] = "\n".join(
        f"- {', '.join(names)}: {each}" for each, names in machines.items()
    )
    page = (DOCS / "performance.md").read_text("utf-8")
    for name, text in sections.items():
        before, mark, rest = page.partition(f"<!-- {name} -->\n")
        page = f"{before}{mark}{text}\n{rest[rest.index('<!-- end -->') :]}"
    (DOCS / "performance.md").write_text(page, "utf-8")
    _chart(
        {
            title: row
            for name in ("races", "tables", "genes")
            for title, row in results[name].items()
            if row["peer"] and "our own" not in row["peer"]["name"]
        }
    )
