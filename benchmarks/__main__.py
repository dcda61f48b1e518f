"""Runs the benchmark, on Linux, and rewrites the tables and chart of docs/performance.md."""

import argparse
import itertools
import json
import platform
import re
import warnings
from importlib.metadata import version
from pathlib import Path

from threadpoolctl import threadpool_info

from benchmarks import (
    auto,
    cases,
    coverage,
    large,
    limits,
    models,
    online,
    outside,
    publishing,
    records,
    shapes,
    tables,
)

RESULTS = Path(__file__).with_name("results.json")
PACKAGES = (
    "numpy",
    "numba",
    "scikit-learn",
    "glum",
    "skglm",
    "snapml",
    "scikit-learn-intelex",
    "fereg",
    "duckdb",
    "vowpalwabbit",
    "dask-ml",
)


def machine():
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    blas = next(each for each in threadpool_info() if each["user_api"] == "blas")
    return (
        f"{cases.CORES} cores of an {processor[1] if processor else platform.machine()}, with "
        f"{blas.get('architecture')} BLAS kernels and Python {platform.python_version()}; "
        + ", ".join(f"{name} {version(name)}" for name in PACKAGES)
        + "."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "only",
        nargs="?",
        default="",
        help="a pattern for the titles to run again, or a section, such as tables or coverage",
    )
    parser.add_argument(
        "--adult", type=Path, default="../shared/data/files/adult.data", help="the real file"
    )
    parser.add_argument("--rscript", default="Rscript", help="with the packages in outside.py")
    parser.add_argument("--adelie", help="a Python that has adelie")
    parser.add_argument(
        "--quick", action="store_true", help="race only the peer that was fastest last time"
    )
    options = parser.parse_args()
    outside.PROGRAMS.update(R=options.rscript, adelie=options.adelie)
    warnings.simplefilter("ignore")
    results = {"races": {}}
    if (options.only or options.quick) and RESULTS.exists():
        results = json.loads(RESULTS.read_text())

    def keep(section, title, found):
        results[section][title] = found
        results.setdefault("machines", {})[section] = machine()
        print(publishing.line(section, title, found), flush=True)
        RESULTS.write_text(json.dumps(results, indent=1) + "\n")

    for title, (target, work) in cases.all_cases(options.adult).items():
        if re.search(options.only, title):
            last = options.quick and results["races"].get(title, {}).get("peer")
            cases.ONLY_PEERS = {last["name"].split(",")[0]} if last else set()
            keep("races", title, work() | {"target": target})
    cases.ONLY_PEERS = set()
    others = {
        "limits": (limits.passes, limits.peak, limits.growth, limits.start_up),
        "large": (large.streaming, large.cluster),
        "tables": (tables.policies, tables.panel, tables.small_file),
        "genes": (tables.genes,),
        "growth": (tables.growth,),
        "models": (models.visits, models.races, models.instruments),
        "shapes": (shapes.sweep,),
        "auto": (auto.accuracy,),
        "auto sizes": (auto.size,),
        "coverage": (coverage.coverage,),
        "one record": (lambda: records.one_record(options.adult),),
        "online": (online.online,),
    }
    for section, parts in others.items():
        if re.search(options.only, section):
            results[section] = {}
            for title, figure in itertools.chain.from_iterable(part() for part in parts):
                keep(section, title, figure)
    publishing.publish(results)


if __name__ == "__main__":
    main()
