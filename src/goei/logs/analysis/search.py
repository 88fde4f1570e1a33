"""A log's states and rules, weighed against people's baselines and drift, and checked on held-out trials."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from goei._support.compiled import Array, Generator
from goei._support.index import number
from goei.learner.counts.evidence import evidence_of, tabulate
from goei.learner.counts.trials import Trials, weighted
from goei.learner.features.candidates import Candidates
from goei.learner.features.proposals import QuestionSearch
from goei.learner.features.relevance import Relevance
from goei.learner.refit import refit, smooth_rules
from goei.learner.rules.chain import Chain, one_rule
from goei.learner.rules.proposals import PROPOSALS, birth_from_surprise, single_rule, switches_often
from goei.learner.rules.stretches import STRETCH
from goei.learner.search import PAYS, SOME_SETS, Search
from goei.learner.states.abstraction import Abstraction, unmerged
from goei.learner.structure import Structure
from goei.logs.analysis.coding import episodes_of, some_of
from goei.logs.analysis.drift import Drift, best_drift, shared_walks
from goei.logs.analysis.findings import SEARCH, Findings, contexts_of
from goei.logs.analysis.forecast import forecast
from goei.logs.analysis.insight import despite_choices
from goei.logs.analysis.people import baseline_strength, levelled, phases, residuals
from goei.logs.settings import HELD_OUT, RUN, SEARCHES, THOROUGH
from goei.metrics import interval
from goei.model.questions import Questions, asking

# A log too long to search thoroughly is skimmed, with only the proposals that take one pass.
SKIM = single_rule, birth_from_surprise
CORE, ONE, RAW = MODELS = "core states", "one state", "raw observations"
# A mean, and the ends of its 95% interval.
Estimate = tuple[float, float, float]


def estimate(values: Array) -> Estimate:
    """Return the mean of some `values` [trial], with Student's interval."""
    mean, low, high = interval(values) if len(values) else (math.nan,) * 3
    return mean, low, high


def early(people: Array) -> Array:
    """Return whether each trial comes before the held-out end of its person's, given the `people` [trial]."""
    return (
        pd.Series(people).groupby(people).cumcount().to_numpy() < (1 - HELD_OUT) * np.bincount(people)[people]
    )


