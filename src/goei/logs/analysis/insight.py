"""People who know more than the log shows move to whichever action is good.

They then seem to win whatever they choose, which passes for a rule in which every action pays.
"""

from copy import copy
from dataclasses import replace

import numpy as np

from goei._support.index import number
from goei.learner.counts.trials import WITHIN
from goei.learner.refit import try_out
from goei.learner.rules.chain import Chain
from goei.learner.rules.proposals import death
from goei.learner.search import PAYS, Search
from goei.learner.structure import Structure

# Hazards are slow to move, and these have far to go.
ROUNDS = 40


def despite_choices(search: Search) -> Structure:
    """Return the best structure with its reward rules judged again, if choices clearly tell the rule.

    Each change from one action to another becomes a kind of break, with a hazard and shares of its own.
    """
    trials, best, plain = search.trials, search.best, search.best.pays
    previous, breaks = np.roll(trials.actions, 1), trials.breaks.copy()
    changed = (breaks == WITHIN) & (trials.actions != previous)
    kinds, changes = number((previous * trials.n_actions + trials.actions)[changed])
    breaks[changed] = len(plain.hazards) + kinds
    hazards = np.append(plain.hazards, np.full(len(changes), 0.5))
    informed = Chain(plain.weights, hazards, np.outer(plain.shares, np.ones(len(hazards))))
    rival = copy(search)
    rival.trials = trials._replace(breaks=breaks)
    rival.best = rival.fitted(PAYS, replace(best, pays=informed), ROUNDS)
    gain = rival.best.pays.score - search.fitted(PAYS, best).pays.score
    if gain <= len(changes) * len(plain.shares) + search.margin:  # A nat for each new parameter, as in AIC.
        return best
    try_out(rival, PAYS, [death])
    weights = rival.best.pays.weights
    # A forecast does not read the rule from the choice, so it needs a plain hazard and shares.
    known = search.fitted(PAYS, replace(rival.best, pays=plain.replacing(weights)), rounds=1)
    return replace(known, pays=known.pays._replace(weights=weights))
