"""The one Bellman backup, and the values of states and of cells that are made from it."""

import math
from typing import NamedTuple

import numpy as np

from goei._support.compiled import Array, inner
from goei.learner.acting.bonus import Bonus, cell_bonus, chance_of_prize, state_bonus
from goei.learner.acting.nodes import END_NODE
from goei.learner.acting.tracking import ENTERING, row_of
from goei.learner.counts.table import NO_ENTRY, Table, has_only

# Trials are shared among rules, so tries can be fractions. Less than this is no try at all.
TRIED = 0.5
# What a state's trials say of an action, and its value with the bonus.
ESTIMATE = np.dtype([(name, float) for name in ("tries", "mean", "variance", "value")])
# What holds for a whole plan. `planner.solve` fits it.
OUTLOOK = np.dtype(
    [
        ("weight", float),  # The belief in its rules, or 0 if that is too small to plan for.
        ("age", float),  # The trials under its rules.
        ("staleness", float),  # How far its values may have moved since it was solved, over `spread`.
        ("spread", float),  # The range of its values.
        ("best", float),  # The best outcome seen anywhere.
        ("untried", float),  # The value of an action that was never tried in a state.
        ("variance", float),  # Of an outcome, on average.
        ("kappa", float),  # κ, the tries at which a cell's own outweigh its state's.
        ("n_pairs", float),  # Of a state and an action, or 0 before it is first solved.
        ("states_per_cell", float),  # ε.
        ("quota", float),  # The tries of each cell and action that are made whatever α says.
    ]
)


class Plan(NamedTuple):
    """The values under one transition rule and one reward rule, with the counts that they are made from.

    moves: the table of transitions, of which it reads one `rule`. moments: [row], of the reward rule.
    abstraction, on_entry: the reward rule's. facts, allowed: [node], as the tracker has them.
    first_cell, n_nodes: where the cells begin and end.
    highest: [going on or ending], of the rewards. lowest: of the rewards at the last refit.
    values: [node]. For a state it is V, and for a cell D, how much more it is worth than its state.
    entering: [state], W, any reward for entering it plus γV. estimates: [state, action]. outlook: [1].
    """

    moves: Table
    rule: int
    moments: Array
    abstraction: int
    on_entry: bool
    facts: Array
    allowed: Array
    first_cell: int
    n_nodes: int
    highest: tuple[float, float]
    lowest: float
    discount: float
    bonus: Bonus
    values: Array
    entering: Array
    estimates: Array
    outlook: Array


class Backup(NamedTuple):
    """What followed the tries of an action in a node.

    mean, variance: of the reward plus W of the state entered. beyond: the mean D of the cell entered.
    work: the entries that were read.
    """

    tries: float
    mean: float
    variance: float
    beyond: float
    work: int


@inner
def mean_and_variance(number: float, total: float, squares: float) -> tuple[float, float]:
    """Return the mean and the variance of some amounts, or zeros if there are none."""
    if number == 0:
        return 0.0, 0.0
    mean = total / number
    return mean, max(squares / number - mean * mean, 0.0)


@inner
def backup(plan: Plan, node: int, action: int) -> Backup:
    """Return the right-hand side of the Bellman equation, with the node's counts for probabilities."""
    table, row = plan.moves, row_of(node, action, plan.allowed.shape[1])
    tries = table.totals[row, plan.rule]
    if tries == 0:
        return Backup(0.0, 0.0, 0.0, 0.0, 1)
    total = squares = beyond = 0.0
    entry, work = table.first[row], 1
    while entry != NO_ENTRY:
        count, entered = table.counts[entry, plan.rule], table.outcomes[entry]
        worth = plan.entering[plan.facts[entered].state]
        total += count * worth
        squares += count * worth * worth
        beyond += count * plan.values[entered]
        entry = table.following[entry]
        work += 1
    mean, variance = mean_and_variance(tries, total, squares)
    if plan.on_entry:
        return Backup(tries, mean, variance, beyond / tries, work)
    paid = plan.moments[row]
    reward, noise = mean_and_variance(paid.number, paid.total, paid.squares)
    return Backup(min(tries, paid.number), reward + mean, noise + variance, beyond / tries, work)


