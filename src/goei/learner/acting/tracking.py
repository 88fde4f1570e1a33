"""Taking in a trial: weigh the rules that may be in force, and count the trial under them."""

from typing import NamedTuple

import numpy as np

from goei._support.compiled import Array, inner, lean
from goei._support.index import number
from goei.learner.acting.nodes import END_NODE, Nodes, nodes_of
from goei.learner.counts.evidence import posterior_mean
from goei.learner.counts.table import Table, add, count_of, new_table
from goei.learner.counts.trials import END, Trials
from goei.learner.rules.chain import NEGLIGIBLE, Chain, advance, revise
from goei.learner.structure import Structure
from goei.planning.choosing import bisect

# The tables have room for this many times what they hold. Filling them costs only an early refit.
HEADROOM = 1.3
# Besides, they have room for this many cells and entries for each trial that must pass before a refit.
SPARE_CELLS, SPARE_ENTRIES = 4, 20

# The action that stands for entering a node.
ENTERING = -1
# Some rewards: how many there were, their sum, and the sum of their squares.
MOMENTS = np.dtype([("number", float), ("total", float), ("squares", float)])
# An abstraction: whether it pays on entry, and the cells that the latest trial left and entered.
VIEW = np.dtype([("source", np.int64), ("target", np.int64), ("on_entry", bool)], align=True)


class Rules(NamedTuple):
    """The filter over rules of one kind, with their counts. The last rule is an empty one, for a change to
    something new.

    belief, shares: [rule]. priors: [outcome], which add up to 1. likelihoods: [rule], of the latest trial.
    """

    table: Table
    belief: Array
    hazard: float
    shares: Array
    priors: Array
    likelihoods: Array


class Tracker(NamedTuple):
    """All that the agent has counted. A row of a table is a node with an action, or with being entered.

    rewards: the reward rules, whose outcomes are levels. edges: [level], where each level ends.
    moments: [reward rule, row], of the rewards themselves.
    transitions: the transition rules, whose outcomes are the next state of a state and next cell of a cell.
    abstractions: [reward rule]. views: [abstraction]. finest: the abstraction of the transition rules.
    allowed: [node, action], whether the action was ever allowed there, or else the node was never left.
    highest: [going on or ending], of the rewards.
    """

    nodes: Nodes
    rewards: Rules
    edges: Array
    moments: Array
    transitions: Rules
    abstractions: Array
    views: Array
    finest: int
    allowed: Array
    highest: Array


@inner
def row_of(node: int, action: int, n_actions: int) -> int:
    """Return the row of a node and an action."""
    return node * (n_actions + 1) + action + 1


@inner
def paying_row(facts: Array, view: np.record, action: int, n_actions: int) -> int:
    """Return the state's row that sets the latest trial's reward, under one abstraction."""
    cell, cause = (view.target, ENTERING) if view.on_entry else (view.source, action)
    return row_of(facts[cell].state, cause, n_actions)


@inner
def note_likelihood(rules: Rules, rule: int, row: int, outcome: int) -> None:
    """Note the probability that a rule gives an outcome in a row."""
    count, total = count_of(rules.table, row, outcome, rule), rules.table.totals[row, rule]
    rules.likelihoods[rule] = posterior_mean(count, total, rules.priors[outcome])


@inner
def weigh_rules(tracker: Tracker, action: int, reward: float) -> None:
    """Revise the beliefs about the rules by Bayes' rule, on the trial whose cells are noted."""
    nodes, rewards, edges, _, transitions, abstractions, views, finest, allowed, _ = tracker
    facts, n_actions, level = nodes.facts, allowed.shape[1], bisect(edges, reward)
    for view in views:
        if facts[view.source].guessed or facts[view.target].guessed:
            return  # A wrong guess at the state would pass for a change of rule.
    for rule in range(len(abstractions)):
        note_likelihood(rewards, rule, paying_row(facts, views[abstractions[rule]], action, n_actions), level)
    revise(rewards.belief, rewards.likelihoods)
    left, entered = facts[views[finest].source].state, facts[views[finest].target].state
    for rule in range(len(transitions.belief)):
        note_likelihood(transitions, rule, row_of(left, action, n_actions), entered)
    revise(transitions.belief, transitions.likelihoods)


@inner
def count(
    tracker: Tracker, action: int, reward: float, offered: Array, of_rewards: Array, of_transitions: Array
) -> None:
    """Count the trial whose cells are noted, for its cell and its state.

    offered: [action]. of_rewards, of_transitions: [rule], the probability that each rule held, which is its
    share of the trial.
    """
    nodes, rewards, edges, moments, transitions, abstractions, views, _, allowed, highest = tracker
    facts, n_actions, level = nodes.facts, len(offered), bisect(edges, reward)
    ended = int(views[0].target == END_NODE)
    highest[ended] = max(highest[ended], reward)
    for view in views:
        of_states = facts[view.source].state, facts[view.target].state
        for node, entered in (view.source, view.target), of_states:
            for other in range(n_actions):
                allowed[node, other] = offered[other] | (allowed[node, other] & facts[node].left)
            facts[node].left = True
            row = row_of(node, action, n_actions)
            for rule in range(len(of_transitions)):
                if of_transitions[rule] > NEGLIGIBLE:
                    add(transitions.table, row, entered, rule, of_transitions[rule])
    for rule in range(len(of_rewards)):
        weight, view = of_rewards[rule], views[abstractions[rule]]
        if weight > NEGLIGIBLE:
            for row in row_of(view.source, action, n_actions), paying_row(facts, view, action, n_actions):
                add(rewards.table, row, level, rule, weight)
                paid = moments[rule, row]
                paid.number += weight
                paid.total += weight * reward
                paid.squares += weight * reward * reward


