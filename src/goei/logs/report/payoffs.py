"""What each action pays under each rule, and which differences the trials can vouch for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import ndtri

from goei._support.compiled import Array
from goei.logs.reading.log import Log
from goei.logs.results.fitted import FittedModel
from goei.logs.results.summary import rule_name
from goei.model import Model

MOST_STATES = MOST_ACTIONS = 60
# The chance, for a whole rule, of calling one action better than another that is as good.
LEVEL = 0.05


@dataclass(frozen=True, eq=False)
class Rule:
    """A transition rule and a reward rule that held together.

    pair: their numbers. tag: the number or numbers that tell it from the others. share: of all trials.
    words: the description of each state to be shown, in the order of the labels.
    The arrays are [state, action]. trials: how many it had. offered: the share of the state's on which it was
    on offer. rewards, values: NaN unless it was tried. errors: the rewards' standard errors.
    pays, best: whether it was tried and not clearly beaten, in reward and in the long run.
    steers: whether the action makes a clear difference to later rewards, in any state.
    variants: if it stands for a reward rule under several transition rules, each of those pairs.
    """

    pair: tuple[int, int]
    name: str
    tag: str
    model: Model
    share: float
    words: dict[int, str]
    trials: Array
    offered: Array
    rewards: Array
    values: Array
    errors: Array
    pays: Array
    best: Array
    steers: bool
    variants: tuple["Rule", ...] = ()

    @property
    def tried(self) -> Array:
        return ~np.isnan(self.rewards)

    @property
    def visits(self) -> Array:
        """The number of trials in each state, [state]."""
        return self.trials.sum(axis=1)

    def winners(self, state: int, *, now: bool = False) -> Array:
        """Return the actions that stand out in a state, in the long run or in reward `now`. Several tie."""
        good = self.pays if now or not self.steers else self.best
        return np.flatnonzero(good[state] & (good[state] != self.tried[state]).any())


def unbeaten(means: Array, errors: Array) -> Array:
    """Return where no other action's mean is clearly higher. All are [state, action], and NaN is beaten."""
    n_tried = (~np.isnan(means)).sum(axis=1)
    z = -ndtri(LEVEL / max((n_tried * (n_tried - 1)).sum(), 2))
    # The rival is the action that is surest to be good, so that a lucky try or two beats nothing.
    rival = np.nan_to_num(means - z * errors, nan=-np.inf).argmax(axis=1)[:, None]
    its_mean, its_error = (np.take_along_axis(own, rival, axis=1) for own in (means, errors))
    return its_mean - means <= z * np.hypot(errors, its_error) + 1e-9 * np.abs(its_mean)


def _standard_errors(squares: Array, counts: Array, widest: float) -> Array:
    """Return the errors of means, given their sums of squares. A prior trial keeps a few from seeming sure.

    Its variance is that within all the cells, which start from the `widest`. So where the same try has
    always had the same result, a small difference is a real one.
    """
    usual = (squares.clip(0).sum() + widest) / ((counts - 1).clip(0).sum() + 1)
    return np.sqrt(squares.clip(0) + usual) / counts.clip(1)


def _later(model: Model, values: Array) -> Array:
    """Return the standard error [state, action] of the discounted value of where an action leads."""
    rows, columns, chances = model.moves
    worth = np.append(np.nan_to_num(np.fmax.reduce(values, axis=1)), 0)[columns.clip(max=model.n_states)]
    means = np.bincount(rows, chances * worth, values.size)
    variances = np.bincount(rows, chances * (worth - means[rows]) ** 2, values.size)
    counts = model.plain_counts.ravel()
    # Where a move was never seen, all that is known is that it leads to some state.
    errors = _standard_errors(counts * variances, counts, np.ptp(worth) ** 2)
    return model.discount * errors.reshape(values.shape)


def _natural(words: str) -> list[tuple[int, str]]:
    """Return a key that sorts `room 2` before `room 10`."""
    parts = re.split("([0-9]+)", words)
    return [(len(part) * (place % 2), part) for place, part in enumerate(parts)]


def _described(model: Model, visits: Array) -> dict[int, str]:
    """Return the words for the commonest states, in the order of their first labels."""
    kept = np.argsort(-visits, kind="stable")[: min(MOST_STATES, np.count_nonzero(visits))]
    in_order = model.cell_states[np.lexsort([model.cell_states, *model.cells.T[::-1]])]
    words = {
        state: model.describe(state, whole=True)
        for state in pd.unique(in_order[np.isin(in_order, kept)]).tolist()
    }
    if model.observations.ordered[model.questions.features].any():
        return words
    return dict(sorted(words.items(), key=lambda item: _natural(item[1])))


