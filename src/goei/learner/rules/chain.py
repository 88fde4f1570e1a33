"""The rule in force as a sticky Markov chain: filtering, smoothing and learning."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from goei._support.compiled import Array, kernel, lean
from goei.learner.counts.evidence import Events, evidence, evidence_of, predictive
from goei.learner.counts.trials import PERSON, WITHIN

# A belief in a rule below this is taken as none, which saves counting and planning under it.
NEGLIGIBLE = 0.01
# A rule that lasts for fewer trials than this is no rule, but noise.
SHORTEST_BLOCK = 6
# A fit stops after this many rounds, or once one gains fewer nats than this. The next refit goes on.
ROUNDS, SETTLED = 12, 0.1


class Chain(NamedTuple):
    """Rules of one kind. Before each trial, with some hazard, the rule is drawn afresh.

    weights: [trial, rule], the probability that each held. hazards: [WITHIN, EPISODE or PERSON].
    shares: [rule], the chance that a fresh draw gives each, or [rule, kind of break] if it depends on that.
    score: the log evidence, with switches summed out.
    """

    weights: Array
    hazards: Array
    shares: Array
    score: float = 0.0

    def replacing(self, weights: Array) -> "Chain":
        """Return a first guess at a chain with other rules."""
        switches = np.count_nonzero(np.diff(weights.argmax(axis=1)))
        hazards = np.array([max(self.hazards[0], switches / (2 * len(weights))), *self.hazards[1:]])
        return Chain(weights, hazards, np.full(weights.shape[1], 1 / weights.shape[1]))

    def carried(self, beliefs: Array) -> "Chain":
        """Return the chain with more trials, given `beliefs` [trial, rule] whose last rule is a new one."""
        if has_lasted(beliefs):
            return self.replacing(np.vstack([np.pad(self.weights, ((0, 0), (0, 1))), beliefs]))
        if len(self.shares) == 1:
            return one_rule(len(self.weights) + len(beliefs))
        known = beliefs[:, :-1]
        return self._replace(weights=np.vstack([self.weights, known / known.sum(axis=1, keepdims=True)]))


def has_lasted(beliefs: Array) -> bool:
    """Return whether the last rule of some `beliefs` [trial, rule] has held for long enough to count."""
    return bool(np.count_nonzero(beliefs[:, -1] > 0.5) >= SHORTEST_BLOCK)


def one_rule(n_trials: int) -> Chain:
    """Return the chain in which nothing has changed."""
    return Chain(np.ones((n_trials, 1)), np.array([1 / (n_trials + 2), 0.5, 1.0]), np.ones(1))


@lean
def revise(belief: Array, likelihoods: Array) -> float:
    """Apply Bayes' rule to a `belief` [rule] in place, and return the probability of what was seen."""
    total = 0.0
    for rule in range(len(belief)):
        total += belief[rule] * likelihoods[rule]
    for rule in range(len(belief)):
        belief[rule] *= likelihoods[rule] / total
    return total


@lean
def advance(belief: Array, hazard: float, shares: Array) -> None:
    """Carry a `belief` [rule] on to the next trial, in place."""
    for rule in range(len(belief)):
        belief[rule] = (1 - hazard) * belief[rule] + hazard * shares[rule]


@kernel
def by_break(shares: Array, n_kinds: int) -> Array:
    """Return a chain's shares as [kind of break, rule]."""
    return np.broadcast_to(shares.T, (n_kinds, len(shares))).copy()


@kernel
def forward(
    entries: Array, tables: Array, breaks: Array, hazards: Array, shares: Array
) -> tuple[Array, float]:
    """Return the belief [trial, rule] before each trial, and the log probability of them all.

    entries: [rule, trial], what each trial is to each rule. tables: [rule, entry], the probability of that.
    """
    n_rules, n_trials = entries.shape
    fresh = by_break(shares, len(hazards))
    beliefs, belief, likelihoods = np.empty((n_trials, n_rules)), fresh[PERSON].copy(), np.empty(n_rules)
    log_total, product = 0.0, 1.0
    for trial in range(n_trials):
        advance(belief, hazards[breaks[trial]], fresh[breaks[trial]])
        for rule in range(n_rules):
            beliefs[trial, rule], likelihoods[rule] = belief[rule], tables[rule, entries[rule, trial]]
        product *= revise(belief, likelihoods)
        if product < 1e-100:
            log_total, product = log_total + math.log(product), 1.0
    return beliefs, log_total + math.log(product)


