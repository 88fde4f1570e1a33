"""An abstraction: questions that make cells, and a partition of the cells into states."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.special import gammaln

from goei._support.compiled import Array, Generator
from goei._support.index import find_all, index_of, number
from goei.learner.counts.evidence import Events, evidence_of, tabulate
from goei.learner.counts.levels import halved
from goei.learner.counts.trials import Trials, Weighted
from goei.learner.features.candidates import Candidates
from goei.learner.features.proposals import QuestionSearch
from goei.learner.features.pruning import pruned
from goei.learner.features.relevance import Relevance
from goei.learner.features.sums import sum_cost
from goei.learner.states.partition import find_states
from goei.learner.states.signatures import count_links
from goei.learner.states.steering import actions_steer
from goei.model.questions import Questions, asking, keys_of

# The most turns of new questions and new states in one search. The next refit goes on from there.
MOST_ROUNDS = 12
# The latest sets of questions whose cells are kept: one or two for each of a few rules.
KEPT_CELLS = 8


@dataclass(frozen=True, eq=False)
class Abstraction:
    """The states of one or more rules.

    keys, states, confidence: [cell]. of_rows: [row], the state of each observation so far.
    on_entry: whether the state entered sets the reward, rather than the state left and the action.
    commonest: the state that a cell never seen is taken to be in.
    suspects: a question that the evidence leans towards, but not by enough to take it up.
    """

    questions: Questions
    keys: Array
    states: Array
    confidence: Array
    of_rows: Array
    on_entry: bool = False
    commonest: int = 0
    suspects: Questions = field(default_factory=asking)

    @property
    def n_states(self) -> int:
        return int(self.states.max(initial=0)) + 1

    def states_of(self, rows: Array) -> Array:
        """Return the state [row] of any observations [row, feature]."""
        return np.append(self.states, self.commonest)[
            find_all(index_of(self.keys), keys_of(self.questions, rows))
        ]

    def over(self, rows: Array) -> "Abstraction":
        """Return the same abstraction for more observations, or others."""
        return replace(self, of_rows=self.states_of(rows))

    def pairs(self, trials: Trials) -> Array:
        """Return a number [trial] for each trial's state and action."""
        return self.of_rows[trials.before] * trials.n_actions + trials.actions

    def entered(self, trials: Trials) -> Array:
        """Return the state [trial] that each trial entered: `n_states` at an end, and −1 if unseen."""
        return trials.entered(self.of_rows, self.n_states)

    def allowed(self, trials: Trials, masks: Array) -> Array:
        """Return whether each action was ever allowed, [state, action]. masks: [offer, action]."""
        seen = np.unique(self.of_rows[trials.before] * len(masks) + trials.offers)
        allowed = np.zeros((self.n_states, trials.n_actions), bool)
        np.logical_or.at(allowed, seen // len(masks), masks[seen % len(masks)])
        return allowed | ~allowed.any(axis=1, keepdims=True)

    def payments(self, trials: Trials, levels: Array) -> Events:
        """Return the trials as a reward rule sees them."""
        return tabulate(self.entered(trials) + 1 if self.on_entry else self.pairs(trials), levels)

    def transitions(self, trials: Trials) -> Events:
        """Return the trials as a transition rule sees them."""
        return tabulate(self.pairs(trials), self.entered(trials))

    @property
    def naming(self) -> float:
        """The nats that it takes to name each cell's state."""
        sizes = np.bincount(self.states)
        ways = gammaln(len(self.states) + len(sizes)) - gammaln(sizes + 1).sum() - gammaln(len(sizes))
        return float(ways - gammaln(len(sizes) + 1))

    def cost(self, n_features: int) -> float:
        """Return the nats that it takes to name the questions, and then each cell's state."""
        asked = np.isfinite(self.questions.cuts).sum() * math.log(len(self.of_rows)) / 2
        for weights in np.split(self.questions.weights, self.questions.starts[1:])[:-1]:
            asked += sum_cost(weights, n_features) if len(weights) > 1 else math.log(n_features)
        return float(asked + self.naming)


def unmerged(questions: Questions, rows: Array) -> Abstraction:
    """Return the abstraction in which each cell is a state."""
    cells, keys = number(keys_of(questions, rows))
    return Abstraction(questions, keys, np.arange(len(keys)), np.ones(len(keys)), cells)


def merged(cells: Abstraction, groups: Array) -> Abstraction:
    """Return `unmerged` cells with `groups` [cell] for states, numbered from the most visited."""
    visits = np.bincount(groups, np.bincount(cells.of_rows))
    states = np.argsort(-visits, kind="stable").argsort()[groups]
    return replace(cells, states=states, of_rows=states[cells.of_rows])


@dataclass(frozen=True)
class Abstractor:
    """The search for an abstraction, among `trials` whose rewards have the `levels` [trial]."""

    trials: Trials
    levels: Array
    margin: float
    rng: Generator
    _cells: dict[tuple, Abstraction] = field(default_factory=dict, init=False)

    @cached_property
    def candidates(self) -> Candidates:
        return Candidates(self.trials)

    @cached_property
    def half_levels(self) -> Array:
        """Finer levels [trial], by which a question can show what the present levels hide."""
        return halved(self.trials.rewards, self.levels)

    def search(self, start: Abstraction, pays: Weighted, moves: Weighted, most_sets: int) -> Abstraction:
        """Return the coarsest bisimulation or, where actions do not steer, the states that reward needs.

        most_sets: how many sets of features of each size to try. With none the search is quick, as it must be
        for each proposal of a rule, and fits no sums either.
        """
        questions, summing = start.questions, most_sets > 0
        if summing and len(questions.features) > len(questions.cuts):  # Some are sums.
            questions = self.beyond(questions, start, pays, moves, 0, summing).refitted()
        found, search = self.grown(questions, start, pays, moves, most_sets, summing)
        if len(found.keys) > 1 and not self.looks_ahead(found, moves):
            moves = Weighted(moves.trials[:0], moves.situations[:0], moves.weights[:0], moves.n_situations)
            sets_tried = found.questions.pairs() == questions.pairs()
            found, search = self.grown(questions, start, pays, moves, 0 if sets_tried else most_sets, summing)
        if search is not None:
            if (fewer := pruned(search, found.questions)).pairs() != found.questions.pairs():
                found = self.partition(fewer, found, pays, moves)
            found = replace(found, suspects=search.suspects())
        return self.paid(found, pays)

    def looks_ahead(self, found: Abstraction, moves: Weighted) -> bool:
        """Return whether next states count.

        With no choice of action, the forecast is the whole point. With one level of reward, all that there is
        to act for is when the episode ends.
        """
        trials = self.trials
        nothing_else = trials.n_actions == 1 or np.ptp(self.levels) == 0 or (trials.after < 0).all()
        return bool(nothing_else) or self.steer(found, moves)

    def steer(self, found: Abstraction, moves: Weighted) -> bool:
        """Return whether actions bear on the next state, among states that were `found` in these trials."""
        return actions_steer(
            self.trials, self.cells(found.questions).of_rows, found.states, moves, self.margin
        )

    def cells(self, questions: Questions) -> Abstraction:
        """Return the `unmerged` cells of some questions, which a refit asks for again and again."""
        key = tuple(questions.pairs())
        if key not in self._cells:
            if len(self._cells) == KEPT_CELLS:
                del self._cells[next(iter(self._cells))]
            self._cells[key] = unmerged(questions, self.trials.rows)
        return self._cells[key]

    def beyond(
        self,
        questions: Questions,
        known: Abstraction,
        pays: Weighted,
        moves: Weighted,
        most_sets: int,
        summing: bool,
    ) -> QuestionSearch:
        """Return the search for more `questions`, within the states that are `known`."""
        relevance = Relevance(self.trials, self.half_levels, known.of_rows, pays, moves)
        return QuestionSearch(
            relevance, questions, self.candidates, self.margin, most_sets, self.rng, summing
        )

    def grown(
        self,
        questions: Questions,
        start: Abstraction,
        pays: Weighted,
        moves: Weighted,
        most_sets: int,
        summing: bool,
    ) -> tuple[Abstraction, QuestionSearch | None]:
        """Add to the `questions` for as long as that makes new states. Return those, and the last search."""
        candidates = self.candidates
        if len(candidates.features) <= 1 and not candidates.numeric.any():
            # A lone feature costs nothing to name, so the test for states is test enough.
            return self.partition(candidates.table, start, pays, moves), None
        found = self.partition(questions, start, pays, moves)
        for _ in range(MOST_ROUNDS):
            search = self.beyond(found.questions, found, pays, moves, most_sets, summing)
            if (more := search.adopted()).pairs() == found.questions.pairs():
                break
            found, before = self.partition(more, found, pays, moves), found
            if found.n_states <= before.n_states and len(more.cuts) >= len(before.questions.cuts):
                break
        return found, search

    def partition(
        self, questions: Questions, start: Abstraction, pays: Weighted, moves: Weighted
    ) -> Abstraction:
        """Return the states among the cells that some questions make, starting from those of `start`."""
        cells = self.cells(questions)
        if len(cells.keys) == 1:
            return replace(cells)  # A copy, since rules that hold the same object share their states.
        links = count_links(self.trials, cells.of_rows, self.levels, pays, moves)
        guess = np.zeros(len(cells.keys), np.int64)
        guess[cells.of_rows] = start.of_rows
        # Questions that were picked from many have had more chances of a fluke.
        margin = self.margin + math.log(max(len(self.candidates.features), 1)) / 2
        states, confidence = find_states(links, number(guess)[0], margin)
        return replace(merged(cells, states), confidence=confidence)

    def paid(self, found: Abstraction, pays: Weighted) -> Abstraction:
        """Take reward as paid on entry if the state entered adds to the rest, and needs none of it."""
        if found.n_states == 1:
            return found
        trials, n_rules = self.trials, pays.n_situations // self.trials.n_actions
        pairs, entered = found.pairs(trials)[pays.trials], found.entered(trials)[pays.trials] + 1
        rules, levels = pays.situations // trials.n_actions, self.levels[pays.trials]
        leaving, entering, both = (
            evidence_of(tabulate(contexts * n_rules + rules, levels), pays.weights)
            for contexts in (pairs, entered, pairs * (found.n_states + 2) + entered)
        )
        return replace(found, on_entry=entering > both > leaving + self.margin)


class WholeObservations(Abstractor):
    """A baseline's search, which gives every combination of labels a state of its own."""

    def search(self, start: Abstraction, pays: Weighted, moves: Weighted, most_sets: int) -> Abstraction:
        return self.paid(unmerged(self.candidates.table, self.trials.rows), pays)
