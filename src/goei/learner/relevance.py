"""Which questions to ask: those whose answers change what follows, within a state."""

import itertools
import math
from functools import cached_property

import numpy as np

from goei.compiled import Array, Generator
from goei.index import number
from goei.learner.contingency import MOST_ANSWERS, Contingency, contingency, dependence, dependence_on
from goei.learner.experience import Trials, Weighted, masked
from goei.learner.questions import Questions, asking, keys_of
from goei.learner.settings import Settings

# A number is first seen by its quartile, and then a cut is sought among ever finer octiles.
QUARTILES, OCTILES = np.arange(1, 4) / 4, np.arange(1, 8) / 8


class Candidates:
    """Each feature as its labels and, if it is ordered and has many values, also as its quartile."""

    def __init__(self, trials: Trials) -> None:
        sizes = trials.sizes
        labels = np.flatnonzero((sizes > 1) & ~(trials.ordered & (sizes**2.0 > len(trials.rows))))
        numbers = np.flatnonzero(
            trials.ordered
            & (sizes != 1)
            & ((sizes == 0) | (sizes > 4) | ~np.isin(np.arange(len(sizes)), labels))
        )
        self.rows, self.features = trials.rows, np.append(labels, numbers)
        self.numeric = np.arange(len(self.features)) >= len(labels)
        self.sizes = np.where(self.numeric, 4, np.minimum(sizes[self.features], MOST_ANSWERS - 1))

    @cached_property
    def codes(self) -> Array:
        """The answers, [candidate, row]."""
        codes = np.zeros((len(self.features), len(self.rows)), np.uint16)
        sample = self.rows[:: 1 + len(self.rows) // 1_000, self.features[self.numeric]]
        edges = np.quantile(sample, QUARTILES, axis=0, method="lower")
        labels = self.features[~self.numeric]
        for first in range(0, len(self.rows), 1_024):  # In blocks that fit the cache, as this transposes.
            block, into = self.rows[first : first + 1_024], codes[:, first : first + 1_024]
            into[: len(labels)] = (block[:, labels].astype(np.int64) % (MOST_ANSWERS - 1)).T
            into[len(labels) :] = (block[:, self.features[self.numeric]] > edges[:, None]).sum(0, np.uint8).T
        return codes


class Relevance:
    """What followed each observation, as the evidence for questions about it.

    levels: [trial]. states: [row]. pays, moves: the trials under the two kinds of rule.
    """

    def __init__(
        self,
        trials: Trials,
        levels: Array,
        states: Array,
        pays: Weighted,
        moves: Weighted,
        settings: Settings,
    ) -> None:
        entered = trials.entered(states, states.max() + 1)
        views = [(pays, levels), (moves, entered), (masked(trials), trials.offers)]
        parts = []
        for view, (events, outcomes) in enumerate(views):
            outcomes = outcomes[events.trials]
            # A view in which nothing varies can tell nothing.
            seen = np.flatnonzero((outcomes >= 0) & (outcomes != outcomes[outcomes >= 0][:1].sum()).any())
            fields = trials.before[events.trials], 3 * events.situations + view, outcomes, events.weights
            parts.append([field[seen] for field in fields])
        self.rows, self.situations, self.outcomes, self.weights = map(
            np.concatenate, zip(*parts, strict=True)
        )
        self.values, self.states, self.settings = trials.rows, states, settings
        self.suspects = asking()  # The last `adopt`'s best label, if the evidence leans its way.

    def within(self, classes: Array, events: Array | slice = slice(None)) -> Contingency:
        """Return some of the events, in contexts made of the situation and of `classes` [row]."""
        rows, situations = self.rows[events], self.situations[events]
        contexts = classes[rows] * (self.situations.max(initial=0) + 1) + situations
        return contingency(rows, contexts, self.outcomes[events], self.weights[events], situations % 3)

    def given(self, *pairs: tuple[int, float | None], states: bool) -> Array:
        """Return a class [row] for each combination of some answers and, if `states`, of the state."""
        return number(keys_of(asking(*pairs), self.values) + self.states * states)[0]

    def best_cut(self, table: Contingency, feature: int) -> tuple[float, float]:
        """Return the log Bayes factor of the best cut of a feature, and the cut."""
        values, table = self.values[table.rows, feature], table._replace(rows=np.arange(len(table.rows)))
        near, best, cut = np.sort(values), -np.inf, np.nan
        for _ in range(self.settings.rounds // 3 if len(near) else 0):
            cuts = np.unique(near[(OCTILES * (len(near) - 1)).astype(int)])
            factors = dependence_on(table, values > cuts[:, None], self.settings.concentration)
            place = factors.argmax()
            if factors[place] > best and (values > cuts[place]).any():
                best, cut = factors[place], cuts[place] / 2 + values[values > cuts[place]].min() / 2
            bounds = np.concatenate([[-np.inf], cuts, [np.inf]])
            near = near[(near > bounds[place]) & (near < bounds[place + 2])]
            if len(near) < 2:
                break
        return best, cut

    def is_timeless(self, classes: Array, answers: Array) -> bool:
        """Return whether `answers` [row] tell something besides the time, within `classes` [row].

        As the policy changes, so does what follows a coarse state. A number that drifts would predict that.
        """
        strength, periods = (
            self.settings.concentration,
            np.arange(len(classes)) * self.settings.stretch // len(classes),
        )
        if dependence_on(self.within(classes), periods[None], strength)[0] < 0:
            return True
        return (
            dependence_on(self.within(classes * self.settings.stretch + periods), answers[None], strength)[0]
            > 0
        )

    def finer(self, cuts: list[tuple[int, float | None]], cost: float) -> list[tuple[int, float | None]]:
        """Return the best further cut of a number that has some `cuts`, if one is worth its `cost`.

        Where there is no finite core, a finer cut always predicts better. But every cell must also be
        explored, so their number is held to the square root of the observations.
        """
        if not cuts or self.given(*cuts, states=False).max() ** 2 > len(self.values):
            return []
        found = [
            (
                *self.best_cut(
                    self.within(self.given(*(pair for pair in cuts if pair[0] == feature), states=True)),
                    feature,
                ),
                feature,
            )
            for feature in dict(cuts)
        ]
        factor, cut, feature = max(found)
        return [(feature, cut)] if factor > cost else []

    def adopt(
        self, asked: Questions, candidates: Candidates, margin: float, most_sets: int, rng: Generator
    ) -> Questions:
        """Return the questions with those added that are worth their cost, alone or else in a set.

        most_sets: how many sets of each size to try. A size with more than a few refits could cover is left
        out.
        """
        new: list[tuple[int, float | None]] = []
        cut: float | None
        old, strength = asked.pairs(), self.settings.concentration
        # A number that has cuts may yet prove to be a label. Its further cuts are for `finer`.
        labelled = np.isin(candidates.features, asked.features[np.isnan(asked.cuts)])
        fresh = np.flatnonzero(
            ~labelled & ~(candidates.numeric & np.isin(candidates.features, asked.features))
        )
        if not len(self.rows) or not len(candidates.features):
            return asked
        table, cost = self.within(self.states), margin + math.log(len(candidates.features))

        def factors(table: Contingency, sets: Array) -> Array:
            return dependence(table, candidates.codes, candidates.sizes, np.ascontiguousarray(sets), strength)

        alone = factors(table, fresh[:, None])
        leaning = np.where(candidates.numeric[fresh], 0, alone)
        best = candidates.features[fresh[(leaning > 0) & (leaning == leaning.max(initial=0))]]
        self.suspects = asking(*((feature, None) for feature in best[:1].tolist()))
        for candidate in fresh[np.argsort(-alone)[: np.count_nonzero(alone > cost)]]:
            feature, classes = int(candidates.features[candidate]), self.given(*new, states=True)
            given = self.within(classes) if new else table
            if candidates.numeric[candidate]:
                factor, cut = self.best_cut(given, feature)
                if factor > cost + margin and self.is_timeless(classes, self.values[:, feature] > cut):
                    new.append((feature, cut))
            elif factors(given, np.array([[candidate]]))[0] > cost:
                new.append((feature, None))
        new = new or self.finer([pair for pair in old if pair[1] is not None], cost + margin)

        for size in range(2, min(self.settings.together, len(fresh)) + 1):
            sample = self.settings.sample
            if new or not most_sets or math.comb(len(fresh), size) > self.settings.rounds * sample:
                break
            sets = sets_of(fresh, size, most_sets, rng)
            if len(self.rows) > sample:
                screen = self.within(self.states, rng.integers(len(self.rows), size=sample))
                sets = sets[np.argsort(-factors(screen, sets))[: self.settings.rounds]]
            together = factors(table, sets)
            if together.max() > margin + math.log(math.comb(len(candidates.features), size)):
                best = sets[together.argmax()]
                for candidate in best:
                    feature, cut = int(candidates.features[candidate]), None
                    if candidates.numeric[candidate]:
                        others = candidates.codes[best[best != candidate]].astype(np.int64)
                        classes = number(self.states << 32 | others[0] << 16 | others[-1])[0]
                        cut = self.best_cut(self.within(classes), feature)[1]
                    new += [(feature, cut)] * (cut is None or not np.isnan(cut))
        return asking(*old, *new)

    def prune(self, asked: Questions) -> Questions:
        """Return the questions that tell something given the others, with each cut in its best place."""
        kept = asked.pairs()
        for pair in asked.pairs():
            kept.remove(pair)
            (feature, cut), classes = pair, self.given(*kept, states=False)
            if cut is None:
                table = self.within(classes)
                answers = number(self.values[:, feature].astype(np.int64))[0][None]
            else:
                # The cut divides just the observations that lie between its neighbours.
                cuts, values = (
                    np.sort([c for f, c in kept if f == feature and c is not None]),
                    self.values[:, feature],
                )
                table = self.within(
                    classes, np.searchsorted(cuts, values[self.rows]) == np.searchsorted(cuts, cut)
                )
                answers = values[None] > cut
            factor = dependence_on(table, answers, self.settings.concentration)[0]
            if cut is not None:
                factor, cut = max((factor, cut), self.best_cut(table, feature))
                if factor > 0 and not len(cuts) and not self.is_timeless(classes, values > cut):
                    continue
            kept += [(feature, cut)] * bool(factor > 0)
        return asking(*kept)


def sets_of(members: Array, size: int, most: int, rng: Generator) -> Array:
    """Return all the sets [set, member] of a size or, if there are more than `most`, a sample of them."""
    if math.comb(len(members), size) <= most:
        return np.array(list(itertools.combinations(members, size)))
    sets = np.sort(rng.choice(members, (most, size)), axis=1)
    return sets[(np.diff(sets) > 0).all(axis=1)]
