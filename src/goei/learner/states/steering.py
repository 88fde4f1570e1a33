"""Whether actions have any bearing on the next state. If not, the best action depends on reward alone."""

import numpy as np

from goei._support.compiled import Array
from goei.learner.counts.evidence import evidence_of, tabulate
from goei.learner.counts.trials import Trials, Weighted, count_events
from goei.learner.features.contingency import contingency, dependence_on


def actions_steer(trials: Trials, cells: Array, states: Array, moves: Weighted, margin: float) -> bool:
    """Return whether the next state depends on the action. cells: [row]. states: [cell].

    A choice can give away what the chooser saw, and so foretell a state that it did not cause. So the action
    is tested within cells, if those predict the next state better than the states do.
    """
    entered = trials.entered(states[cells], states.max() + 1)
    left, situations, entered, counts = count_events(moves, cells[trials.before], entered)
    if not len(counts):
        return False
    rules, actions = np.divmod(situations, trials.n_actions)
    options = [classes * moves.n_situations + rules for classes in (states[left], left)]
    contexts = max(options, key=lambda contexts: evidence_of(tabulate(contexts, entered), counts))
    table = contingency(np.arange(len(left)), contexts, entered, counts, 0 * left)
    return bool(dependence_on(table, actions[None])[0] > margin)