@kernel
def backward(
    beliefs: Array, entries: Array, tables: Array, breaks: Array, hazards: Array, shares: Array
) -> tuple[Array, Array]:
    """Turn the `beliefs` of `forward` into probabilities given all the trials, in place.

    Return the expected counts [rule, entry], and the expected fresh draws [kind of break, rule drawn].
    """
    n_rules, n_trials = entries.shape
    counts, draws, ahead = np.zeros(tables.shape), np.zeros((len(hazards), n_rules)), np.ones(n_rules)
    fresh = by_break(shares, len(hazards))
    for trial in range(n_trials - 1, -1, -1):
        total, drawn, kind, hazard = 0.0, 0.0, breaks[trial], hazards[breaks[trial]]
        for rule in range(n_rules):
            ahead[rule] *= tables[rule, entries[rule, trial]]
            total += beliefs[trial, rule] * ahead[rule]
            drawn += hazard * fresh[kind, rule] * ahead[rule]
        scale = 1 / total
        for rule in range(n_rules):
            beliefs[trial, rule] *= ahead[rule] * scale
            counts[rule, entries[rule, trial]] += beliefs[trial, rule]
            draws[kind, rule] += hazard * fresh[kind, rule] * ahead[rule] * scale
            ahead[rule] = ((1 - hazard) * ahead[rule] + drawn) * scale
    return counts, draws


def tables_of(events: Sequence[Events], counts: Sequence[Array]) -> Array:
    """Return each rule's predictions [rule, entry], given its `counts` [entry]."""
    tables = np.ones((len(events), max(len(rule.priors) for rule in events)))
    for table, rule, count in zip(tables, events, counts, strict=True):
        table[: len(rule.priors)] = predictive(rule, count[: len(rule.priors)])
    return tables


def learn(events: Sequence[Events], chain: Chain, breaks: Array, rounds: int = ROUNDS) -> Chain:
    """Fit the tables, the hazards and the shares by expectation and maximisation, from the chain's weights.

    events: the trials as each rule sees them. The score is a lower bound: the evidence of the expected
    counts, less the divergence of the posterior over paths from their prior.
    """
    if len(events) == 1:
        return one_rule(len(breaks))._replace(score=evidence_of(events[0]))
    weights, hazards, shares, _ = chain
    score, chances = -np.inf, np.bincount(breaks, minlength=len(hazards))
    entries = np.array([rule.entries for rule in events], np.int32)
    counts: Any = [np.bincount(rule.entries, column) for rule, column in zip(events, weights.T, strict=True)]
    for _ in range(rounds):
        tables, before = tables_of(events, counts), score
        weights, score = forward(entries, tables, breaks, hazards, shares)
        counts, draws = backward(weights, entries, tables, breaks, hazards, shares)
        score -= np.sum(counts * np.log(tables))
        for rule, count in zip(events, counts, strict=True):
            score += evidence(rule, count[: len(rule.priors)])
        hazards = (draws.sum(axis=1) + 1) / (chances + 2)
        hazards[WITHIN] = min(hazards[WITHIN], 1 / SHORTEST_BLOCK)
        hazards[PERSON] = 1.0
        drawn = 1 + (draws.sum(axis=0) if shares.ndim == 1 else draws.T.copy())
        shares = drawn / drawn.sum(axis=0)
        if score - before < SETTLED:
            break
    return Chain(weights, hazards, shares, score)


def fits_of(events: Sequence[Events], weights: Array) -> Iterator[Array]:
    """Yield each rule's probability [trial] of what happened, given the `weights` [trial, rule]."""
    for rule, column in zip(events, weights.T, strict=True):
        yield predictive(rule, np.bincount(rule.entries, column))[rule.entries]
