"""What `CoreLearner` does on every trial between refits: choose, weigh the rules, count and plan."""

from typing import Any, NamedTuple

import numpy as np

from goei._support.compiled import Array, Generator, inner
from goei.learner.acting.bellman import ESTIMATE, OUTLOOK, Plan, advantage
from goei.learner.acting.bonus import NO_BONUS, Bonus, fit_bonus
from goei.learner.acting.nodes import END_NODE, locate
from goei.learner.acting.planner import solve, touch_up
from goei.learner.acting.tracking import Tracker, count, let_time_pass, tracker_of, weigh_rules
from goei.learner.counts.table import room_in
from goei.learner.counts.trials import Trials
from goei.learner.rules.chain import NEGLIGIBLE, SHORTEST_BLOCK
from goei.learner.schedule import wait_for
from goei.learner.settings import Settings
from goei.learner.structure import Structure
from goei.planning.choosing import best_action

# A plan is solved again once its values may have moved by this share of their spread.
STALE = 0.2
# The entries that planning may read for each trial, which bounds the cost of a trial in any task.
EFFORT = 400.0
# Effort that goes unused is saved, for up to this many trials.
SAVINGS = 100
# The random numbers that settle ties are drawn at a refit, and are used again after this many trials.
N_CHANCES = 2_048
CLOCK = np.dtype(
    [
        ("now", np.int64),
        ("fitted", np.int64),
        ("refit", np.int64),
        ("unexplained", np.int64),
        ("credit", float),
        ("stale", bool),
    ]
)


class Online(NamedTuple):
    """All that changes between refits.

    learning: if false, it only follows the rules, as the greedy policy does.
    values, entering, estimates, outlooks: those of a `Plan`, for each [transition rule, reward rule].
    clock: [1], the trials so far, at the last refit and at the next, those since then that an empty
    rule has taken, the effort that is left to spend, and whether a plan needs solving.
    reward_beliefs, transition_beliefs: [trial since the last refit, rule], after each.
    lowest, highest: of the rewards at the last refit. chances: [trial], to settle ties.
    allowed: [action], on the trial at hand. worth: [action], room for their values.
    """

    tracker: Tracker
    discount: float
    bonus: Bonus
    learning: bool
    values: Array
    entering: Array
    estimates: Array
    outlooks: Any
    clock: Array
    growth: float
    reward_beliefs: Array
    transition_beliefs: Array
    lowest: float
    highest: float
    chances: Array
    allowed: Array
    worth: Array


@inner
def plan_of(online: Online, transition_rule: int, reward_rule: int) -> Plan:
    """Return the plan for a pair of rules. Its arrays are views, so what is written in them is kept."""
    nodes, _, _, moments, transitions, abstractions, views, _, allowed, highest = online.tracker
    rules, abstraction = (transition_rule, reward_rule), abstractions[reward_rule]
    return Plan(
        moves=transitions.table,
        rule=transition_rule,
        moments=moments[reward_rule],
        abstraction=abstraction,
        on_entry=views[abstraction]["on_entry"],
        facts=nodes.facts,
        allowed=allowed,
        first_cell=nodes.first_cell,
        n_nodes=nodes.first_cell + nodes.cells.size[0],
        highest=(highest[0], highest[1]),
        lowest=online.lowest,
        discount=online.discount,
        bonus=online.bonus,
        values=online.values[rules],
        entering=online.entering[rules],
        estimates=online.estimates[rules],
        outlook=online.outlooks[transition_rule][reward_rule : reward_rule + 1],
    )


@inner
def weight_of(beliefs: Array, rule: int) -> float:
    """Return the belief in a rule, or 0 if it is too small to plan for.

    The empty rule would make every action look untried, so it counts only once it is the likeliest account.
    """
    least = 0.5 if rule == len(beliefs) - 1 else min(NEGLIGIBLE, 0.25 / len(beliefs))
    return beliefs[rule] if beliefs[rule] > least else 0.0


