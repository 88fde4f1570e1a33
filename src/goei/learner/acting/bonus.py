"""What one more try is worth beyond its expected return. With `NO_BONUS`, the planner is greedy.

There are two terms. A mean may have had *bad luck*, so it is raised by a confidence bound, for states and for
cells. A cell may also hold something that was never seen at all, so its value is mixed with a *prize*.
"""

import math
from typing import NamedTuple

import numpy as np

from goei._support.compiled import Array, inner
from goei.learner.acting.tracking import Tracker
from goei.learner.counts.table import disagreement
from goei.learner.counts.trials import Trials
from goei.learner.settings import Settings

# A cell that has not been tried is about as well known as after this many times α tries, by way of its state.
BORROWED = 30.0
# The weight of outcomes that have not come yet, in a state's bad luck. At 1, three unlucky tries after a
# switch can end the search for good.
UNSEEN = 4.0


class Bonus(NamedTuple):
    """The constants of the bonus until the next refit.

    alpha: the concentration α, which is tiny where one try tells all. prize: J, what news might be worth.
    optimism, quota: as in `Settings`.
    """

    alpha: float
    prize: float
    optimism: float
    quota: float


NO_BONUS = Bonus(alpha=1.0, prize=0.0, optimism=0.0, quota=0.0)


@inner
def news(alpha: float, tries: float) -> float:
    """Return the chance that a try brings a new outcome, times the share by which it moves the mean."""
    return alpha / (alpha + tries) / (1 + tries)


@inner
def confidence(bonus: Bonus, tries: float, even_share: float) -> float:
    """Return the nats of bad luck to allow for, in a mean of some tries.

    even_share: the tries that it would have had if all were shared equally. One that has had more gets none.
    """
    return bonus.optimism * math.log(even_share / tries) if tries < even_share else 0.0


@inner
def bad_luck(level: float, variance: float, tries: float) -> float:
    """Return how far a mean of some tries may fall short, at some `level` of `confidence`."""
    return math.sqrt(level * variance / (tries + 1))


@inner
def state_bonus(bonus: Bonus, tries: float, even_share: float, variance: float, shortfall: float) -> float:
    """Return how far bad luck may have lowered a state's mean: in how often outcomes came, or in which did.

    shortfall: how far the mean lies below the best outcome seen anywhere.
    """
    if shortfall <= 0:
        return 0.0
    level = confidence(bonus, tries, even_share)
    unseen = UNSEEN * level * news(bonus.alpha, tries) * shortfall
    return min(bad_luck(level, variance, tries) + unseen, shortfall)


@inner
def cell_bonus(
    bonus: Bonus, tries: float, even_share: float, variance: float, states_per_cell: float
) -> float:
    """Return how far a cell's mean may lie above its state's. If it is the whole state, it cannot."""
    level = confidence(bonus, tries + 1, even_share)
    return (1 - states_per_cell) * bad_luck(level, variance, tries + BORROWED * bonus.alpha)


@inner
def chance_of_prize(bonus: Bonus, tries: float, states_per_cell: float, quota: float) -> float:
    """Return the weight of the prize in the value of an action in a cell.

    Most cells have proved to be like others, so a cell is as likely to hold news as to be a state of its own.
    The tries of its fellows count for something, so its own count for more.
    But α was fitted to few tries and may be wrong, so the first `quota` tries are made whatever it says.
    """
    if tries + 1 <= quota:
        return 1.0
    return states_per_cell * news(bonus.alpha, tries / math.sqrt(states_per_cell))


def concentration(tracker: Tracker) -> float:
    """Return α, at most 1, from how often two tries of one action in one cell have differed.

    Under the prior they differ α / (1 + α) times as often as two trials at large do. Half a count is added
    on each side, so that no evidence gives 1.
    """
    first_row = tracker.nodes.first_cell * (tracker.allowed.shape[1] + 1)
    differing, at_large = np.add(
        disagreement(tracker.rewards.table, first_row), disagreement(tracker.transitions.table, first_row)
    )
    return float(min(1.0, (differing + 0.5) / (max(at_large - differing, 0.0) + 0.5)))


def lesser_rewards(rewards: Array, edges: Array) -> Array:
    """Return the rewards below the highest clear gap or, if there is none, below the highest level.

    A gap is clear if it is wider than all that lies above it. Levels may also cut through mere jitter.
    """
    highest = rewards.max(initial=-np.inf)
    edges = edges[edges < highest]
    for edge in edges[::-1]:
        lesser, least = rewards[rewards <= edge], rewards[rewards > edge].min()
        if least - lesser.max(initial=-np.inf) > highest - least:
            return lesser
    return rewards[rewards <= edges.max(initial=-np.inf)]


def upside(trials: Trials, edges: Array) -> float:
    """Return the prize's unit: the highest reward's lead over the median of the lesser ones, or its size.

    edges: [level], where each level ends.
    We take the smaller, so that neither a fine nor a constant added to every reward makes it large.
    """
    highest = trials.rewards.max() if len(trials.rewards) else 0.0
    rest = lesser_rewards(trials.rewards, edges)
    units = [abs(highest), highest - np.median(rest) if len(rest) else 0.0]
    return float(min((unit for unit in units if unit > 0), default=1.0))


def horizon(tracker: Tracker, trials: Trials, discount: float) -> float:
    """Return how many times the highest reward could be collected: once if it ends the episode."""
    if tracker.highest[1] > tracker.highest[0]:
        return 1.0
    ending = np.count_nonzero(trials.after < 0) / (len(trials.after) + 1)
    return 1 / max(1 - discount, ending)


def fit_bonus(tracker: Tracker, trials: Trials, discount: float, settings: Settings) -> Bonus:
    """Return the bonus for the trials so far."""
    return Bonus(
        alpha=concentration(tracker),
        prize=float(settings.curiosity * upside(trials, tracker.edges) * horizon(tracker, trials, discount)),
        optimism=float(settings.optimism),
        quota=float(settings.quota),
    )
