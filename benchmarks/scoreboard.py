"""Score `CoreLearner` on families of tasks, against release 0.3.0 on the same seeds.

Regret is the mean over runs of the measure that regret.py defines. Ratio is 0.3.0's regret over today's, so
above 1 is better; its 95% interval is a bootstrap over pairs of runs. Worst is the highest regret of a run.
Late is the worth of the last fifth of a run, as a share of the best play's. Greedy is the worth of the greedy
policy as a share of that late play, with the number of runs in which it is under 95%. Rules are those of
transitions + rewards. The cost is the median CPU time of a trial, less the task's. Figures in square
brackets are 0.3.0's.

The runs of 0.3.0 are in release-0.3.0.csv. To make them again, check out the commit that added that file,
whose learner is 0.3.0's, copy in any new families and the first reported seed, and
run with `--store` and with `--tuning --store`.
"""

import argparse
import ast
import math
from pathlib import Path

import numpy as np
import pandas as pd
from families import FAMILIES, GROUPS
from joblib import Parallel, delayed
from playing import play, rivals_regret
from scoring import REPORT_SEED, TUNING_SEED

import goei
from goei.metrics import Interval

RELEASE = Path(__file__).with_name("release-0.3.0.csv")
RESAMPLES = 2_000
COLUMNS = {
    "Family": 13,
    "Runs": 4,
    "Regret": 17,
    "Ratio": 22,
    "Worst": 17,
    "Late": 11,
    "Greedy": 9,
    "States": 6,
    "Rules": 9,
    "µs": 13,
    "Besides": 7,
}


def ratios(runs, release, rng):
    """Return the ratio of mean regrets, 0.3.0's over today's, and then its value in each resample."""
    picks = np.vstack([np.arange(len(runs)), rng.integers(len(runs), size=(RESAMPLES, len(runs)))])
    return release.regret.to_numpy()[picks].mean(axis=1) / runs.regret.to_numpy()[picks].mean(axis=1)


def with_interval(resampled):
    return f"{Interval(resampled[0], *np.quantile(resampled[1:], [0.025, 0.975])):.2f}"


def figure(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def greedy_cell(runs):
    # Play that earns next to nothing has no share worth taking.
    runs = runs[(runs.late > 0.05) & runs.greedy.notna()]
    shares = runs.greedy / runs.late
    return f"{shares.mean():.0%}, {(shares < 0.95).sum()}" if len(runs) else "–"


def cells(family, runs, release, resampled):
    besides = []
    if family.tally:
        besides.append(f"{family.tally[0]} {runs.tally.mean():.3g} [{release.tally.mean():.3g}]")
    if family.states:
        besides.append(f"{family.states} states in {(runs.states == family.states).sum()} runs")
    if family.rival:
        besides.append(f"{family.rival.__name__} {figure(release.rival.mean())}")
    return [
        len(runs),
        f"{figure(runs.regret.mean())} [{figure(release.regret.mean())}]",
        with_interval(resampled),
        f"{figure(runs.regret.max())} [{figure(release.regret.max())}]",
        f"{runs.late.mean():.0%} [{release.late.mean():.0%}]",
        greedy_cell(runs),
        figure(runs.states.mean()),
        f"{runs.transition_rules.mean():.1f} + {runs.reward_rules.mean():.1f}",
        f"{runs.microseconds.median():,.0f} [{release.microseconds.median():,.0f}]",
        "; ".join(besides),
    ]


def print_row(row):
    padded = (str(cell).ljust(width) for cell, width in zip(row, COLUMNS.values(), strict=True))
    print("|", " | ".join(padded), "|", flush=True)


def stored():
    return pd.read_csv(RELEASE, index_col=["family", "seed"])


def store(runs):
    """Keep some runs as those of release 0.3.0, in place of any on the same family and seed."""
    runs["rival"] = [
        rivals_regret(name, seed) if FAMILIES[name].rival else np.nan for name, seed in runs.index
    ]
    if RELEASE.exists():
        runs = pd.concat([stored().drop(runs.index, errors="ignore"), runs])
    runs.sort_index().to_csv(RELEASE, float_format="%.5g")


def score(name, options):
    """Return a row for each run of a family."""
    first, count = (
        TUNING_SEED if options.tuning else REPORT_SEED,
        math.ceil(options.runs * FAMILIES[name].runs),
    )
    work = (delayed(play)(name, seed, dict(options.set)) for seed in range(first, first + count))
    return pd.DataFrame(Parallel(options.jobs)(work)).set_index(["family", "seed"])


def report(group, names, options):
    """Print the table of some families of a group, and return their runs."""
    print_row(COLUMNS)
    print_row("-" * width for width in COLUMNS.values())
    rng, tables, resampled = np.random.default_rng(0), [], []
    for name in names:
        runs = score(name, options)
        release = stored().reindex(runs.index)
        tables.append(runs)
        resampled.append(ratios(runs, release, rng))
        print_row([name, *cells(FAMILIES[name], runs, release, resampled[-1])])
    mean = with_interval(np.exp(np.log(resampled).mean(axis=0)))
    print(f"\nGeometric mean of {len(names)} of the {len(GROUPS[group])} {group} families: {mean}\n")
    return pd.concat(tables)


def setting(text):
    name, _, value = text.partition("=")
    if name not in goei.CoreLearner.settings._fields:
        raise argparse.ArgumentTypeError(f"the settings are {', '.join(goei.CoreLearner.settings._fields)}")
    try:
        return name, float(value) if value == "inf" else ast.literal_eval(value)
    except (SyntaxError, ValueError):
        raise argparse.ArgumentTypeError(f"write {name}=VALUE, with a number, True or False") from None


def parse():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("names", nargs="*", help=f"groups or families, by default all: {', '.join([*GROUPS, *FAMILIES])}")
    add("--tuning", action="store_true", help=f"use seeds from {TUNING_SEED:,}, not from {REPORT_SEED}")
    add("--runs", type=float, default=1.0, metavar="FRACTION", help="play this share of each family's runs")
    add("--jobs", type=int, default=1, help="the number of processes")
    add("--set", type=setting, action="append", default=[], metavar="NAME=VALUE", help="change a setting")
    add("--csv", type=Path, metavar="FILE", help="write a row for each run")
    add("--store", action="store_true", help="keep the runs as those of release 0.3.0, and show no scores")
    options = parser.parse_args()
    if unknown := set(options.names) - {*GROUPS, *FAMILIES}:
        parser.error(f"no family or group is named {', '.join(sorted(unknown))}")
    if not 0 < options.runs <= 1:
        parser.error("--runs must be above 0 and at most 1, since 0.3.0 has no more runs to compare with")
    if options.store and options.set:
        parser.error("--store keeps the release as it was, so it takes no --set")
    return options


def main():
    options, tables = parse(), []
    asked = set(options.names or GROUPS)
    for group, families in GROUPS.items():
        names = [name for name in families if asked & {name, group}]
        if options.store:
            for name in names:
                store(score(name, options))
        elif names:
            tables.append(report(group, names, options))
    if options.csv and tables:
        pd.concat(tables).to_csv(options.csv)


if __name__ == "__main__":
    main()