@inner
def choose(online: Online, observation: Array) -> int:
    """Return the allowed action of highest value, averaged over the rules that may be in force."""
    outlooks, worth = online.outlooks, online.worth
    for action in range(len(worth)):
        worth[action] = 0.0 if online.allowed[action] else -np.inf
    for transition_rule, reward_rule in np.ndindex(outlooks.shape):
        weight = outlooks[transition_rule, reward_rule].weight
        if weight > 0:
            plan = plan_of(online, transition_rule, reward_rule)
            cell = locate(online.tracker.nodes, plan.abstraction, observation, False)
            for action in range(len(worth)):
                worth[action] += weight * advantage(plan, cell, action)[0]
    return best_action(worth, online.chances[online.clock[0].now % len(online.chances)])


@inner
def weigh_plans(outlooks: Any, of_transitions: Array, of_rewards: Array) -> None:
    """Note the weight of each plan, given the beliefs [rule] in the rules of each kind."""
    for transition_rule, reward_rule in np.ndindex(outlooks.shape):
        weight = weight_of(of_transitions, transition_rule) * weight_of(of_rewards, reward_rule)
        outlooks[transition_rule, reward_rule].weight = weight


@inner
def touch_up_plans(online: Online, of_transitions: Array, of_rewards: Array) -> None:
    """Age every plan by the latest trial, and back up what it changed in those that may be in force."""
    outlooks, views, now = online.outlooks, online.tracker.views, online.clock[0].now
    for transition_rule, reward_rule in np.ndindex(outlooks.shape):
        outlook = outlooks[transition_rule, reward_rule]
        of_transition, of_reward = of_transitions[transition_rule], of_rewards[reward_rule]
        outlook.age += of_transition * of_reward
        # The bonus grows with age, and a plan's counts grow whenever either of its rules holds.
        outlook.staleness += max(min(of_transition, of_reward) / (outlook.age + 1), 1 / now)
        if outlook.weight > 0 and outlook.n_pairs > 0:
            plan = plan_of(online, transition_rule, reward_rule)
            view = views[plan.abstraction]
            outlook.staleness += outlook.weight * touch_up(plan, view.source, view.target)


@inner
def needs_solving(outlook: np.record, clock: np.record) -> bool:
    """Return whether a plan may be in force and was never solved, or is stale with effort left to spend."""
    return outlook.weight > 0 and (outlook.n_pairs == 0 or (outlook.staleness >= STALE and clock.credit > 0))


@inner
def refit_is_due(online: Online, reward: float) -> bool:
    """Bring the next refit forward if the present fit is failing, and return whether it is due now."""
    tracker, clock, growth = online.tracker, online.clock[0], online.growth
    rewards, transitions = tracker.rewards, tracker.transitions
    clock.unexplained += max(rewards.belief[-1], transitions.belief[-1]) > 0.5
    if clock.unexplained > max(SHORTEST_BLOCK, clock.now * growth**2):
        # An empty rule has taken over, and has had enough trials of its own to be judged by.
        clock.refit = min(clock.refit, int(clock.fitted * (1 + growth)))
    room = min(
        room_in(tracker.nodes.cells), room_in(rewards.table.entries), room_in(transitions.table.entries)
    )
    lowest, highest = online.lowest, online.highest
    span = highest - lowest
    if room < 2 * len(tracker.views) or not lowest - span <= reward <= highest + span:
        clock.refit = 0
    return clock.now >= clock.refit


