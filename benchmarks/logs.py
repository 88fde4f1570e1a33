"""Measure `goei.fit` on logs with known answers, and print the tables of the book's benchmarks page.

`python benchmarks/logs.py [PART ...]` runs some of the `PARTS`. Seeds from 1,000 up were used in development.
Set FIRST_SEED for other seeds, MOST_SEEDS for fewer, and KINDS to a list such as `drift,weather` for only
those logs.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scoring import seeds

import goei
from goei.logs.simulated import KINDS, simulate
from goei.metrics import interval
from goei.teaching import markdown

SEEDS = seeds(40)
CHOSEN = os.environ["KINDS"].split(",") if "KINDS" in os.environ else [k for k in KINDS if k != "choosers"]


def faults(study, fitted):
    """Return the ways in which a fit differs from a study's answer."""
    frame, regimes = study.frame, fitted.regimes.values()
    true_rules = [
        (sorted(own), len(np.unique(study.states[study.rules == rule])))
        for rule, own in enumerate(study.rule_features)
    ]
    changes = pd.Series(study.rules).groupby(frame.get("person", 0 * study.rules)).diff().abs().sum()
    found_rules = sorted((sorted(own.features), own.n_states) for own in regimes)
    right = {
        "features": fitted.features == study.features,
        "rules and states": found_rules == sorted(true_rules) if study.exact_states else len(regimes) == 1,
        "timing": study.rule_accuracy(fitted.trials.reward_rule) >= 0.9,
        "changes": fitted.switches.any() == (changes > 0),
        "drift": (fitted.drifts, fitted.renewed) == (study.drifts, study.renewed),
        "advice on memory": not fitted.overlooked,
    }
    for name, threshold in study.thresholds.items():
        row = frame.iloc[0].to_dict()
        right["threshold"] = len({fitted.state_of(row | {name: threshold + step}) for step in (-1, 1)}) == 2
    if study.action_values is not None:
        found = fitted.action_values.values[fitted.trials.state]
        right["values"] = np.allclose(found, study.action_values[study.states], atol=0.01)
    if "available" in study.columns:
        rows = frame.head(20).to_dict("records")
        right["advice"] = all(fitted.action_for(row) in (row["left"], row["right"]) for row in rows)
    return [name for name, fine in right.items() if not fine]


def kinds():
    """Each kind of log: how often the whole answer is right, and how often anything false is claimed."""
    rows = []
    for kind in CHOSEN:
        wrong, false, seconds = [], [], []
        for seed in SEEDS:
            study, start = simulate(kind, seed), time.process_time()
            columns = dict(study.columns)
            # People may also be named as episodes.
            if "person" in columns and "episode" not in columns and seed % 2:
                columns["episode"] = columns.pop("person")
            fitted = goei.fit(study.frame, **columns, memory=study.memory)
            seconds.append(time.process_time() - start)
            wrong.append(faults(study, fitted))
            if fitted.people_differ != (kind == "people_differ"):
                wrong[-1].append("people")
            extra = set(fitted.features) - set(study.features)
            false.append(bool(extra) or len(fitted.regimes) > len(study.rule_features))
        right = f"{interval([not own for own in wrong]).as_share():.0%}"
        missed = "; ".join(
            f"seed {seed}: {', '.join(own)}" for seed, own in zip(SEEDS, wrong, strict=True) if own
        )
        rows.append((kind, right, f"{sum(false)} of {len(SEEDS)}", f"{np.median(seconds):.2f}", missed))
    return pd.DataFrame(rows, columns=["Log", "Right", "False feature or rule", "Seconds", "Wrong in"])


def choices():
    """How often `fit_choices` names just the features that a person's choices depended on."""
    right = []
    for seed in SEEDS[:10]:
        study = simulate("choosers", seed)
        found = goei.fit_choices(study.frame, **study.columns).people.features
        right += [sorted(found[person]) == sorted(own) for person, own in study.person_features.items()]
    return pd.DataFrame({"People": [len(right)], "Right": [f"{interval(right):.1%}"]})


def paired_accuracy(rules, found):
    counts = pd.crosstab(rules, np.asarray(found)).to_numpy()
    return counts[linear_sum_assignment(counts, maximize=True)].sum() / len(rules)


def task_sets(n_rules, apart, seed):
    """Return a log in which each rule maps six cues to three keys, and holds for three blocks of 150.

    apart: the fewest cues, 1 or 2, on which two rules may differ.
    """
    rng = np.random.default_rng(seed)
    rules = np.concatenate([rng.permutation(n_rules) for _ in range(3)]).repeat(150)
    keys = np.array(np.unravel_index(rng.choice(3 ** (7 - apart), n_rules, replace=False), [3] * 6))
    keys[0] = keys[0] if apart == 1 else keys.sum(axis=0) % 3
    frame = pd.DataFrame(
        {name: rng.integers(n, size=len(rules)) for name, n in [("cue", 6), ("tint", 3), ("key", 3)]}
    )
    paid = rng.random(len(rules)) < np.where(frame.key == keys[frame.cue, rules], 0.9, 0.1)
    return frame.assign(points=paid), rules


