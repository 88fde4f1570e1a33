"""Which questions to take up: a list of proposals, and one test that each must pass.

A proposal passes if, within the present states, its log Bayes factor is above the margin plus the nats that
it takes to name it.
"""

import math
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from goei._support.compiled import Array, Generator
from goei._support.index import number
from goei.learner.features.candidates import Candidates, sets_of
from goei.learner.features.contingency import Contingency, dependence, dependence_on
from goei.learner.features.cuts import best_cut
from goei.learner.features.relevance import Relevance
from goei.learner.features.sums import SumFit, sum_cost, sum_of
from goei.model.questions import Pair, Questions, asking

# Features are tried in sets of up to this many, since some tell nothing alone.
LARGEST_SET = 3
# A size with more sets than this is left out, since a few refits could not cover them.
MOST_SETS = 24_576
# Sets are many, so they are screened on this many events.
SCREENING_EVENTS = 2_048
# This many sets go on from the screening to the test.
SHORTLIST = 12
# A sum is fitted to at most this many events: some sixty for each weight.
FITTING_EVENTS = 4_096


class Proposal(NamedTuple):
    """Some questions, to be asked beside the present ones or `instead_of` some of them.

    log_factor: their evidence, beyond the worth of any that they replace. cost: the nats that name them.
    """

    pairs: list[Pair]
    log_factor: float
    cost: float
    instead_of: tuple[Pair, ...] = ()

    def applied_to(self, pairs: list[Pair]) -> list[Pair]:
        """Return some questions as they would be with this proposal."""
        return [*(pair for pair in pairs if pair not in self.instead_of), *self.pairs]