@inner
def let_time_pass(rules: Rules) -> None:
    """Carry the beliefs about some rules on to the next trial."""
    advance(rules.belief, rules.hazard, rules.shares)


@lean
def count_all(
    tracker: Tracker,
    moves: tuple[Array, Array],
    taken: tuple[Array, Array, Array],
    masks: Array,
    weights: tuple[Array, Array],
) -> None:
    """Count many trials.

    moves: the cells [abstraction, trial] left and entered. taken: the actions, rewards and offers [trial].
    masks: [offer, action]. weights: [trial, rule], for the reward rules and for the transition rules.
    """
    views, (actions, rewards, offers) = tracker.views, taken
    for trial in range(len(actions)):
        for abstraction in range(len(views)):
            views[abstraction].source = moves[0][abstraction, trial]
            views[abstraction].target = moves[1][abstraction, trial]
        offered = masks[offers[trial]]
        count(tracker, actions[trial], rewards[trial], offered, weights[0][trial], weights[1][trial])


def new_rules(chain: Chain, outcomes: Array, n_outcomes: int, table: Table, open_to_change: bool) -> Rules:
    """Return the filter that carries on from a chain, whose trials had the `outcomes` [trial]."""
    # Laplace's rule of succession: after this many fresh draws, the chance that the next is of a new rule.
    novelty = open_to_change / (chain.hazards[0] * len(outcomes) + 2)
    priors = np.bincount(outcomes, minlength=n_outcomes) + 1 / n_outcomes
    rules = Rules(
        table=table,
        belief=np.append(chain.weights[-1] if len(outcomes) else 1.0, 0),
        hazard=chain.hazards[0],
        shares=np.append((1 - novelty) * chain.shares, novelty),
        priors=priors / (len(outcomes) + 1),
        likelihoods=np.zeros(len(chain.shares) + 1),
    )
    let_time_pass(rules)
    return rules


def tracker_of(
    structure: Structure, trials: Trials, masks: Array, open_to_change: bool, spare: int = 1
) -> Tracker:
    """Return the counts of all the trials, with room for at least `spare` more.

    masks: [offer, action], what each allowed. open_to_change: whether the empty rules can take over.
    """
    distinct, n_actions = structure.distinct, trials.n_actions
    nodes, cells = nodes_of(structure, trials.rows, HEADROOM, SPARE_CELLS * spare)
    sources, targets = cells.take(trials.before, axis=1), cells.take(trials.after, axis=1)
    targets[:, trials.after == END] = END_NODE
    n_nodes, n_levels = len(nodes.facts), len(structure.edges) + 1
    n_moves = len(number(((sources * n_actions + trials.actions) * n_nodes + targets).ravel())[1])
    n_payments, n_rows = min(n_nodes * n_actions * n_levels, sources.size), n_nodes * (n_actions + 1)

    def table(chain: Chain, n_entries: int) -> Table:
        room = int(HEADROOM * 2 * n_entries)  # The states have no more entries than their cells.
        return new_table(n_rows, room + SPARE_ENTRIES * spare * len(distinct), len(chain.shares) + 1)

    finest = distinct.index(structure.finest)
    entered, levels = nodes.facts["state"][targets[finest]], np.searchsorted(structure.edges, trials.rewards)
    rewards = new_rules(structure.pays, levels, n_levels, table(structure.pays, n_payments), open_to_change)
    abstractions = [distinct.index(abstraction) for abstraction in structure.abstractions]
    tracker = Tracker(
        nodes=nodes,
        rewards=rewards,
        edges=np.append(structure.edges, np.inf),
        moments=np.zeros((len(rewards.belief), n_rows), MOMENTS),
        transitions=new_rules(
            structure.moves, entered, nodes.first_cell, table(structure.moves, n_moves), open_to_change
        ),
        # The empty rule borrows the states of the rule in force.
        abstractions=np.array([*abstractions, abstractions[rewards.belief[:-1].argmax()]]),
        views=np.array([(END_NODE, END_NODE, abstraction.on_entry) for abstraction in distinct], VIEW),
        finest=finest,
        allowed=np.ones((n_nodes, n_actions), bool),
        highest=np.full(2, -np.inf),
    )
    taken = trials.actions, trials.rewards, trials.offers
    weights = np.ascontiguousarray(structure.pays.weights), np.ascontiguousarray(structure.moves.weights)
    count_all(tracker, (sources, targets), taken, masks, weights)
    return tracker