@inner
def absorb(
    online: Online,
    observation: Array,
    action: int,
    reward: float,
    following: Array,
    terminated: bool,
    truncated: bool,
) -> bool:
    """Learn from a trial, and return whether a plan or a refit is due."""
    tracker, outlooks, clock, learning = online.tracker, online.outlooks, online.clock[0], online.learning
    nodes, views, rewards, transitions = tracker.nodes, tracker.views, tracker.rewards, tracker.transitions
    for abstraction in range(len(views)):
        views[abstraction].source = locate(nodes, abstraction, observation, learning)
        views[abstraction].target = (
            END_NODE if terminated else locate(nodes, abstraction, following, learning)
        )
    weigh_rules(tracker, action, reward)
    if learning:
        count(tracker, action, reward, online.allowed, rewards.belief, transitions.belief)
        for rule in range(len(rewards.belief)):
            online.reward_beliefs[clock.now - clock.fitted, rule] = rewards.belief[rule]
        for rule in range(len(transitions.belief)):
            online.transition_beliefs[clock.now - clock.fitted, rule] = transitions.belief[rule]
    clock.now += 1
    let_time_pass(rewards)
    let_time_pass(transitions)
    weigh_plans(outlooks, transitions.belief, rewards.belief)
    if learning:
        clock.credit = min(clock.credit + EFFORT, SAVINGS * EFFORT)
        touch_up_plans(online, transitions.belief, rewards.belief)
    for outlook in outlooks.flat:
        clock.stale |= needs_solving(outlook, clock)
    return (learning and refit_is_due(online, reward)) or clock.stale


@inner
def replan(online: Online) -> None:
    """Solve the plans that need it."""
    outlooks, clock = online.outlooks, online.clock[0]
    weigh_plans(outlooks, online.tracker.transitions.belief, online.tracker.rewards.belief)
    for transition_rule, reward_rule in np.ndindex(outlooks.shape):
        outlook = outlooks[transition_rule, reward_rule]
        if needs_solving(outlook, clock):
            # A first solution may cost as much as the refit before it did, and is not charged.
            first = outlook.n_pairs == 0
            budget = EFFORT * (SAVINGS + first * clock.now)
            work = solve(plan_of(online, transition_rule, reward_rule), budget)
            clock.credit -= 0 if first else work
    clock.stale = False


def begin(
    structure: Structure,
    trials: Trials,
    masks: Array,
    discount: float,
    held: int | None,
    settings: Settings,
    rng: Generator,
) -> Online:
    """Return what the agent needs until the next refit.

    held: the trials for which the structure has not changed, or None for the greedy policy.
    """
    learning, n_trials, n_actions = held is not None, len(trials.actions), trials.n_actions
    tracker = tracker_of(structure, trials, masks, learning, settings.shortest_wait)
    bonus = fit_bonus(tracker, trials, discount, settings) if learning else NO_BONUS
    untold = bonus.alpha * len(structure.finest.keys) * n_actions
    wait = 0 if held is None else wait_for(n_trials, held, untold, settings)
    n_rules = len(tracker.transitions.belief), len(tracker.rewards.belief)
    outlooks = np.zeros(n_rules, OUTLOOK)
    outlooks["age"][:-1, :-1] = structure.moves.weights.T @ structure.pays.weights
    return Online(
        tracker=tracker,
        discount=discount,
        bonus=bonus,
        learning=learning,
        values=np.zeros((*n_rules, len(tracker.nodes.facts))),
        entering=np.zeros((*n_rules, tracker.nodes.first_cell)),
        estimates=np.zeros((*n_rules, tracker.nodes.first_cell, n_actions), ESTIMATE),
        outlooks=outlooks,
        clock=np.array([(n_trials, n_trials, n_trials + wait, 0, SAVINGS * EFFORT, True)], CLOCK),
        growth=float(settings.growth),
        reward_beliefs=np.zeros((wait, n_rules[1])),
        transition_beliefs=np.zeros((wait, n_rules[0])),
        lowest=float(trials.rewards.min()) if n_trials else 0.0,
        highest=float(trials.rewards.max()) if n_trials else 0.0,
        chances=rng.random(min(wait, N_CHANCES) or N_CHANCES),
        allowed=np.ones(n_actions, bool),
        worth=np.zeros(n_actions),
    )
