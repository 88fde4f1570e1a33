"""A refit: from all the trials so far to states and rules. Each step is one function."""

from collections.abc import Sequence
from dataclasses import replace

from goei._support.compiled import Array
from goei.learner.features.control import controlled
from goei.learner.rules.chain import one_rule
from goei.learner.rules.proposals import LAST_RESORTS, PROPOSALS, Proposal, switches_often
from goei.learner.search import MOVES, PAYS, Search
from goei.learner.structure import Structure
from goei.model.questions import asking

# The most passes over the proposals in one refit. The next goes on from there.
MOST_PASSES = 12


def refit(search: Search, proposals: Sequence[Proposal] = PROPOSALS) -> Structure:
    """Return the best structure that a search finds."""
    smooth_rules(search)
    find_states(search)
    for kind in in_doubt(search):
        if find_rules(search, kind, proposals):
            search.best = search.with_states(search.best)
    if search.thorough and switches_often(search.best.pays):
        # These rules have outlasted any states that `find_states` kept to replace them.
        search.best = search.with_states(search.best)
    return search.best


def in_doubt(search: Search) -> list[str]:
    """Return the kinds of rule to reconsider.

    A rule that is still alone has not failed, or the empty rule would have joined it. So a brief search
    leaves it be. A full search doubts it all the same, since switches can be too quick for the filter to see.
    """
    return [kind for kind in (PAYS, MOVES) if len(search.chain(kind).shares) > 1 or not search.brief]


def smooth_rules(search: Search) -> None:
    """Say which rules held on each trial, now that the later trials are known."""
    for kind in in_doubt(search):
        search.best = search.fitted(kind, search.best, rounds=1)


def find_states(search: Search) -> None:
    """Search for the states under the present rules and, if those switch often, with the rules ignored too.

    A state that is not yet found, and is visited in bursts, looks like a rule that comes and goes. That rule
    then explains away the very evidence that would split the state.
    """
    best = search.best = search.with_states(search.best)
    if len(best.distinct) == 1 and (switches_often(best.pays) or switches_often(best.moves)):
        single = one_rule(len(search.trials.actions))
        plain = search.with_states(replace(best, abstractions=(best.finest,), pays=single, moves=single))
        if plain.finest.n_states > best.finest.n_states:
            search.best = replace(best, abstractions=plain.abstractions * len(best.abstractions))


def find_rules(search: Search, kind: str, proposals: Sequence[Proposal]) -> bool:
    """Try the proposals for rules of one kind in turn, until all have failed. Return whether any passed."""
    start = search.best = search.fitted(kind, search.best)
    if not search.admits(kind, start):  # The filter brings new rules without asking.
        search.best = search.fitted(kind, replace(start, moves=one_rule(len(search.trials.actions))))
    last_resorts, failures = LAST_RESORTS if search.thorough else [], 0
    for propose in MOST_PASSES * list(proposals):
        failures = 0 if try_out(search, kind, [propose]) else failures + 1
        if failures == len(proposals):
            if not try_out(search, kind, last_resorts):
                break
            failures = 0
    return search.best is not start


def try_out(search: Search, kind: str, proposals: Sequence[Proposal]) -> bool:
    """Put each structure of some proposals to the test. Return whether any passed."""
    before = search.best
    for propose in proposals:
        for structure in propose(search, kind):
            search.accept(kind, structure)
    return search.best is not before


def find_cells(search: Search, features: Array) -> Structure:
    """Return the best structure, with the questions to explore by among some `features`."""
    best = search.best
    moved = controlled(search.abstractor, features, best.exploring, best.asked, best.finest.n_states == 1)
    suspects = [pair for abstraction in best.distinct for pair in abstraction.suspects.pairs()]
    return replace(best, exploring=asking(*moved.pairs(), *suspects))
