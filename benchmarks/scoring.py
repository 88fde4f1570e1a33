"""Runs of an agent on members of a family of tasks, and their scores as rows of a Markdown table."""

import os
import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from joblib import Memory, Parallel, delayed

import goei
from goei.metrics import interval

# Seeds from here up are for development and tuning. The reported ones lie below.
TUNING_SEED = 1_000
REPORT_SEED = 751
FIRST_SEED = int(os.environ.get("FIRST_SEED", REPORT_SEED))
MOST_SEEDS = int(os.environ.get("MOST_SEEDS", TUNING_SEED - 1))
# The baselines do not change with `CoreLearner`, so KEEP may name a folder in which to keep their runs.
kept = Memory(os.environ.get("KEEP"), verbose=0).cache


class Family(NamedTuple):
    """Tasks `make(seed=seed)`, each played for some `trials`. A seed fixes task, run and agent."""

    make: Callable
    trials: int
    discount: float = 0.95


def seeds(count):
    return range(FIRST_SEED, FIRST_SEED + min(count, MOST_SEEDS))


def over(work, some_seeds):
    """Return a row for each seed, of the scores that `work(seed)` gives."""
    return pd.DataFrame(Parallel(-1)(delayed(work)(seed) for seed in some_seeds))


def scores(history):
    """Return a run's scores. Those of its end count all the exploring that still goes on."""
    rewards, episodes, n_trials = history.by_trial["reward"], history.episodes, len(history.trials)
    late = episodes.reward[episodes.trial > 0.8 * n_trials]
    return {
        "total": rewards.sum(),
        "first": np.append(rewards > 0, True).argmax() + 1,
        "half": rewards[n_trials // 2 :].mean(),
        "fifth": rewards[-n_trials // 5 :].mean(),
        "episodes": len(episodes),
        # An episode that never ends has still earned something.
        "returns": late.mean() if len(late) else rewards[-n_trials // 5 :].sum(),
        "regret": history.by_trial.get("regret", np.array(np.nan)).sum(),
    }


def features_used(agent, env):
    """Return how many irrelevant and how many relevant inputs the model asks about, now or in the past."""
    used = {int(place) for place in re.findall(r"observation\[(\d+)\]", " ".join(agent.model().features))}
    return {"stray": len(used - set(env.relevant)), "missed": len(set(env.relevant) - used)}


def play(family, seed, maker=goei.CoreLearner, greedy_episodes=0, **settings):
    """Return the scores of one run."""
    env = family.make(seed=seed)
    agent = maker(env.observation_space, env.action_space, seed=seed, discount=family.discount, **settings)
    found = scores(goei.run(agent, env, family.trials, seed, every=family.trials))
    found["best"] = getattr(env.unwrapped, "best", np.nan)
    if maker is goei.CoreLearner:
        found |= agent.summary() | (features_used(agent, env) if hasattr(env, "relevant") else {})
    if greedy_episodes:
        found["greedy"] = goei.evaluate(agent, env, episodes=greedy_episodes).episodes.reward.mean()
    return found


def learner(family, n_seeds, **settings):
    """Return a row for each run of `CoreLearner`."""
    return over(lambda seed: play(family, seed, **settings), seeds(n_seeds))


def estimate(values, spec):
    """Return a mean with its 95% interval, or a count of the runs in which something held."""
    values = np.asarray(values)
    if values.dtype == bool and not spec:
        return f"{values.sum()} of {len(values)}"
    found = interval(values)
    return format(found if np.ptp(values * 1.0) > 1e-12 or values.dtype == bool else found.value, spec)


def row(name, values, spec="", beside=""):
    return name, len(values), estimate(values, spec), beside


HEADER = "", "Runs", "`CoreLearner`", "Besides"


def print_table(rows, header):
    """Print each row as it comes."""
    for cells in header, ["---"] * len(header):
        print("|", " | ".join(cells), "|")
    for cells in rows:
        print("|", re.sub(r"(?<![\w])-(?=\d)", "−", " | ".join(map(str, cells))), "|", flush=True)
    print()
