"""States by value: places with one best action and about one value make a state, whatever their futures.

That is the a*-irrelevance of Li, Walsh and Littman (2006), made approximate. It keeps what planning needs,
so it can be far coarser than the core.
"""

from dataclasses import replace

import numpy as np

from goei.compiled import Array
from goei.index import number, tally
from goei.learner.abstraction import Abstraction, unmerged
from goei.learner.experience import Trials
from goei.learner.structure import Structure


def by_value(
    structure: Structure,
    trials: Trials,
    rules: tuple[int, int],
    masks: Array,
    discount: float,
    likeness: float,
    most_states: int,
) -> Structure:
    """Return the structure with states by value, under a transition rule and a reward rule."""
    own = structure.abstractions[rules[1]]
    places = unmerged(structure.places_of(own), trials.rows)
    held = trials.part(structure.moves.weights[:, rules[0]] * structure.pays.weights[:, rules[1]] > 0.5)
    allowed = places.allowed(trials, masks)
    grouped = condensed(
        places, place_values(places, own, held, allowed, discount, likeness), allowed, most_states
    )
    return replace(structure, abstractions=(grouped,) * len(structure.abstractions))


def place_values(
    places: Abstraction, own: Abstraction, trials: Trials, allowed: Array, discount: float, likeness: float
) -> Array:
    """Return the posterior mean values [place, action], with each state of `own` as `likeness` trials.

    allowed: [place, action]. An action that is forbidden, or that the state never tried, is worth −∞.
    """
    size, pairs = allowed.size, places.pairs(trials)
    keys, counts = tally(pairs * (len(allowed) + 1) + places.entered(trials), np.ones(len(pairs)))
    rows, targets = np.divmod(keys, len(allowed) + 1)
    tries, paid = np.bincount(pairs, minlength=size), np.bincount(pairs, trials.rewards, size)
    states = np.zeros(len(allowed), np.int64)
    states[places.of_rows] = own.of_rows
    pools = (states[:, None] * trials.n_actions + np.arange(trials.n_actions)).ravel()
    pooled, values = np.bincount(pools, tries)[pools], np.zeros(len(allowed) + 1)
    for _ in range(int(10 / (1 - discount))):
        returns = paid + discount * np.bincount(rows, counts * values[targets], size)
        means = np.bincount(pools, returns)[pools] / pooled.clip(1)
        means += (returns - tries * means) / (tries + likeness).clip(1)
        action_values = np.where(allowed.ravel() & (pooled > 0), means, -np.inf).reshape(allowed.shape)
        before, values = values, np.append(np.nan_to_num(action_values.max(axis=1), neginf=0), 0)
        if np.array_equal(before, values):
            break
    return action_values


def condensed(places: Abstraction, action_values: Array, allowed: Array, most_states: int) -> Abstraction:
    """Return the places grouped by their allowed actions, their best action, and bands of value.

    action_values, allowed: [place, action]. The bands are as narrow as `most_states` lets them be.
    """
    choices = np.column_stack([allowed, action_values.argmax(axis=1)])
    states = kinds = np.unique(choices, axis=0, return_inverse=True)[1].ravel()
    if kinds.max() >= most_states:
        raise ValueError(
            f"by_value must be at least {kinds.max() + 1}, to keep apart the observations whose best "
            f"or allowed actions differ, not {most_states}"
        )
    values = np.nan_to_num(action_values.max(axis=1), neginf=0)
    heights = (values - values.min()) / (np.ptp(values) * (1 + 1e-9) + 1e-300)
    low, high = 1, 2**20
    while high - low > 1:  # More bands give more states, or nearly always, so bisection serves.
        n_bands = (low + high) // 2
        finer, keys = number(kinds * n_bands + (heights * n_bands).astype(np.int64))
        low, high, states = (n_bands, high, finer) if len(keys) <= most_states else (low, n_bands, states)
    visits = np.bincount(states[places.of_rows])
    states = np.argsort(-visits, kind="stable").argsort()[states]
    return replace(places, states=states, of_rows=states[places.of_rows])
