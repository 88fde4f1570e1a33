"""How well a set of states keeps the core and sheds the noise (§4.3), and intervals for results."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from goei._support.compiled import Array, kernel


@kernel
def conditional_entropy(labels: Array, beliefs: Array) -> float:
    """Return H(label | state) in nats, over some trials (Eqs. 30–31).

    labels: [trial], a core or an observation, numbered from zero. beliefs: [trial, state], q(s).
    """
    n_trials, n_states = beliefs.shape
    n_labels = 0
    for label in labels:
        n_labels = max(n_labels, label + 1)
    joint, marginal = np.zeros((n_labels, n_states)), np.zeros(n_states)
    for trial in range(n_trials):
        for state in range(n_states):
            joint[labels[trial], state] += beliefs[trial, state]
            marginal[state] += beliefs[trial, state]
    entropy = 0.0
    for label in range(n_labels):
        for state in range(n_states):
            if joint[label, state] > 1e-12:
                entropy -= joint[label, state] * math.log(joint[label, state] / marginal[state])
    return entropy / n_trials


def clustering_accuracy(cores: Array, states: Array) -> float:
    """Return the share of observations that are in their core's state, under the best one-to-one pairing.

    cores, states: [observation], numbered from zero. Merging cores lowers it, and so does splitting one.
    """
    from scipy.optimize import linear_sum_assignment  # Slow to import, and a single run does not need it.

    overlap = np.zeros((cores.max() + 1, states.max() + 1))
    np.add.at(overlap, (cores, states), 1)
    return float(overlap[linear_sum_assignment(overlap, maximize=True)].sum() / len(cores))


def regrets(action_values: Array) -> Array:
    """Return V*(c) − Q*(c, a) [..., core, action], which is exactly zero for an optimal action."""
    gaps = action_values.max(axis=-1, keepdims=True) - action_values
    return np.where(gaps > 1e-8 * np.abs(action_values).max(), gaps, 0.0)


class Interval(NamedTuple):
    """An estimate with its 95% confidence interval. A format such as `.2f` applies to all three."""

    value: float
    low: float
    high: float

    def as_share(self) -> "Interval":
        """Return the interval cut off at 0 and 1."""
        return Interval(self.value, max(self.low, 0.0), min(self.high, 1.0))

    def __format__(self, spec: str) -> str:
        return f"{self.value:{spec}} ({self.low:{spec}} to {self.high:{spec}})"


def interval(values: ArrayLike) -> Interval:
    """Return the mean of independent runs, with Wilson's interval if they are booleans, else Student's."""
    array = np.asarray(values)
    n, mean = len(array), float(array.mean())
    if array.dtype == bool:
        from scipy.stats import binomtest  # Slow to import, and most callers do not need it.

        return Interval(mean, *binomtest(int(array.sum()), n).proportion_ci(method="wilson"))
    half = float(stdtrit(n - 1, 0.975) * array.std(ddof=1) / math.sqrt(n)) if n > 1 else math.nan
    return Interval(mean, mean - half, mean + half)
