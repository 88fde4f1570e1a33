"""The changes of rules that a refit tries. Each function yields fitted structures for `Search.accept`.

A proposal reads the best structure anew after each yield, since that may have been accepted.
"""

import math
from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from goei._support.compiled import Array
from goei.learner.counts.evidence import evidence_of, tabulate
from goei.learner.rules.chain import ROUNDS, Chain, fits_of, learn, one_rule
from goei.learner.rules.stretches import (
    STRETCH,
    expectation,
    spells,
    surprising_stretch,
    two_kinds_of_stretch,
)
from goei.learner.search import MOVES, PAYS, Search, with_chain
from goei.learner.states.abstraction import Abstraction, unmerged
from goei.learner.structure import Structure
from goei.model.questions import asking

Proposal = Callable[[Search, str], Iterator[Structure]]
# How many of the likeliest deaths and halvings a thorough search fits. The agent's fits one.
THOROUGH_TRIES = 3
# The rounds for which the agent fits the survivors of a death, which start close to where they will end.
ROUNDS_AFTER_DEATH = 4
# The most features that are tried as the cue of a halving. The next refit tries others.
MOST_CUES = 24
# A thorough search fits a halving that seems to lose, unless by this share of the log evidence.
HOPELESS = 0.01
# Rules are weak if on most trials none is as likely as this.
SURE = 0.92
# With more switches than this, rules may be standing in for a state.
MANY_SWITCHES = 12


def switches_often(chain: Chain) -> bool:
    return len(chain.shares) > 1 and chain.hazards[0] * len(chain.weights) > MANY_SWITCHES


def death(search: Search, kind: str) -> Iterator[Structure]:
    """Drop the rule whose trials another would predict with the least loss, for as long as that succeeds."""
    best = None
    while search.best is not best and len(search.chain(kind).shares) > 1:
        best, chain = search.best, search.chain(kind)
        fits = fits_of(search.all_events(kind, best), chain.weights)
        predicted = np.array([np.log(fit) @ chain.weights for fit in fits])  # [by rule, trials of rule]
        losses = predicted.diagonal() - predicted
        np.fill_diagonal(losses, np.inf)
        for dying in losses.min(axis=0).argsort()[: THOROUGH_TRIES if search.thorough else 1]:
            kept = np.delete(np.arange(len(chain.shares)), dying)
            shares = chain.shares[kept] / chain.shares[kept].sum(axis=0)
            rest = Chain(chain.weights[:, kept], chain.hazards, shares)
            owners = tuple(best.abstractions[rule] for rule in kept) if kind == PAYS else best.abstractions
            fewer = with_chain(replace(best, abstractions=owners), kind, rest)
            yield search.fitted(kind, fewer, ROUNDS if search.thorough else ROUNDS_AFTER_DEATH)
            if search.best is not best:
                break


def single_rule(search: Search, kind: str) -> Iterator[Structure]:
    """Drop all rules but one. A reward rule starts its states afresh, since rules can hide a feature."""
    best, chain = search.best, search.chain(kind)
    if len(chain.shares) == 1:
        return
    single = with_chain(best, kind, one_rule(len(chain.weights)))
    if kind == PAYS:
        start = replace(best.finest, questions=best.asked, of_rows=0 * best.finest.of_rows)
        single = search.with_states(replace(single, abstractions=(start,)))
    yield search.fitted(kind, single)


def born(search: Search, kind: str, parent: int, seed: Array, states: Abstraction | None = None) -> Structure:
    """Return the best structure with a new rule, which starts with the weights `seed` [trial].

    A reward rule and its parent then search for their own states, from some `states` or else the parent's.
    """
    best, chain = search.best, search.chain(kind)
    chain = chain.replacing(np.column_stack([chain.weights * (1 - seed[:, None]), seed]))
    if kind == MOVES:
        return search.fitted(kind, replace(best, moves=chain))
    owners = list(best.abstractions)
    owners[parent] = states or owners[parent]
    family = search.fitted(kind, replace(best, abstractions=(*owners, owners[parent]), pays=chain))
    return search.fitted(kind, search.with_states(family, apart=[parent, len(owners)]))


