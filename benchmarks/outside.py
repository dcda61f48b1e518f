"""Peers that need an environment of their own: R's packages, and adelie, which needs NumPy 1.

Each script prints the seconds of each of its runs, so its own start is not counted.
"""

import shutil
import statistics
import subprocess

from benchmarks.cases import CORES

PROGRAMS = {"R": "Rscript", "adelie": None}  # the command line may give other paths

FIXEST = f"""
library(data.table); library(fixest); setDTthreads({CORES}); setFixest_nthreads({CORES})
for (run in 1:3) cat(system.time(
    summary(feols(cost ~ x0 + x1 + x2 + x3 + x4 + x5 | c0 + c1 + c2 + c3 + c4 + c5,
                  fread(commandArgs(TRUE)[1]), vcov = "iid"))
)[["elapsed"]], "\\n")
"""
GLMNET = """
library(glmnet); given <- commandArgs(TRUE); rows <- as.integer(given[3])
cells <- matrix(readBin(given[1], "double", file.size(given[1]) / 8), rows)
X <- cells[, -1]; y <- cells[, 1]
for (run in 1:3) cat(system.time(
    cv.glmnet(X, y, family = given[2], nfolds = 5, nlambda = 25, standardize = FALSE)
)[["elapsed"]], "\\n")
"""
LME4 = """
library(lme4); given <- commandArgs(TRUE); rows <- read.csv(given[1]); model <- as.formula(given[2])
for (run in 1:3) {
    cat(seconds <- system.time(summary(
        if (given[3] == "lmer") lmer(model, rows) else glmer(model, rows, binomial)
    ))[["elapsed"]], "\\n")
    if (seconds > 10) break
}
"""
MODEL = """
library(survival); library(MASS); given <- commandArgs(TRUE); names <- strsplit(given[2], ",")[[1]]
cells <- readBin(given[1], "double", file.size(given[1]) / 8)
rows <- setNames(as.data.frame(matrix(cells, ncol = length(names))), names)
call <- str2lang(given[3])
for (run in 1:3) {
    cat(seconds <- system.time(eval(call))[["elapsed"]], "\\n")
    if (seconds > 10) break
}
"""
ADELIE = f"""
import sys, time, adelie, numpy
cells = numpy.fromfile(sys.argv[1]).reshape(-1, int(sys.argv[3])).T
for threads in (1, {CORES}):
    family, start = getattr(adelie.glm, sys.argv[2])(cells[:, 0].copy()), time.perf_counter()
    options = dict(n_threads=threads, progress_bar=False)
    chosen = adelie.cv_grpnet(cells[:, 1:], family, lmda_path_size=25, min_ratio=0.01, **options)
    chosen.fit(cells[:, 1:], family, **options)
    print(time.perf_counter() - start)
"""


def in_r(script, *arguments):
    return _seconds(PROGRAMS["R"], "-e", script, arguments, statistics.median)


def in_adelie(*arguments):
    return _seconds(PROGRAMS["adelie"], "-c", ADELIE, arguments, min)


def _seconds(program, flag, script, arguments, summary):
    """None if the program, or a package that it needs, is absent."""
    if not program or not shutil.which(program):
        return None
    words = [program, flag, script.strip(), *map(str, arguments)]
    done = subprocess.run(words, capture_output=True, text=True)
    if done.returncode:
        print(f"    {program} failed: {done.stderr[-300:]}")
        return None
    return summary(map(float, done.stdout.split()))