def sample(n_trials: int) -> Array:
    """Return which trials [trial] are searched thoroughly: all, or runs spread evenly through the log."""
    runs, n_runs = np.arange(n_trials) // RUN, -(-n_trials // RUN)
    return np.isin(runs, np.linspace(0, n_runs - 1, THOROUGH // RUN).round())


def unchanging(trials: Trials, questions: Questions) -> Structure:
    """Return the structure with one rule, whose states are the cells of some questions."""
    chain = one_rule(len(trials.actions))
    return Structure((unmerged(questions, trials.rows),), chain, chain, np.zeros(0), asking())


def widened(structure: Structure, trials: Trials, known: Array) -> Structure:
    """Return a structure for all the `trials`, which was fitted to those marked `known` [trial]."""

    def padded(chain: Chain) -> Chain:
        weights = np.zeros((len(known), len(chain.shares)))
        weights[known] = chain.weights
        return chain._replace(weights=weights)

    wide = replace(structure.over(trials.rows), pays=padded(structure.pays), moves=padded(structure.moves))
    search = Search(trials, wide, SEARCH, np.random.default_rng(0))
    smooth_rules(search)
    return search.best


class Analysis:
    """The search of some `trials` by the `people` [trial]. `show` is told what each step does."""

    def __init__(self, trials: Trials, people: Array, rng: Generator, show: Callable[[str], None]) -> None:
        self.trials, self.people, self.rng, self.show = trials, number(people)[0], rng, show
        self.margin = SEARCH.margin * math.log(len(people) + 1)

    def of(self, kept: Array) -> "Analysis":
        """Return the analysis of the trials marked `kept` [trial]."""
        return Analysis(some_of(self.trials, kept), self.people[kept], self.rng, self.show)

    def evened(self, structure: Structure) -> Trials:
        """Return the trials without any baselines that a structure leaves unexplained."""
        trials, contexts = self.trials, contexts_of(structure, self.trials)
        if baseline_strength(residuals(trials.rewards, contexts), self.people, self.margin) == np.inf:
            return trials
        return trials._replace(rewards=levelled(trials.rewards, contexts, self.people, self.rng))

    def searched(self, structure: Structure) -> Findings:
        """Return what searches from a structure settle on."""
        n_trials = len(self.people)
        thorough = n_trials <= THOROUGH
        for attempt in range(most := SEARCHES if thorough else 1):
            trials = self.evened(structure)
            search = Search(trials, structure, SEARCH, self.rng, thorough)
            search.watch = partial(self.show, f"{n_trials:,} trials, search {attempt + 1} of at most {most}")
            structure, before, drift = refit(search, PROPOSALS if thorough else SKIM), structure, Drift()
            if thorough and switches_often(structure.pays):
                structure = search.best = despite_choices(search)
            if thorough:
                score, wandering, steady = self.rival(search)
                if wandering != drift and score > search.score(PAYS, search.fitted(PAYS, structure)):
                    structure, drift = steady, wandering
            if structure.is_like(before) and len(before.edges) in (0, len(structure.edges)):
                break
        # A hint of baselines is reason to remove them, but to report them takes as much as to report a rule.
        errors = residuals(self.trials.rewards, contexts_of(structure, self.trials))
        people = self.people
        if drift.renewed or drift.retention < 1:
            # Neighbouring trials share their luck, so each episode counts once, or each quarter of a session.
            parts = episodes_of(self.trials) if drift.renewed else phases(people, 4)
            parts = number(parts * len(people) + people)[0]
            people = people[np.unique(parts, return_index=True)[1]]
            errors = np.bincount(parts, errors) / np.bincount(parts)
            errors -= errors.mean()
        return Findings(structure, baseline_strength(errors, people, search.rule_price), drift)

    def rival(self, search: Search) -> tuple[float, Drift, Structure]:
        """Return the best account in which payoffs drift under one rule: its score, drift and structure."""
        best = search.best
        options = [unmerged(asking(), self.trials.rows), *best.distinct]
        if len(best.abstractions) > 1:
            single = replace(
                best, pays=one_rule(len(self.people)), abstractions=(unmerged(best.asked, self.trials.rows),)
            )
            options += search.with_states(single).abstractions
        accounts = []
        for own in {number(own.of_rows)[0].tobytes(): own for own in reversed(options)}.values():
            steady = replace(best, abstractions=(own,), pays=one_rule(len(self.people)))
            cost = search.rule_price + search.cost([own])
            accounts += [(score - cost, drift, steady) for score, drift in self.drifts(own, search)]
        return max(accounts, key=lambda account: account[0])

    def drifts(self, own: Abstraction, search: Search) -> Iterator[tuple[float, Drift]]:
        """Yield the best drift among some states, after its log evidence, with and without shared payoffs."""
        events, levels, n_pairs = (
            search.events(PAYS, own),
            search.levels,
            own.n_states * self.trials.n_actions,
        )
        rest = search.trials.rewards, self.people, episodes_of(self.trials), self.margin
        factor, drift = best_drift(events, levels, *rest)
        yield evidence_of(events) + factor, drift
        if own.n_states > 1 and n_pairs <= 2 * STRETCH:  # More would not recur within a stretch.
            walks = shared_walks(pairs := own.pairs(self.trials), levels, n_pairs, STRETCH)
            events = tabulate(walks[pairs], levels)
            factor, drift = best_drift(events, levels, *rest)
            if drift.retention < 1 or drift.renewed:
                naming = n_pairs * math.log(walks.max() + 1)
                yield evidence_of(events) + factor - naming, drift._replace(walks=tuple(walks.tolist()))

    def errors(self, findings: Findings, known: Array) -> dict[str, Array]:
        """Return each model's squared errors on the trials not `known` [trial], from which `findings` came.

        All the models have the same rules, drift and baselines. "gain" is the lead of the core states over
        one state, and "loss" that of raw observations over the core states.
        """
        trials, fitted, structure = self.trials, some_of(self.trials, known), findings.structure
        rivals = {
            ONE: asking(),
            RAW: asking(*((f, None) for f in np.flatnonzero(trials.sizes != 1).tolist())),
        }
        models, unshared = {CORE: findings}, findings._replace(drift=findings.drift._replace(walks=()))
        for name, questions in rivals.items():
            own = unmerged(questions, fitted.rows)
            # An observation that was never seen gets a state of its own, of which nothing is known.
            own = replace(own, commonest=own.n_states + 1, on_entry=structure.finest.on_entry)
            owners = (own,) * len(structure.abstractions)
            models[name] = unshared._replace(structure=replace(structure, abstractions=owners))
        errors = {}
        for name, model in models.items():
            expected = forecast(model, fitted, trials, self.people).rewards
            errors[name] = (trials.rewards - expected)[~known] ** 2
        return errors | {"gain": errors[ONE] - errors[CORE], "loss": errors[CORE] - errors[RAW]}

    def held_out(self) -> tuple[Findings, dict[str, Array]]:
        """Return what the `early` trials of the `sample` show, and its `errors` on the rest of the sample."""
        start = self.of(sample(len(self.people)))
        known = early(start.people)
        training = start.of(known)
        findings = training.searched(unchanging(training.trials, asking()))
        errors = start.errors(findings, known)
        if estimate(errors["loss"])[1] > 0:
            # The search has missed something. So start from every label, and let it drop what it can.
            candidates = Candidates(training.trials)
            everything = asking(*((f, None) for f in candidates.features[~candidates.numeric]))
            other = training.searched(unchanging(training.trials, everything))
            if (others := start.errors(other, known))[CORE].mean() < errors[CORE].mean():
                findings, errors = other, others
        return findings, errors

    def run(self) -> tuple[Findings, dict[str, Array]]:
        """Return what all the trials show, and the held-out `errors` of what the earlier ones showed."""
        findings, errors = self.held_out()
        sampled = sample(len(self.people))
        start = self.of(sampled)
        known = early(start.people)
        findings = start.searched(widened(findings.structure, start.trials, known))
        if not sampled.all():
            findings = findings._replace(structure=widened(findings.structure, self.trials, sampled))
            findings = self.searched(findings.structure) if findings.drift == Drift() else findings
        return findings._replace(structure=in_order(findings.structure)), errors

    def overlooked(self, structure: Structure, remembering: Trials) -> Array:
        """Return the features that would add to a structure, among those that only `remembering` has."""
        trials, n_trials = self.evened(structure), len(remembering.actions)
        contexts, levels = contexts_of(structure, trials), np.searchsorted(structure.edges, trials.rewards)
        # A trial's context holds its action already, and only reward is in question.
        remembering = remembering._replace(actions=0 * remembering.actions, n_actions=1)
        pays, moves = (weighted(remembering, np.full((n_trials, 1), own), 0) for own in (1.0, 0.0))
        if len(structure.abstractions) > 1:
            # The rules were read from the rewards on either side, which would make the last one seem telling.
            remembering = remembering._replace(sizes=np.append(remembering.sizes[:-1], 1))
        evidence = Relevance(remembering, levels[:n_trials], contexts[:n_trials], pays, moves)
        search = QuestionSearch(evidence, asking(), Candidates(remembering), self.margin, SOME_SETS, self.rng)
        found = search.adopted().features
        return np.unique(found[found >= len(trials.sizes)])


def in_order(structure: Structure) -> Structure:
    """Return the structure with its rules numbered in order of first appearance."""

    def ordered(chain: Chain) -> tuple[Chain, Array]:
        order = pd.unique(np.append(chain.weights.argmax(axis=1), np.arange(len(chain.shares))))
        return chain._replace(
            weights=np.ascontiguousarray(chain.weights[:, order]), shares=chain.shares[order]
        ), order

    (pays, order), (moves, _) = ordered(structure.pays), ordered(structure.moves)
    return replace(
        structure, abstractions=tuple(structure.abstractions[rule] for rule in order), pays=pays, moves=moves
    )