def birth_from_surprise(search: Search, kind: str) -> Iterator[Structure]:
    """Give a new rule to the stretch of trials that the present rules predict worst."""
    weights = search.chain(kind).weights
    surprise, stretch = surprising_stretch(search.all_events(kind, search.best), weights)
    # Among so many stretches, luck alone often gives one that surprises by the logarithm of their number.
    if surprise > math.log(len(weights)) + search.rule_price:
        yield born(search, kind, int(weights[stretch].sum(axis=0).argmax()), stretch * 1.0)


def one_feature(search: Search, candidate: int) -> Abstraction:
    """Return the abstraction whose states are a candidate feature's labels, or its two halves."""
    candidates, rows = search.abstractor.candidates, search.trials.rows
    feature = int(candidates.features[candidate])
    cut = float(np.median(rows[:, feature])) if candidates.numeric[candidate] else None
    return unmerged(asking((feature, cut)), rows)


def cues(search: Search) -> Iterator[Abstraction]:
    """Yield the abstraction of each candidate feature alone, or of a sample if they are many."""
    for candidate in search.rng.permutation(len(search.abstractor.candidates.features))[:MOST_CUES]:
        yield one_feature(search, candidate)


class Halving(NamedTuple):
    """A rule's stretches in two kinds. promise: the likely gain. seed: [trial], the rarer kind's weights."""

    promise: float
    parent: int
    seed: Array
    states: Abstraction | None


def halvings(search: Search, kind: str, parent: int) -> list[Halving]:
    """Return the ways to halve a rule, best first: as it sees the trials, and as each cue alone does."""
    weights, present = search.chain(kind).weights[:, parent], search.all_events(kind, search.best)[parent]
    # Cues that trade meanings look alike on the whole, so the rule's own states may hide the halves.
    options: list[Abstraction | None] = [None]
    if kind == PAYS and not search.best.abstractions[parent].on_entry:
        options += cues(search)
    found, baseline = [], evidence_of(present, weights)
    for states in options:
        events = present if states is None else search.events(kind, states)
        factor, seed = two_kinds_of_stretch(events, weights)
        if 0 < seed.sum() < weights.sum():
            # A cue that fits worse must make up for it. One that fits better is no sign of a second rule.
            handicap = max(baseline - evidence_of(events, weights), 0.0)
            found.append(Halving(factor - handicap, parent, seed, states))
    return sorted(found, key=lambda halving: -halving.promise)


def worst_fitting(search: Search, kind: str) -> list[int]:
    """Return the rules to try halving: all if thorough, or else a few, mostly those that fit worst."""
    weights = search.chain(kind).weights
    n_rules = weights.shape[1]
    if search.thorough or n_rules == 1:
        return list(range(n_rules))
    fits = fits_of(search.all_events(kind, search.best), weights)
    losses = np.array([1 - np.log(fit) @ column for fit, column in zip(fits, weights.T, strict=True)])
    return search.rng.choice(n_rules, math.isqrt(n_rules), False, losses**2 / (losses @ losses)).tolist()


def birth_by_halving(search: Search, kind: str) -> Iterator[Structure]:
    """Split a rule whose short stretches are of two kinds."""
    if kind == MOVES and not search.thorough:
        return  # For transition rules the filter's own births serve as well, and are less often false.
    tries = THOROUGH_TRIES if search.thorough else 1
    ways = [way for parent in worst_fitting(search, kind) for way in halvings(search, kind, parent)[:tries]]
    # A weak rule shows little promise until it is fitted, so a thorough search gives a few the chance.
    long_shots, hopeless = tries * search.thorough, HOPELESS * search.chain(kind).score - search.margin
    halved = set()
    for way in sorted(ways, key=lambda way: -way.promise):
        if way.parent in halved or way.promise <= (hopeless if long_shots else search.rule_price):
            continue
        seed = way.seed * search.chain(kind).weights[:, way.parent]
        yield (proposal := born(search, kind, way.parent, seed, way.states))
        if search.best is proposal:
            halved.add(way.parent)
        elif way.promise <= search.rule_price:
            long_shots -= 1