def _rule(fitted: FittedModel, pair: tuple[int, int], inside: Array, states: Array) -> Rule:
    """Measure one rule, given whether each trial is `inside` it and the trials' `states`."""
    model, log = fitted.regimes[pair], fitted.log
    shape, states, paid = model.tried.shape, states[inside], log.rewards[inside]
    cells = states * shape[1] + log.actions[inside]
    trials = np.bincount(cells, minlength=model.tried.size)
    residuals = paid - np.bincount(cells, paid)[cells] / trials[cells]
    squares = np.bincount(cells, residuals**2, len(trials))
    errors = _standard_errors(squares, trials, float(paid.var())).reshape(shape)
    trials, offered = trials.reshape(shape), np.ones(shape)
    if log.allowed is not None:
        offers = [np.bincount(states, column, shape[0]) for column in log.allowed[inside].T]
        offered = np.transpose(offers) / trials.sum(axis=1, keepdims=True).clip(1)

    known = model.tried & model.allowed & (trials > 0) & (offered > 0)
    rewards, values = (
        np.where(known, table, np.nan) for table in (model.plain_rewards, model.plain_action_values)
    )
    later = _later(model, values)
    # Rounding aside, the values of a single state with no ending differ only by their rewards.
    steers = (unbeaten(values - rewards, later + 1e-6 * np.abs(values)) != known).any()
    kinds = {"reward": pair[1]} if fitted.n_reward_rules > 1 else {}
    kinds |= {"transition": pair[0]} if fitted.n_transition_rules > 1 else {}
    return Rule(
        pair=pair,
        name=rule_name(fitted, *pair),
        tag="/".join(map(str, kinds.values())) or "0",
        model=model,
        share=float(inside.mean()),
        words=_described(model, trials.sum(axis=1)),
        trials=trials,
        offered=offered,
        rewards=rewards,
        values=values,
        errors=errors,
        pays=unbeaten(rewards, errors),
        best=unbeaten(values, np.hypot(errors, later)),
        steers=bool(steers),
    )


def rules_of(fitted: FittedModel) -> tuple[list[Rule], Array]:
    """Return the rules that held, by reward rule, and the place among them [trial] in the log's order."""
    base = fitted.rules[0].max() + 1
    keys, places = np.unique(fitted.rules[1] * base + fitted.rules[0], return_inverse=True)
    states = fitted.trials.state.to_numpy()[fitted.log.places.argsort().argsort()]
    pairs = [(int(key % base), int(key // base)) for key in keys]
    rules = [_rule(fitted, pair, places == place, states) for place, pair in enumerate(pairs)]
    numbers, by_reward = np.unique(fitted.rules[1], return_inverse=True)
    groups = [tuple(rule for rule in rules if rule.pair[1] == number) for number in numbers]
    alike = all(
        np.allclose(own.model.plain_rewards, group[0].model.plain_rewards)
        for group in groups
        for own in group
    )
    if not 1 < len(groups) < len(rules) or not alike or any(rule.steers for rule in rules):
        return rules, places
    # The transition rules have no bearing on what to do, so each reward rule is told once for all of them.
    rules = []
    for place, group in enumerate(groups):
        pair = max(group, key=lambda rule: rule.share).pair
        whole = _rule(fitted, pair, by_reward == place, states)
        rules.append(replace(whole, name=f"reward rule {pair[1]}", tag=str(pair[1]), variants=group))
    return rules, by_reward


def commonest_actions(log: Log, most: int = MOST_ACTIONS, rules: Sequence[Rule] = ()) -> list[int]:
    """Return, in order, the `most` actions that win most often under the `rules`, or are taken most."""
    counts = np.bincount(log.actions, minlength=log.choices.count)
    for rule in rules:
        for state in rule.words:
            counts[rule.winners(state)] += len(log.actions)
    return sorted(np.argsort(-counts, kind="stable")[:most].tolist())


def moves_among(model: Model, states: list[int]) -> Array:
    """Return the chances [state, action, next] among some `states`, with an ending as the last next state."""
    n_actions, places = model.actions.count, np.full(model.n_states + 1, -1)
    places[[*states, model.n_states]] = np.arange(len(states) + 1)
    rows, columns, counts = model.posterior.transitions
    start, end = places[rows // n_actions], places[columns.clip(max=model.n_states)]
    table, inside = np.zeros((len(states), n_actions, len(states) + 1)), (start >= 0) & (end >= 0)
    chances = counts / np.bincount(rows, counts)[rows]
    np.add.at(table, (start[inside], rows[inside] % n_actions, end[inside]), chances[inside])
    return table
