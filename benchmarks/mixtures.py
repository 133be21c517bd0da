"""Accuracy and speed of the mixture models, compared with mclust and StepMix.

    python benchmarks/mixtures.py CORPUS [--rscript PATH] [--parts tables mixed large]

CORPUS has directories `tables` and `mixed` of NAME.csv.gz, each with NAME.labels.gz. Our time
covers building the model, including likelihood selection, and a default `cl.sample` on one core.
mclust needs an Rscript that has it, and StepMix is installed with pip.
"""

import argparse
import resource
import subprocess
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from common import QUIET, print_comparison, print_result, time_call
from sklearn.metrics import adjusted_mutual_info_score

import clusterable as cl

MCLUST_TIMEOUT = 20  # timeout; a table that exceeds it is excluded from both totals
MCLUST = """suppressMessages(library(mclust)); x <- read.csv(commandArgs(TRUE)[1])
cat(system.time(Mclust(x, verbose = FALSE))[["elapsed"]])"""


def sample_posterior(table):
    return cl.sample(cl.models.mixture(table, None), **QUIET)


def time_mclust(file, rscript):
    try:
        command = [rscript, "-e", MCLUST.replace("\n", ";"), file]
        process = subprocess.run(command, capture_output=True, check=True, timeout=MCLUST_TIMEOUT)
    except subprocess.TimeoutExpired:
        return np.nan
    return float(process.stdout)


def time_stepmix(file, _):
    """Time a BIC search over k = 1 to 9, as in mclust, with the default of one start per k."""
    from stepmix.stepmix import StepMix
    from stepmix.utils import get_mixed_descriptor

    table = pd.read_csv(file)
    categorical = [name for name in table if table[name].dtype.kind not in "if"]
    table[categorical] = (
        table[categorical].apply(lambda column: pd.factorize(column)[0]).replace(-1, np.nan)
    )
    kinds = {
        "categorical_nan": categorical,
        "gaussian_diag_nan": list(table.columns.drop(categorical)),
    }
    data, descriptor = get_mixed_descriptor(
        table, **{likelihood: names for likelihood, names in kinds.items() if names}
    )
    options = {"measurement": descriptor, "random_state": 0, "progress_bar": 0}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return time_call(lambda: [StepMix(k, **options).fit(data).bic(data) for k in range(1, 10)])[
            1
        ]


def evaluate_corpus(directory, name, peer, rscript):
    results = {}
    for file in sorted(directory.glob("*.csv.gz")):
        stem = file.name.removesuffix(".csv.gz")
        truths = pd.read_csv(file.with_name(f"{stem}.labels.gz"), skip_blank_lines=False)
        idata, seconds = time_call(sample_posterior, pd.read_csv(file))
        labels = cl.point_estimate(idata)
        score = max(
            adjusted_mutual_info_score(truth.astype(str), labels[truth.index])
            for truth in (truths[column].dropna() for column in truths)
        )
        peer_seconds = peer(file, rscript) if peer else np.nan
        results[stem] = labels.nunique(), score, cl.diagnose(idata).converged, seconds, peer_seconds
    table = pd.DataFrame(results.values(), results, ["k", "score", "converged", "seconds", name])
    print(table.round(2).to_string())
    print_result(f"Mean score on `{directory.name}`", f"{table['score'].mean():.3f}")
    print_result(f"Converged on `{directory.name}`", f"{table['converged'].sum()} of {len(table)}")
    if len(completed := table.dropna()):
        task = f"Posterior over k, {len(completed)} of `{directory.name}`"
        print_comparison(task, completed["seconds"].sum(), name, completed[name].sum(), "s")


def time_large_table(n=100_000, k=6):
    """Six columns of each type, the real ones correlated, with 5% of the values missing."""
    rng = np.random.default_rng(0)
    truth, columns = rng.integers(k, size=n), {}
    shared = rng.normal(size=n)
    for j in range(6):
        real, count, rating, answer = rng.normal(size=(4, k))[:, truth]
        columns[f"real{j}"] = 2 * real + shared + rng.normal(size=n)
        columns[f"count{j}"] = rng.poisson(np.exp(count / 2))
        columns[f"rating{j}"] = np.clip(np.rint(3 + rating + rng.normal(size=n)), 1, 5)
        columns[f"answer{j}"] = 1.0 * (answer + rng.normal(size=n) > 0)
        choices = np.argmax(rng.normal(size=(k, 4))[truth] + rng.gumbel(size=(n, 4)), axis=1)
        columns[f"choice{j}"] = pd.Categorical.from_codes(choices, list("abcd"))
    table = pd.DataFrame(columns).mask(rng.random((n, 30)) < 0.05)
    labels, seconds = time_call(lambda: cl.point_estimate(sample_posterior(table)))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    summary = (
        f"{labels.nunique()} of {k} clusters, score {adjusted_mutual_info_score(truth, labels):.2f}"
    )
    print_result(f"{n:,} rows of 30 mixed columns", f"{seconds:.0f} s, {peak:.2f} GB, {summary}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--rscript", default="Rscript")
    parser.add_argument("--parts", nargs="+", default=["large", "tables", "mixed"])
    parser.add_argument("--alone", action="store_true", help="leave the peers out")
    arguments = parser.parse_args()
    cl.point_estimate(sample_posterior(np.random.default_rng(0).random((20, 2))))  # compiles
    if "large" in arguments.parts:
        time_large_table()
    for part, name, peer in ("tables", "mclust", time_mclust), ("mixed", "StepMix", time_stepmix):
        if part in arguments.parts:
            evaluate_corpus(
                arguments.corpus / part, name, None if arguments.alone else peer, arguments.rscript
            )
