"""What a refit works with: the trials, the best structure so far, and the score by which rules are judged."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from goei._support.compiled import Array, Generator
from goei._support.index import number
from goei._support.interrupts import uninterrupted
from goei.learner.counts.evidence import Events, evidence_of, tabulate
from goei.learner.counts.levels import reward_edges
from goei.learner.counts.trials import Trials, weighted
from goei.learner.rules.chain import NEGLIGIBLE, ROUNDS, Chain, learn
from goei.learner.settings import Settings
from goei.learner.states.abstraction import Abstraction, Abstractor
from goei.learner.structure import Structure
from goei.model.questions import asking, keys_of

# The two kinds of rule, by their fields in a `Structure`.
PAYS, MOVES = "pays", "moves"
# A proposal must win by this many nats, so that the search does not go round in circles over a tie.
TIE = 1.0
# The sets of features of one size that a search for states tries: if it is brief, as a rule, and if it is
# thorough or has found no states yet.
FEW_SETS, SOME_SETS, MANY_SETS = 256, 2_048, 24_576


def with_chain(structure: Structure, kind: str, chain: Chain) -> Structure:
    """Return a structure with other rules of one kind."""
    return replace(structure, pays=chain) if kind == PAYS else replace(structure, moves=chain)


class Search:
    """Judges structures for some `trials`, and holds the best, from `start` on.

    thorough: whether to try more of each proposal. brief: whether to leave alone what has not failed.
    labelled: whether the rewards are mere labels, numbered from 0, so that none is nearer another.
    abstractor: the search for states.
    """

    def __init__(
        self,
        trials: Trials,
        start: Structure,
        settings: Settings,
        rng: Generator,
        thorough: bool = False,
        labelled: bool = False,
        brief: bool = False,
        abstractor: type[Abstractor] = Abstractor,
    ) -> None:
        self.trials, self.rng, self.thorough, self.brief = trials, rng, thorough, brief
        self.margin = settings.margin * math.log(len(trials.actions) + 1)
        self.rule_price = settings.rule_price * math.log(len(trials.actions) + 1)
        if labelled:
            edges = np.arange(trials.rewards.max()) + 0.5
        else:
            edges = reward_edges(trials.rewards, self.cell_contexts(start, start.pays.weights.argmax(axis=1)))
        self.best = replace(start, edges=edges)
        self.levels = np.searchsorted(edges, trials.rewards)
        self.abstractor = abstractor(trials, self.levels, self.margin, rng)
        # Called often, where nothing is half done.
        self.watch: Callable[[], None] = uninterrupted.safe_point
        self._events: WeakKeyDictionary[Abstraction, dict[str, Events]] = WeakKeyDictionary()

    def chain(self, kind: str) -> Chain:
        """Return the best structure's rules of one kind."""
        return getattr(self.best, kind)

    def cell_contexts(self, structure: Structure, rules: Array | int = 0) -> Array:
        """Return a number [trial] for each trial's answers to every question, its action and its rule."""
        keys = keys_of(asking(*structure.asked.pairs(), *structure.exploring.pairs()), self.trials.rows)
        return number(keys[self.trials.before] + rules * self.trials.n_actions + self.trials.actions)[0]

    def events(self, kind: str, abstraction: Abstraction) -> Events:
        """Return the trials as a rule of some kind sees them through an abstraction."""
        self.watch()
        known = self._events.setdefault(abstraction, {})
        if kind not in known and kind == PAYS:
            known[kind] = abstraction.payments(self.trials, self.levels)
        elif kind not in known:
            known[kind] = abstraction.transitions(self.trials)
        return known[kind]

    def all_events(self, kind: str, structure: Structure) -> list[Events]:
        """Return the trials as each rule of a kind sees them."""
        if kind == PAYS:
            return [self.events(kind, abstraction) for abstraction in structure.abstractions]
        return [self.events(kind, structure.finest)] * len(structure.moves.shares)

    def fitted(self, kind: str, structure: Structure, rounds: int = ROUNDS) -> Structure:
        """Return the structure with its rules of one kind fitted to its states."""
        chain = learn(self.all_events(kind, structure), getattr(structure, kind), self.trials.breaks, rounds)
        return with_chain(structure, kind, chain)

    def cost(self, abstractions: Iterable[Abstraction]) -> float:
        """Return the nats that it takes to describe some abstractions.

        The states of the dearest come free. They have passed their own test, and rules are no substitute.
        """
        distinct, n_features = list(dict.fromkeys(abstractions)), len(self.trials.sizes)
        return sum(each.cost(n_features) for each in distinct) - max(each.naming for each in distinct)

    def score(self, kind: str, structure: Structure) -> float:
        """Return the log evidence of the fitted rules of one kind, less the cost of describing them."""
        chain = getattr(structure, kind)
        evidence = chain.score
        if len(chain.shares) == 1:
            # A state that is not yet found can pass for a rule. So one rule may tell every cell apart.
            outcomes = self.levels if kind == PAYS else structure.finest.entered(self.trials)
            evidence = max(evidence, evidence_of(tabulate(self.cell_contexts(structure), outcomes)))
        cost = self.cost(structure.abstractions) if kind == PAYS else 0.0
        return evidence - self.rule_price * len(chain.shares) - cost

    def accept(self, kind: str, proposal: Structure) -> bool:
        """Take up a proposal if it scores higher, and return whether it did."""
        if self.score(kind, proposal) > self.score(kind, self.best) + TIE and self.admits(kind, proposal):
            self.best = proposal
        return self.best is proposal

    def admits(self, kind: str, proposal: Structure) -> bool:
        """Return whether a proposal lies within the model, whose transition rules say what actions do.

        Where actions do not steer, a second such rule would be only another order of the stimuli.
        """
        if kind == PAYS or len(proposal.moves.shares) == 1:
            return True
        return self.abstractor.steer(
            proposal.finest, weighted(self.trials, proposal.moves.weights, NEGLIGIBLE)
        )

    def with_states(self, structure: Structure, apart: Sequence[int] | None = None) -> Structure:
        """Return the structure with its states searched again. Each rule then has its own, or shares some.

        apart: the rules to search for alone. By default every abstraction is searched with all the rules that
        share it, and then one of those rules alone, or each if the search is thorough.
        """
        weights, owners = structure.pays.weights, list(structure.abstractions)
        moves = weighted(self.trials, structure.moves.weights, NEGLIGIBLE)

        def searched(old: Abstraction, rules: Array | list[int], most_sets: int = 0) -> Abstraction:
            # What an action pays may follow from where it leads, and so from the transition rule too.
            both = (weights[:, rules, None] * structure.moves.weights[:, None]).reshape(len(weights), -1)
            return self.abstractor.search(old, weighted(self.trials, both, NEGLIGIBLE), moves, most_sets)

        def worth(abstraction: Abstraction, rule: int) -> float:
            evidence = evidence_of(self.events(PAYS, abstraction), weights[:, rule])
            if abstraction in owners[:rule] + owners[rule + 1 :]:
                return evidence
            return evidence - abstraction.cost(len(self.trials.sizes)) - self.margin

        if apart is None:
            most_sets = FEW_SETS if self.brief else SOME_SETS
            if self.thorough or structure.finest.n_states == 1:
                most_sets = MANY_SETS
            found = {
                old: searched(old, np.flatnonzero([owner is old for owner in owners]), most_sets)
                for old in structure.distinct
            }
            owners = [found[old] for old in owners]
            sharing = np.flatnonzero([owners.count(owner) > 1 for owner in owners])
            if not self.thorough:  # A rule mostly leaves the others so as to drop a question.
                sharing = sharing[np.array([len(owners[rule].questions.cuts) > 1 for rule in sharing], bool)]
            apart = self.rng.permutation(sharing)[: None if self.thorough else 1].tolist()
        if len(owners) > 1:
            for rule in range(len(owners)):
                options = list(dict.fromkeys(owners))
                if rule in apart:
                    options.append(searched(owners[rule], [rule]))
                owners[rule] = max(options, key=lambda option: worth(option, rule))
        return replace(structure, abstractions=tuple(owners))
