"""Action-value Thompson sampling (ATS, §3.4): draw rules from the posterior, then act as if they held."""

from functools import lru_cache

import numpy as np

from goei._support.compiled import Array, Box, Generator, boxed, kernel, lean
from goei._support.interrupts import uninterrupted
from goei.planning.bellman import Sparse, solve_bellman, sparse
from goei.planning.choosing import best_action, bisect
from goei.planning.posterior import Posterior, weigh_rewards

# A drawn probability, or an action value as a share of the largest reward, is exact to about this.
PRECISION = 1e-3
# The prior count of each reward in each state, both in inference and in ATS.
REWARD_PRIOR = 1.0
# ATS spreads this prior count evenly over the next states of each state and action.
ATS_PRIOR = 1.0
# ATS leaves out smaller counts than this, which would almost never be drawn as anything but zero.
NEGLIGIBLE = 1e-4
# It rounds the rest. NumPy draws a Gamma below, at and above 1 in three different ways, so a count of 1 that
# was off in its last bit, as it may be on another processor, would change the whole run.
DECIMALS = 7


def posterior_from(moves: Array, pays: Array, amounts: Array) -> Posterior:
    """Return the posterior that ATS draws from, given the counts of M and N.

    moves: [ended, action, state, next_state]. pays: [reward, state]. amounts: [reward], what each is worth.
    """
    _, n_actions, n_states, _ = moves.shape
    moves = moves.transpose(2, 1, 0, 3).reshape(n_states, n_actions, -1)
    rewards = sparse(pays.T.round(DECIMALS), NEGLIGIBLE)
    return Posterior(
        n_states=n_states,
        n_actions=n_actions,
        transitions=sparse(moves.round(DECIMALS), NEGLIGIBLE),
        next_states=ATS_PRIOR * np.arange(1, moves.shape[2] + 1) / moves.shape[2],
        rewards=rewards,
        levels=REWARD_PRIOR * np.arange(1, len(amounts) + 1),
        amounts=amounts[rewards.columns],
        level_amounts=amounts,
        on_entry=True,
    )


@kernel
def draw_dirichlet(counts: Sparse, n_rows: int, prior: Array, rng: Generator) -> Sparse:
    """Draw each row of a table from its Dirichlet posterior, at a cost that follows the counts.

    prior: [column], the prior counts as a running total.

    A Dirichlet draw is a set of Gamma draws, normalised, and Gamma draws add. So the counts are drawn
    one by one, and the prior's share of a row is drawn whole and then dealt out by stick-breaking.
    The result starts with the entries of `counts`, in their order.
    """
    n_entries, mass = len(counts.rows), prior[-1]
    most_sticks = 8 + int(16 * mass)
    size = n_entries + n_rows * most_sticks
    rows, columns, weights = np.empty(size, np.int64), np.empty(size, np.int64), np.empty(size)
    totals = np.zeros(n_rows)
    for entry in range(n_entries):
        rows[entry], columns[entry] = counts.rows[entry], counts.columns[entry]
        weights[entry] = rng.standard_gamma(counts.values[entry])
        totals[rows[entry]] += weights[entry]
    for row in range(n_rows):
        left = rng.standard_gamma(mass) + 1e-300
        totals[row] += left
        for stick in range(most_sticks):
            # The last stick takes all that is left, which keeps every mean exact.
            last = left < PRECISION * totals[row] or stick == most_sticks - 1
            weight = left if last else left * (1 - np.exp(-rng.standard_exponential() / mass))
            rows[n_entries], weights[n_entries] = row, weight
            columns[n_entries] = bisect(prior, mass * rng.random())
            n_entries, left = n_entries + 1, left - weight
            if last:
                break
    for entry in range(n_entries):
        weights[entry] /= totals[rows[entry]]
    return Sparse(rows[:n_entries], columns[:n_entries], weights[:n_entries])


@kernel
def _fill_pool(pool: Array, posterior: Posterior, discount: float, values: Array, stream: Box) -> None:
    """Draw a transition rule and a reward rule for each place in `pool`, and solve for their action values.

    values: [state + 1], the state values of the previous draw, which are a good start for the next.
    """
    (n_draws, n_states, n_actions), rng = pool.shape, stream.content
    n_pairs = n_states * n_actions
    n_sources = n_states if posterior.on_entry else n_pairs
    means, entered = np.empty(n_pairs), np.empty(n_pairs)
    rewards = means.reshape(n_states, n_actions)
    for draw in range(n_draws):
        transitions = draw_dirichlet(posterior.transitions, n_pairs, posterior.next_states, rng)
        levels = draw_dirichlet(posterior.rewards, n_sources, posterior.levels, rng)
        weigh_rewards(posterior, transitions, levels, means, entered)
        drawn = solve_bellman(transitions, rewards, discount, values, PRECISION)
        for state in range(n_states):
            for action in range(n_actions):
                pool[draw, state, action] = drawn[state, action]


# Passing a generator to a kernel takes as long as ten draws do, so the latest is kept in a box.
_stream_of = lru_cache(maxsize=1)(boxed)


@uninterrupted
def draw_pool(posterior: Posterior, discount: float, size: int, rng: Generator) -> Array:
    """Return the action values [draw, state, action] of `size` independent draws."""
    pool = np.empty((size, posterior.n_states, posterior.n_actions))
    _fill_pool(pool, posterior, discount, np.zeros(posterior.n_states + 1), _stream_of(rng))
    return pool


@lean
def thompson_action(
    belief: Array, action_values: Array, allowed: Array, chance: float, expected: Array
) -> int:
    """Return the best action under one drawn model: the argmax over a of Σ_s q(s) Q(s, a) (§3.4).

    belief: [state], q(s). action_values: [state, action], the drawn model's Q.
    allowed: [action], whether it may be taken. chance: a uniform number in [0, 1), which settles ties.
    expected: [action], where the sums are written.
    """
    for action in range(len(expected)):
        total = 0.0
        for state in range(len(belief)):
            total += belief[state] * action_values[state, action]
        expected[action] = total if allowed[action] else -np.inf
    return best_action(expected, chance)
