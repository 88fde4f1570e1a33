"""Value iteration: first for the states, and then for what each cell adds to its state."""

import math

from goei._support.compiled import inner
from goei.learner.acting.bellman import TRIED, Plan, back_up_cell, back_up_entry, back_up_state, backup
from goei.learner.acting.nodes import END_NODE

# Sweeps stop when all those to come could add this share of the spread of the states' values.
STATE_ERROR = 0.01
# The same for cells, as a share of the largest D. They are many, and each is backed up again when it is left.
CELL_ERROR = 0.125
# Cells whose means differ by less than this share of the spread differ only by rounding.
ROUNDING = 1e-5


@inner
def count_nodes(plan: Plan) -> None:
    """Note the numbers of states and cells, and share the quota of tries among the cells."""
    outlook, n_actions = plan.outlook[0], plan.allowed.shape[1]
    n_states = n_cells = 0
    for node in range(1, plan.n_nodes):
        if plan.facts[node].abstraction == plan.abstraction:
            n_states += node < plan.first_cell
            n_cells += node >= plan.first_cell
    n_cells = max(n_cells, n_states)
    outlook.n_pairs = n_states * n_actions
    outlook.states_per_cell = n_states / n_cells
    outlook.quota = plan.bonus.quota * math.log(outlook.age + 1) ** 2 / (n_cells * n_actions)


@inner
def survey_states(plan: Plan) -> None:
    """Note the best outcome, the spread and the mean variance that the states' present values imply."""
    outlook, discount, high, low = plan.outlook[0], plan.discount, -math.inf, math.inf
    squares = tries = 0.0
    for state in range(1, plan.first_cell):
        if plan.facts[state].abstraction == plan.abstraction:
            high = max(high, plan.values[state])
            low = min(low, plan.values[state])
            for estimate in plan.estimates[state]:
                squares += estimate.tries * estimate.variance
                tries += estimate.tries
    going_on, ending = plan.highest
    outlook.best = max(going_on + discount * high, ending, plan.lowest + discount * min(low, 0.0))
    outlook.spread = abs(outlook.best - low)
    outlook.variance = squares / (tries + 1)
    worst = plan.lowest + discount * (min(low, 0.0) if ending > -math.inf else low)
    outlook.untried = outlook.best if plan.bonus.prize > 0 else worst


@inner
def solve_states(plan: Plan, budget: float) -> int:
    """Sweep the states until their values settle or the work passes a `budget`. Return the work."""
    work = 0
    back_up_entry(plan, int(END_NODE))
    while True:
        survey_states(plan)
        change = 0.0
        for state in range(1, plan.first_cell):
            if plan.facts[state].abstraction == plan.abstraction:
                before = plan.values[state]
                work += back_up_state(plan, state)
                change = max(change, abs(plan.values[state] - before))
        if change <= STATE_ERROR * (1 - plan.discount) * plan.outlook[0].spread or work >= budget:
            return work


@inner
def fit_kappa(plan: Plan) -> int:
    """Fit κ, the variance of outcomes within a cell over that among a state's cells. Return the work.

    This is a one-way analysis of variance. Unless the cells differ by more than a standard error, κ is ∞.
    """
    outlook, work = plan.outlook[0], 0
    within = among = repeats = weight = freedom = 0.0
    for node in range(1, plan.n_nodes):
        facts = plan.facts[node]
        for action in range(plan.allowed.shape[1] if facts.abstraction == plan.abstraction else 0):
            found, state = backup(plan, node, action), plan.estimates[facts.state, action]
            work += found.work
            if node == facts.state:
                state.mean = found.mean  # Under the very values that its cells will be measured by.
                freedom -= found.tries >= TRIED
            elif found.tries >= TRIED:
                freedom += 1
                repeats += max(found.tries - 1, 0.0)
                within += found.tries * found.variance
                among += found.tries * (found.mean - state.mean) ** 2
                weight += found.tries * (1 - found.tries / state.tries)
    freedom = max(freedom, 1.0)
    variance = (within + among / freedom) / (repeats + 1)  # One more repeat, for when there are none.
    excess = among - (freedom + math.sqrt(2 * freedom)) * variance
    outlook.kappa = variance * weight / excess if excess > (ROUNDING * outlook.spread) ** 2 else math.inf
    return work


@inner
def solve_cells(plan: Plan, budget: float) -> int:
    """Sweep the cells, back and forth, until they settle or the work passes a `budget`. Return the work."""
    outlook, work, backwards = plan.outlook[0], 0, True
    while True:
        change = largest = 0.0
        for step in range(plan.n_nodes - plan.first_cell):
            cell = plan.n_nodes - 1 - step if backwards else plan.first_cell + step
            if plan.facts[cell].abstraction == plan.abstraction:
                before = plan.values[cell]
                work += back_up_cell(plan, cell)
                change = max(change, abs(plan.values[cell] - before))
                largest = max(largest, abs(before))
        backwards = not backwards
        if change <= CELL_ERROR * (1 - plan.discount) * max(largest, STATE_ERROR * outlook.spread):
            break
        if work >= budget:
            break
    outlook.spread += largest
    return work


@inner
def solve(plan: Plan, budget: float) -> int:
    """Bring a whole plan up to date, from its present values. Return the work, in entries read."""
    count_nodes(plan)
    work = solve_states(plan, budget)
    work += fit_kappa(plan)
    work += solve_cells(plan, budget)
    plan.outlook[0].staleness = 0.0
    return work


@inner
def touch_up(plan: Plan, cell: int, entered: int) -> float:
    """Back up just what a trial has changed. Return how far the values moved, as a share of their spread."""
    state = plan.facts[cell].state
    of_state, of_cell = plan.values[state], plan.values[cell]
    back_up_entry(plan, plan.facts[entered].state)
    back_up_state(plan, state)
    if entered != END_NODE and not plan.facts[entered].left:  # It is new, and has no value yet.
        back_up_cell(plan, entered)
    back_up_cell(plan, cell)
    change = abs(plan.values[state] - of_state) + abs(plan.values[cell] - of_cell)
    return change / plan.outlook[0].spread if change > 0 else 0.0
