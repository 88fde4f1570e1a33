"""The evidence for a question: within a state, does its answer change what follows?"""

import numpy as np

from goei._support.compiled import Array
from goei._support.index import number
from goei.learner.counts.trials import Trials, Weighted, masked
from goei.learner.features.contingency import N_VIEWS, Contingency, contingency, dependence_on
from goei.model.questions import Pair, asking, keys_of

# The periods of a run within which a number must matter too: short enough that a drift is nearly still.
PERIODS = 12
# The most events of one view that test a question. This many show a difference of under 1%.
MOST_EVENTS = 500_000


class Relevance:
    """What followed each observation, as the evidence for questions about it.

    levels: [trial]. states: [row]. pays, moves: the trials under the two kinds of rule.

    An event is a trial under a rule, in one view: its reward, its next state or the actions on offer.
    rows, situations, outcomes, weights: [event].
    """

    def __init__(self, trials: Trials, levels: Array, states: Array, pays: Weighted, moves: Weighted) -> None:
        entered = trials.entered(states, states.max() + 1)
        views = [(pays, levels), (moves, entered), (masked(trials), trials.offers)]
        parts = []
        for view, (events, outcomes) in enumerate(views):
            outcomes = outcomes[events.trials]
            seen = np.flatnonzero(outcomes >= 0)
            if (outcomes[seen] == outcomes[seen[:1]]).all():  # A view in which nothing varies tells nothing.
                seen = seen[:0]
            if len(seen) > MOST_EVENTS:  # At random, since every second trial might be of one kind.
                seen = seen[np.random.default_rng(view).random(len(seen)) < MOST_EVENTS / len(seen)]
            fields = (
                trials.before[events.trials],
                N_VIEWS * events.situations + view,
                outcomes,
                events.weights,
            )
            parts.append([field[seen] for field in fields])
        self.rows, self.situations, self.outcomes, self.weights = map(
            np.concatenate, zip(*parts, strict=True)
        )
        self.observations, self.states = trials.rows, states

    def cells(self, pairs: list[Pair], classes: Array | int = 0) -> Array:
        """Return a number [row] for each combination of the answers to some questions and `classes` [row]."""
        return number(keys_of(asking(*pairs), self.observations) + classes)[0]

    def within(self, classes: Array, events: Array | slice = slice(None)) -> Contingency:
        """Return some of the events, in contexts made of the situation and of `classes` [row]."""
        rows, situations = self.rows[events], self.situations[events]
        contexts = classes[rows] * (self.situations.max(initial=0) + 1) + situations
        return contingency(rows, contexts, self.outcomes[events], self.weights[events], situations % N_VIEWS)

    def log_factor(self, pairs: list[Pair], table: Contingency) -> float:
        """Return the log Bayes factor that outcomes depend on some questions, in the contexts of a table."""
        return float(dependence_on(table, self.cells(pairs)[None])[0])

    def is_clock(self, answers: Array, classes: Array) -> bool:
        """Return whether `answers` [row] tell nothing but the time, within `classes` [row].

        As the policy changes, so does what follows a coarse state. A number that drifts would predict that.
        """
        periods = np.arange(len(classes)) * PERIODS // len(classes)
        by_period = (np.bincount(periods, answers) / np.bincount(periods).clip(1))[periods]
        if by_period.var() < answers.var() / 4 or dependence_on(self.within(classes), periods[None])[0] < 0:
            return False
        return bool(dependence_on(self.within(classes * PERIODS + periods), answers[None])[0] <= 0)