def many_rules():
    """How many rules are reported, where there are many."""
    rows = []
    for n_rules in 24, 40:
        for apart in 2, 1:
            (frame, rules), start = task_sets(n_rules, apart, SEEDS[0]), time.process_time()
            fitted = goei.fit(frame, ["cue", "tint"], action="key", reward="points")
            seconds, accuracy = time.process_time() - start, paired_accuracy(rules, fitted.trials.reward_rule)
            rows.append((n_rules, apart, fitted.n_reward_rules, f"{accuracy:.0%}", f"{seconds:.1f}"))
    return pd.DataFrame(
        rows, columns=["Rules", "Cues apart", "Found", "Trials with the right rule", "Seconds"]
    )


def glm_hmm():
    """Beside dynamax's logistic-regression HMM, which is told the number of rules.

    JAX compiles for each new size of log, which is in the first time, and not in the second.
    """
    from glm_hmm import prepared

    rows = []
    goei.fit(simulate("card_sorting").frame, **simulate("card_sorting").columns)
    for kind in "cued_reversal", "card_sorting":
        for seed in SEEDS[:5]:
            study = simulate(kind, seed)
            runs = {"goei": lambda study=study: goei.fit(study.frame, **study.columns).trials.reward_rule}
            runs |= {f"GLM-HMM, best of {starts}": prepared(study, starts) for starts in (1, 5)}
            for name, run in runs.items():
                clock = [time.process_time()]
                for _ in range(2):
                    found = run()
                    clock.append(time.process_time())
                rows.append((kind, name, *np.diff(clock), study.rule_accuracy(found)))
    table = pd.DataFrame(rows, columns=["Log", "Method", "Seconds", "Again", "Trials with the right rule"])
    summaries = {
        "Seconds": lambda own: f"{own.mean():.2f}",
        "Again": lambda own: f"{own.mean():.2f}",
        table.columns[-1]: lambda own: f"{interval(own).as_share():.1%}",
    }
    return table.groupby(["Log", "Method"], sort=False).agg(summaries).reset_index()


def a_million_rows(real):
    """Return the seconds, the peak memory and the answer of one fit."""
    rng, rules = np.random.default_rng(SEEDS[0]), np.arange(1_000_000) // 80 % 2
    draw = rng.random if real else partial(rng.integers, 4)
    frame = pd.DataFrame({f"x{n}": draw(size=len(rules)) for n in range(20)})
    seen, key = list(frame), rng.integers(2, size=len(rules))
    chances = np.where(key == (frame.x0 > frame.x0.mean()) ^ rules, 0.8, 0.2)
    frame["key"], frame["points"] = key, rng.random(len(rules)) < chances
    frame["person"], start = np.arange(len(rules)) // 10_000, time.process_time()
    fitted = goei.fit(frame, seen, action="key", reward="points", person="person")
    found = fitted.trials.reward_rule
    seconds, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return f"{seconds:.1f}", round(peak), ", ".join(fitted.features), f"{paired_accuracy(rules, found):.0%}"


def million():
    """Cued reversals in a million rows of 20 features. The memory is the peak of a process for each fit."""
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as fresh:
        rows = [
            (kind, *fresh.submit(a_million_rows, real).result())
            for kind, real in {"Labels": False, "Real numbers": True}.items()
        ]
    return pd.DataFrame(
        rows, columns=["Columns", "Seconds", "Peak MB", "Features", "Trials with the right rule"]
    )


def commands():
    """The CPU seconds of `goei fit` on 400 rows, first with nothing compiled."""

    def seconds(*arguments):
        before = sum(os.times()[2:4])
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True, env=environment)
        return round(sum(os.times()[2:4]) - before, 2)

    with tempfile.TemporaryDirectory() as folder:
        study, log = simulate("cued_reversal", SEEDS[0], trials=400), Path(folder, "log.csv")
        study.frame.to_csv(log, index=False)
        # An installed package has its bytecode, as the libraries do.
        environment = os.environ | {"NUMBA_CACHE_DIR": f"{folder}/cache", "PYTHONDONTWRITEBYTECODE": ""}
        columns = ["--observation", *study.columns["observation"], "--action", "key"]
        given = [str(log), *columns, "--out", f"{folder}/out", "--overwrite"]
        fit = ["-m", "goei", "fit", *given, "--reward", "points"]
        times = {
            "First `goei fit`": seconds(*fit),
            "Later ones": min(seconds(*fit) for _ in range(3)),
            "`goei choices`": min(seconds("-m", "goei", "choices", *given) for _ in range(3)),
            "Importing NumPy, pandas, SciPy and Numba": min(
                seconds("-c", "import numpy, pandas, scipy, numba") for _ in range(3)
            ),
        }
    return pd.DataFrame(times.items(), columns=["Command", "Seconds"])


PARTS = {part.__name__: part for part in (million, kinds, choices, many_rules, commands, glm_hmm)}

if __name__ == "__main__":
    for name in sys.argv[1:] or PARTS:
        table = PARTS[name]()
        print(
            PARTS[name].__doc__,
            markdown(table.set_index(table.columns[0])),
            sep="\n\n",
            end="\n\n",
            flush=True,
        )
