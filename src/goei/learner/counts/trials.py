"""The trials so far, as plain arrays."""

from typing import Any, NamedTuple

import numpy as np

from goei._support.compiled import Array, kernel
from goei._support.index import tally
from goei._support.interrupts import uninterrupted

# Where a trial can lead, besides to an observation: nobody saw where, or the episode ended.
UNSEEN, END = -2, -1
# What can come before a trial: another of its episode, another episode, or another person.
WITHIN, EPISODE, PERSON = range(3)


class Trials(NamedTuple):
    """Trials in order. Each observation is kept once, though it ends one trial and begins the next.

    rows: [row, feature], the observations. sizes: [feature], how many values each has, or 0 for any real.
    ordered: [feature], whether a threshold on it makes sense.
    before, after: [trial], the row at which each began and the row, UNSEEN or END to which it led.
    actions, rewards: [trial]. breaks: [trial], WITHIN, EPISODE or PERSON.
    offers: [trial], a number for the set of actions that were allowed.
    numbers: [feature][code], for a log's first features: the number that each code stands for, if any.
    """

    rows: Array
    sizes: Array
    ordered: Array
    n_actions: int
    before: Array
    after: Array
    actions: Array
    rewards: Array
    breaks: Array
    offers: Array
    numbers: tuple[Array | None, ...] = ()

    def entered(self, classes: Array, n_classes: int) -> Array:
        """Return the class [trial] entered, given `classes` [row]: `n_classes` at an end, −1 if unseen."""
        return np.append(classes, [-1, n_classes])[self.after]

    def part(self, trials: Array | slice) -> "Trials":
        """Return some of the trials."""
        fields = ("before", "after", "actions", "rewards", "breaks", "offers")
        return self._replace(**{name: getattr(self, name)[trials] for name in fields})


class Weighted(NamedTuple):
    """Trials, each once for every rule that may have held on it.

    trials, weights: [event]. situations: [event], a number for the rule and the action.
    """

    trials: Array
    situations: Array
    weights: Array
    n_situations: int


def weighted(trials: Trials, weights: Array, negligible: float) -> Weighted:
    """Return the trials under rules whose probabilities are `weights` [trial, rule]."""
    n_rules = weights.shape[1]
    places = np.flatnonzero(weights > negligible)
    rows = places // n_rules
    situations = (places - rows * n_rules) * trials.n_actions + trials.actions[rows]
    return Weighted(rows, situations, weights.ravel()[places], n_rules * trials.n_actions)


@kernel
def event_keys(events: Weighted, cells: Array, outcomes: Array, n_outcomes: int) -> Array:
    keys = np.empty(len(events.trials), np.int64)
    for event, trial in enumerate(events.trials):
        pair = cells[trial] * events.n_situations + events.situations[event]
        keys[event] = -1 if min(cells[trial], outcomes[trial]) < 0 else pair * n_outcomes + outcomes[trial]
    return keys


@uninterrupted
def count_events(events: Weighted, cells: Array, outcomes: Array) -> tuple[Array, Array, Array, Array]:
    """Count the `outcomes` [trial] in each of the `cells` [trial] and each situation, but for any −1.

    Return the cell, the situation, the outcome and the count [entry] of each combination that occurs.
    """
    n_outcomes = int(outcomes.max(initial=0)) + 1
    keys, counts = tally(event_keys(events, cells, outcomes, n_outcomes), events.weights)
    seen = keys >= 0
    pairs, outcomes = np.divmod(keys[seen], n_outcomes)
    return *np.divmod(pairs, events.n_situations), outcomes, counts[seen]


def masked(trials: Trials) -> Weighted:
    """Return all the trials in one situation if an action was ever forbidden, and otherwise none."""
    rows = np.arange(len(trials.offers) * trials.offers.any())
    return Weighted(rows, 0 * rows, np.ones(len(rows)), 1)


class Recent(NamedTuple):
    """Room for the trials until the next refit.

    rows: [trial, before or after, feature]. fields: [trial], of action, reward, ending and offer.
    """

    rows: Array
    fields: Array


GOING, TERMINATED, TRUNCATED = range(3)
FIELDS = np.dtype([("action", np.int64), ("reward", float), ("ending", np.int64), ("offer", np.int64)])


def room_for(trials: Trials, n_more: int) -> Recent:
    """Return room for some trials like these."""
    return Recent(np.zeros((n_more, 2, trials.rows.shape[1]), trials.rows.dtype), np.zeros(n_more, FIELDS))


def no_trials(sizes: Array, ordered: Array, n_actions: int, dtype: Any) -> Trials:
    """Return the record before any trial."""
    none = np.zeros(0, np.int64)
    return Trials(
        np.zeros((0, len(sizes)), dtype), sizes, ordered, n_actions, none, none, none, np.zeros(0), none, none
    )


def joined(trials: Trials, recent: Recent, n_new: int) -> Trials:
    """Return the `trials` followed by the first few of the `recent` ones."""
    if not n_new:
        return trials
    rows, fields = recent.rows[:n_new], recent.fields[:n_new]
    kept = np.column_stack([np.ones(n_new, bool), fields["ending"] != TERMINATED])
    kept[1:, 0] = ~kept[:-1, 1] | (rows[1:, 0] != rows[:-1, 1]).any(axis=1)
    before, after = (len(trials.rows) - 1 + kept.cumsum()).reshape(-1, 2).T
    new = {
        "rows": rows[kept],
        "before": before,
        "after": np.where(kept[:, 1], after, END),
        "actions": fields["action"],
        "rewards": fields["reward"],
        "breaks": np.full(n_new, WITHIN),
        "offers": fields["offer"],
    }
    whole: dict[str, Any] = {name: np.concatenate([getattr(trials, name), new[name]]) for name in new}
    return trials._replace(**whole)