class QuestionSearch:
    """One round of the search for questions, beyond those already `asked`.

    most_sets: how many sets of each size to try. summing: whether to try new sums.
    fresh: the candidates that are not yet asked about.
    """

    def __init__(
        self,
        relevance: Relevance,
        asked: Questions,
        candidates: Candidates,
        margin: float,
        most_sets: int,
        rng: Generator,
        summing: bool = True,
    ) -> None:
        self.relevance, self.asked, self.candidates = relevance, asked, candidates
        self.margin, self.most_sets, self.rng, self.summing = margin, most_sets, rng, summing
        self.rows = candidates.rows
        self.pairs = asked.pairs()
        self.cuts = [pair for pair in self.pairs if pair[1] is not None]
        # A number that has cuts may yet prove to be a label.
        has_cuts = np.isin(candidates.features, [cut[0] for cut in self.cuts if isinstance(cut[0], int)])
        has_label = np.isin(candidates.features, asked.labelled)
        self.fresh = np.flatnonzero(~has_label & ~(candidates.numeric & has_cuts))

    def adopted(self) -> Questions:
        """Return the questions as changed by the first kind of proposal of which any passes."""
        if not len(self.relevance.rows) or not len(self.candidates.features):
            return self.asked
        kinds = (
            self.sum_instead,
            self.single_features,
            self.sum_beside,
            self.further_cut,
            self.small_set,
            self.full_table,
        )
        for propose in kinds:
            pairs = self.pairs
            for proposal in sorted(propose(), key=lambda proposal: proposal.cost - proposal.log_factor):
                if self.passes(self.given(proposal, pairs[len(self.pairs) :])):
                    pairs = proposal.applied_to(pairs)
            if pairs is not self.pairs:
                return asking(*pairs)
        return self.asked

    def passes(self, proposal: Proposal) -> bool:
        """The one test."""
        return proposal.log_factor > self.margin + proposal.cost

    def given(self, proposal: Proposal, new: list[Pair]) -> Proposal:
        """Return a proposal with only the evidence that the `new` questions of this round have left it."""
        if not new or not self.passes(proposal):
            return proposal
        table = self.relevance.within(self.relevance.cells(new, self.relevance.states))
        return proposal._replace(log_factor=self.relevance.log_factor(proposal.pairs, table))

    def cost(self, pairs: list[Pair]) -> float:
        """Return the nats that name some questions: a candidate or a sum for each, and a margin for a cut."""
        cost = self.margin * sum(cut is not None for _, cut in pairs)
        for subject, _ in pairs:
            if isinstance(subject, tuple):
                cost += sum_cost(np.array([term.weight for term in subject]), self.rows.shape[1])
            else:
                cost += math.log(max(len(self.candidates.features), 1))
        return cost

    # The proposals, in their order.

    def sum_instead(self) -> Iterator[Proposal]:
        """Propose the best weighted sum, to replace the questions about its members alone."""
        if any(isinstance(subject, int) for subject, _ in self.pairs):
            yield from (proposal for proposal in self.sums if proposal.instead_of)

    def single_features(self) -> Iterator[Proposal]:
        """Propose each feature that shows promise: its label, or its best cut."""
        candidates = self.candidates
        promising = self.alone > self.margin + math.log(len(candidates.features))
        for candidate, log_factor in zip(self.fresh[promising], self.alone[promising], strict=True):
            feature, cut = int(candidates.features[candidate]), None
            if candidates.numeric[candidate]:
                log_factor, cut = best_cut(self.table, self.rows[:, feature])
                # While known numbers are cut too coarsely, neighbouring trials are alike, and any slow number
                # can name the stretches that went well. So a slow one must beat every further cut.
                rivals = self.further_cuts if feature in candidates.drifting else []
                if any(log_factor < further.log_factor for further in rivals):
                    continue
                if self.relevance.is_clock(self.rows[:, feature] > cut, self.relevance.states):
                    continue
            yield Proposal([(feature, cut)], log_factor, self.cost([(feature, cut)]))

    def sum_beside(self) -> Iterator[Proposal]:
        """Propose the best weighted sum, as one more question."""
        if self.has_room:
            yield from (proposal for proposal in self.sums if not proposal.instead_of)

    def further_cut(self) -> Iterator[Proposal]:
        """Propose one more cut, for the number that has fewest."""
        if self.has_room:
            yield from self.further_cuts[:1]

    def small_set(self) -> Iterator[Proposal]:
        """Propose the best pair of features or, if that fails, the best three."""
        relevance = self.relevance
        for size in range(2, min(LARGEST_SET, len(self.fresh)) + 1):
            if not self.most_sets or math.comb(len(self.fresh), size) > MOST_SETS or self.further_cuts:
                return
            sets = sets_of(self.fresh, size, self.most_sets, self.rng)
            if len(relevance.rows) > SCREENING_EVENTS and len(sets) > SHORTLIST:
                events = self.rng.integers(len(relevance.rows), size=SCREENING_EVENTS)
                screening = relevance.within(relevance.states, events)
                sets = sets[np.argsort(-self.factors(screening, sets))[:SHORTLIST]]
            factors = self.factors(self.table, sets)
            cost = math.log(math.comb(len(self.candidates.features), size))
            if self.passes(best := Proposal([], factors.max(initial=-np.inf), cost)):
                members = sets[factors.argmax()]
                yield best._replace(pairs=[self.member(candidate, members) for candidate in members])
                return

    def full_table(self) -> Iterator[Proposal]:
        """Propose every label at once, if observations recur. There is one such table, so it has no cost."""
        candidates = self.candidates
        n_unasked = np.count_nonzero(~candidates.numeric[self.fresh])
        if n_unasked > 1 and 2 * candidates.observations.max() < len(self.rows):
            log_factor = dependence_on(self.table, candidates.observations[None])[0]
            yield Proposal(candidates.table.pairs(), log_factor, 0.0)

    # What the proposals share.

    @cached_property
    def table(self) -> Contingency:
        """The events within the states."""
        return self.relevance.within(self.relevance.states)

    @cached_property
    def alone(self) -> Array:
        """The log Bayes factor [fresh candidate] of each by itself."""
        return self.factors(self.table, self.fresh[:, None])

    def factors(self, table: Contingency, sets: Array) -> Array:
        """Return the log Bayes factor [set] of some `sets` [set, member] of candidates."""
        return dependence(table, self.candidates.codes, self.candidates.sizes, np.ascontiguousarray(sets))

    def member(self, candidate: int, members: Array) -> Pair:
        """Return the question for one of a set's `members`: its label, or its best cut given the others."""
        candidates, classes = self.candidates, self.relevance.states
        feature = int(candidates.features[candidate])
        if not candidates.numeric[candidate]:
            return feature, None
        for other in members[members != candidate]:
            classes = number(classes * candidates.sizes[other] + candidates.codes[other])[0]
        return feature, best_cut(self.relevance.within(classes), self.rows[:, feature])[1]

    @cached_property
    def has_room(self) -> bool:
        """Whether there is room for another cut.

        Where there is no finite core, a finer cut always predicts better. But every cell must also be
        explored, so their number is held to the square root of the observations.
        """
        return not self.cuts or self.relevance.cells(self.cuts).max() ** 2 <= len(self.rows)

    @cached_property
    def further_cuts(self) -> list[Proposal]:
        """Each number's best cut beyond those it has, if that passes. Numbers with fewest cuts come first."""
        relevance, proposals = self.relevance, []
        for subject, _ in reversed(Counter(subject for subject, _ in self.cuts).most_common()):
            if isinstance(subject, int):
                bands = relevance.cells([pair for pair in self.cuts if pair[0] == subject], relevance.states)
                log_factor, cut = best_cut(relevance.within(bands), self.rows[:, subject])
                proposals.append(Proposal([(subject, cut)], log_factor, self.cost([(subject, cut)])))
        return [proposal for proposal in proposals if self.passes(proposal)]

    def suspects(self) -> Questions:
        """Return the best label that is not asked for, if the evidence leans its way."""
        if not len(self.relevance.rows) or not len(self.fresh):
            return asking()
        leaning = np.where(self.candidates.numeric[self.fresh], 0, self.alone)
        best = int(self.candidates.features[self.fresh[leaning.argmax()]])
        return asking((best, None)) if leaning.max() > 0 else asking()

    # Weighted sums.

    @cached_property
    def sample(self) -> Array:
        """The events to which a sum is fitted."""
        return np.sort(self.rng.permutation(len(self.relevance.rows))[:FITTING_EVENTS])

    def sum_fit(self, classes: Array) -> SumFit:
        """Return the search for a sum within some `classes` [row]."""
        return SumFit(self.relevance.within(classes, self.sample), self.candidates, self.asked.features)

    @cached_property
    def sums(self) -> list[Proposal]:
        """The best sum within the states: beside the other questions, and instead of any that it covers."""
        if not self.summing or len(self.candidates.summable) < 2:
            return []
        fit = self.sum_fit(self.relevance.states)
        direction = fit.direction()
        proposal = None if direction is None else self.weighted_sum(fit, direction, 0.5, self.pairs, [])
        if proposal is None or not proposal.instead_of:
            return [] if proposal is None else [proposal]
        log_factor = self.relevance.log_factor(proposal.pairs, self.table)
        return [proposal, Proposal(proposal.pairs, log_factor, proposal.cost)]

    def refitted(self) -> Questions:
        """Return the questions with each sum fitted again given the others, where that passes the test."""
        relevance, pairs = self.relevance, self.pairs
        for subject, cut in self.cuts:
            if isinstance(subject, tuple) and len(relevance.rows):
                fit = self.sum_fit(relevance.cells([pair for pair in pairs if pair != (subject, cut)]))
                above = np.mean(sum_of(subject, self.rows)[relevance.rows] > cut)
                proposal = self.weighted_sum(fit, fit.weights_of(subject), above, pairs, [(subject, cut)])
                if proposal is not None and self.passes(proposal):
                    pairs = proposal.applied_to(pairs)
        return asking(*pairs)

    def needs_no_sum(self, members: list[int]) -> bool:
        """Return whether the `members` are one number, a few labels, or the bits of a one-hot code."""
        if np.isin(members, self.candidates.features[self.candidates.numeric]).any():
            return len(members) == 1
        labels: list[Pair] = [(member, None) for member in members]
        return len(members) <= LARGEST_SET or bool(self.relevance.cells(labels).max() <= len(members))

    def weighted_sum(
        self, fit: SumFit, start: Array, above: float, pairs: list[Pair], old: list[Pair]
    ) -> Proposal | None:
        """Return the sum that a fit reaches from the weights `start` [member], unless a set could say it.

        above: the share of the events above its cut at first. Its rivals, whose worth it must exceed, are the
        `old` sum and those of the `pairs` that ask about its chief members alone.
        """
        relevance = self.relevance
        if len(fit.members) < 2:
            return None
        estimates, above = fit.estimates(start, above)
        chief = fit.chief_members(estimates[-1])
        rivals = [*old, *(pair for pair in pairs if pair[0] in chief)]
        classes = (
            relevance.cells([pair for pair in pairs if pair not in rivals]) if rivals else relevance.states
        )
        terms = fit.rounded(estimates, above, relevance.within(classes, self.sample))
        if self.needs_no_sum([term.feature for term in terms]):
            return None

        values, table = sum_of(terms, self.rows), relevance.within(classes)
        log_factor, cut = best_cut(table, values)
        at_zero = float(dependence_on(table, values[None] > 0)[0])
        if at_zero > log_factor - self.margin:  # A cut elsewhere costs a margin to name.
            log_factor, cut = at_zero, 0.0
        if rivals:
            log_factor -= max(relevance.log_factor(rivals, table) - self.cost(rivals), 0)
        return Proposal([(terms, cut)], log_factor, self.cost([(terms, cut)]), tuple(rivals))
