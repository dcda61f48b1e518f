"""Writes the results into the performance page, and draws its chart."""

from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).parent.parent / "docs"


def _time(seconds):
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


def _pair(row, field, form):
    values = (side[field] if side else None for side in (row["ours"], row["peer"]))
    return " / ".join("–" if value is None else format(abs(value), form) for value in values)


def ratio(row):
    return row["peer"]["seconds"] / row["ours"]["seconds"] if row["peer"] else float("nan")


def race_line(title, row):
    target, peer = row["target"], row["peer"]
    verdict = "" if target is None else f"{target}×" + ", missed" * (not ratio(row) >= target)
    theirs = (
        f"{_time(peer['seconds'])} ({peer['name']})" if peer else "none within 1e-6 in a minute"
    )
    cells = title, _time(row["ours"]["seconds"]), theirs, f"**{ratio(row):.1f}×**", verdict
    return (
        "| " + " | ".join([*cells, _pair(row, "gap", ".0e"), _pair(row, "megabytes", ".0f")]) + " |"
    )


def _chart(races):
    ax = Figure((8, 0.27 * len(races) + 1), layout="constrained").subplots()
    titles, ratios = list(races)[::-1], [ratio(row) for row in races.values()][::-1]
    ax.bar_label(
        ax.barh(titles, ratios, color="#0072B2", log=True), fmt="%.1f×", padding=3, fontsize=8
    )
    ax.axvline(1, color="black", linewidth=0.8)
    ax.set(xlabel="times as fast as the fastest peer", xlim=(0.5, 2 * max(ratios)))
    ax.set_xticks([1, 2, 5, 10, 20], ["1", "2", "5", "10", "20"])
    ax.margins(y=0.01)
    ax.spines[["top", "right"]].set_visible(False)
    ax.figure.savefig(DOCS / "pictures" / "performance.png", dpi=110)


def publish(results):
    head = (
        "| Work | steepest | Fastest peer | Ratio | Target | Gap, ours / peer's | Extra MB, ours "
        "/ peer's |"
    )
    races = [head, "|---" * 7 + "|", *(race_line(*each) for each in results["races"].items())]
    sections = {"races": "\n".join(races), "machine": results["machine"]}
    for name in ("limits", "large", "auto sizes"):
        lines = (f"| {title} | {figure} |" for title, figure in results[name].items())
        sections[name] = "\n".join(["| Measure | Result |", "|---|---|", *lines])
    head = "| Model | steepest, with errors | glum, fit alone | glum, with errors | Ratio |"
    lines = (f"| {title} | {figures} |" for title, figures in results["tables"].items())
    sections["tables"] = "\n".join([head, "|---" * 5 + "|", *lines])
    head = (
        "| Table | Loss over LightGBM's | Over EBM's | Over ridge's | Our time | LightGBM's | "
        "EBM's |"
    )
    lines = (f"| {title} | {figures} |" for title, figures in results["auto"].items())
    sections["auto"] = "\n".join([head, "|---" * 7 + "|", *lines])
    sections["tables machine"] = results["tables machine"]
    page = (DOCS / "performance.md").read_text("utf-8")
    for name, text in sections.items():
        before, mark, rest = page.partition(f"<!-- {name} -->\n")
        page = f"{before}{mark}{text}\n{rest[rest.index('<!-- end -->') :]}"
    (DOCS / "performance.md").write_text(page, "utf-8")
    _chart(results["races"])