def cue_for_rules(search: Search, kind: str) -> Iterator[Structure]:
    """Trade fast transition rules for two slow ones that also see a cue.

    A cue whose meaning reverses tells nothing on the whole, so fast rules stand in for it. The new rules are
    scored on predicting the present states, and the next search for states takes up the cue.
    """
    best, trials = search.best, search.trials
    if kind == PAYS or not switches_often(best.moves):
        return
    pairs, entered, single = (
        best.finest.pairs(trials),
        best.finest.entered(trials),
        one_rule(len(trials.actions)),
    )
    for cue in cues(search):
        events = tabulate(pairs * cue.n_states + cue.of_rows[trials.before], entered)
        factor, seed = two_kinds_of_stretch(events, single.weights[:, 0])
        if factor > 0:
            chain = learn([events] * 2, single.replacing(np.column_stack([1 - seed, seed])), trials.breaks)
            yield replace(best, moves=chain._replace(score=chain.score - cue.cost(len(trials.sizes))))


def survivors(search: Search, crowd: Structure) -> Structure:
    """Return a structure with many reward rules, fitted, once those that are not needed have died."""
    rival = copy(search)
    rival.best = search.fitted(PAYS, crowd)
    for fewer in death(rival, PAYS):
        rival.accept(PAYS, fewer)
    return search.fitted(PAYS, search.with_states(rival.best))


def birth_by_cue(search: Search) -> Iterator[Structure]:
    """Start again with a reward rule for each cue.

    Rules that each ask one question can pass for a single rule that asks them all. These need no seed: they
    start with equal weights, and part because they see the trials differently.
    """
    owners, chain = tuple(cues(search)), search.best.pays
    if len(owners) > 1:
        chain = chain.replacing(np.full((len(chain.weights), len(owners)), 1 / len(owners)))
        chain = chain._replace(hazards=np.append(1 / STRETCH, chain.hazards[1:]))
        yield survivors(search, replace(search.best, abstractions=owners, pays=chain))


def many_births(search: Search, kind: str) -> Iterator[Structure]:
    """Give a reward rule to every cue, and then to every cell that has good spells. Keep those needed.

    Weak rules help one another, since each explains trials that would blur the rest. So all come at once.
    """
    if kind != PAYS:
        return
    yield from birth_by_cue(search)
    starts, weights = [search.best], search.best.pays.weights
    if np.median(weights.max(axis=1)) < SURE:
        stateless = unmerged(asking(), search.trials.rows)
        starts.append(replace(search.best, abstractions=(stateless,), pays=one_rule(len(weights))))
    n_candidates = len(search.abstractor.candidates.features)
    for start in starts:
        errors = search.levels - expectation(
            search.all_events(kind, start), start.pays.weights, search.levels
        )
        owners, standings = list(start.abstractions), [np.ones(len(errors))]
        for states in [one_feature(search, each) for each in range(n_candidates)] or start.distinct:
            found = spells(states.pairs(search.trials), errors, search.margin + math.log(n_candidates + 1))
            owners += [states] * len(found)
            standings += found
        if len(standings) > 1:
            seeds = np.eye(len(standings))[np.argmax(standings, axis=0)]
            chain = start.pays.replacing(np.column_stack([start.pays.weights * seeds[:, :1], seeds[:, 1:]]))
            yield survivors(search, replace(start, abstractions=tuple(owners), pays=chain))


PROPOSALS: list[Proposal] = [death, birth_from_surprise, birth_by_halving]
# A thorough search also tries these, whenever the others have all failed.
LAST_RESORTS: list[Proposal] = [single_rule, cue_for_rules, many_births]