@inner
def even_share(outlook: np.record) -> float:
    """Return the tries that each state and action would have had, if all had been shared equally."""
    return outlook.age / outlook.n_pairs


@inner
def back_up_entry(plan: Plan, state: int) -> None:
    """Update W, what it is worth to enter a state."""
    reward = 0.0
    if plan.on_entry:
        paid = plan.moments[row_of(state, ENTERING, plan.allowed.shape[1])]
        highest = plan.highest[1] if state == END_NODE else plan.highest[0]
        reward, variance = mean_and_variance(paid.number, paid.total, paid.squares)
        if paid.number >= TRIED:
            share = even_share(plan.outlook[0])
            reward += state_bonus(plan.bonus, paid.number, share, variance, highest - reward)
        elif plan.bonus.prize > 0 and highest > -math.inf:
            reward = highest
    plan.entering[state] = reward + plan.discount * plan.values[state]


@inner
def back_up_state(plan: Plan, state: int) -> int:
    """Update a state's action values and V. Return the work that it took."""
    outlook, highest, work = plan.outlook[0], -math.inf, 0
    for action in range(plan.allowed.shape[1]):
        found, estimate = backup(plan, state, action), plan.estimates[state, action]
        estimate.tries = found.tries
        estimate.mean = found.mean
        estimate.variance = found.variance
        if found.tries >= TRIED:
            shortfall = outlook.best - found.mean
            luck = state_bonus(plan.bonus, found.tries, even_share(outlook), found.variance, shortfall)
            estimate.value = found.mean + luck
        else:
            estimate.value = outlook.untried
        if plan.allowed[state, action]:
            highest = max(highest, estimate.value)
        work += found.work
    plan.values[state] = highest
    back_up_entry(plan, state)
    return work


@inner
def curious(bonus: Bonus, outlook: np.record, table: Table, row: int, value: float) -> float:
    """Return the `value` of an action in a cell with its bonus. Tries under any rule count."""
    tries = 0.0
    for rule in range(table.totals.shape[1]):
        tries += table.totals[row, rule]
    states_per_cell = outlook.states_per_cell
    share = even_share(outlook) * states_per_cell
    value += cell_bonus(bonus, tries, share, outlook.variance, states_per_cell)
    if tries == 0 and share > 1 and bonus.alpha < 1:
        # Cells foretell what follows, and there has been time to try everything. So what an action lost in
        # the state's other cells is not held against its first try here.
        value = max(value, 0.0)
    # The quota is for finding a far prize, and none lies beyond an action that has only ended episodes.
    quota = 0.0 if has_only(table, row, END_NODE) else outlook.quota
    # The prize replaces any further on, or a loop could collect it for ever. A loss still counts.
    return value + chance_of_prize(bonus, tries, states_per_cell, quota) * (bonus.prize - max(value, 0.0))


@inner
def advantage(plan: Plan, cell: int, action: int) -> tuple[float, int]:
    """Return how much more an action is worth in a cell than the cell's state is, and the work it took."""
    state = plan.facts[cell].state
    estimate = plan.estimates[state, action]
    value = estimate.value - plan.values[state]
    if cell == state:  # A cell that was never seen is taken for its state.
        return value, 1
    found = backup(plan, cell, action)
    if found.tries > 0:
        trust = found.tries / (found.tries + plan.outlook[0].kappa)
        value += trust * (found.mean - estimate.value) + plan.discount * found.beyond
    if plan.bonus.prize > 0:
        row = row_of(cell, action, plan.allowed.shape[1])
        value = curious(plan.bonus, plan.outlook[0], plan.moves, row, value)
    return value, found.work


@inner
def back_up_cell(plan: Plan, cell: int) -> int:
    """Update a cell's D. Return the work that it took."""
    highest, total = -math.inf, 0
    for action in range(plan.allowed.shape[1]):
        if plan.allowed[cell, action]:
            value, work = advantage(plan, cell, action)
            highest = max(highest, value)
            total += work
    plan.values[cell] = highest
    return total
