"""From a structure to the `Model` that users see."""

import numpy as np

from goei.compiled import Array
from goei.index import find_all, index_of, number, tally
from goei.learner.experience import Trials
from goei.learner.questions import keys_of
from goei.learner.structure import Structure
from goei.model import Model
from goei.planning.bellman import Sparse
from goei.planning.thompson import Posterior
from goei.spaces import Features


def model_of(
    structure: Structure,
    trials: Trials,
    rules: tuple[int, int],
    spaces: tuple[Features, Features],
    masks: Array,
    discount: float,
    negligible: float,
) -> Model:
    """Return the model under a transition rule and a reward rule. masks: [offer, action]."""
    own, n_actions = structure.abstractions[rules[1]], trials.n_actions
    moves, pays = structure.moves.weights[:, rules[0]], structure.pays.weights[:, rules[1]]
    n_states, pairs, entered = own.n_states, own.pairs(trials), own.entered(trials)
    seen = (moves > negligible) & (entered >= 0)
    keys, counts = tally((pairs * (n_states + 1) + entered)[seen], moves[seen])
    transitions = Sparse(*np.divmod(keys, n_states + 1), counts)

    # Reward that is paid on entry is shown as what each action can expect.
    counted = (pays > negligible) & (entered >= 0 if own.on_entry else True)
    payers, size = (entered if own.on_entry else pairs)[counted], n_states * n_actions + 1
    paid, sums = (np.bincount(payers, weights[counted], size) for weights in (pays, pays * trials.rewards))
    if own.on_entry:
        means = (sums / paid.clip(1e-300))[transitions.columns]
        paid, sums = (np.bincount(transitions.rows, weights, size) for weights in (counts, counts * means))
    tried = np.flatnonzero(paid)

    cells, keys = number(keys_of(own.questions, trials.rows))
    known, examples = find_all(index_of(own.keys), keys), np.zeros(len(keys), np.int64)
    examples[cells] = np.arange(len(cells))
    visits = np.bincount(cells[trials.before], minlength=len(keys))
    lowest = np.array([trials.rewards.min() if len(pairs) else 0.0])
    return Model(
        observations=spaces[0],
        actions=spaces[1],
        questions=own.questions,
        cells=own.questions.answers(trials.rows[examples]),
        cell_states=np.append(own.states, own.commonest)[known],
        cell_probabilities=np.append(own.confidence, 1 / n_states)[known],
        cell_visits=visits,
        posterior=Posterior(
            n_states=n_states,
            n_actions=n_actions,
            transitions=transitions,
            next_states=np.ones(1),
            rewards=Sparse(tried, 0 * tried, paid[tried]),
            levels=np.ones(1),
            amounts=sums[tried] / paid[tried],
            level_amounts=lowest,
            on_entry=False,
        ),
        discount=discount,
        n_transition_rules=len(structure.moves.shares),
        n_reward_rules=len(structure.pays.shares),
        commonest=own.commonest,
        allowed=own.allowed(trials, masks),
    )
