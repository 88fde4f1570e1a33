"""Weighted sums of features: find a direction, sharpen it, and round it to small whole numbers.

The weights are fitted, so they must be paid for. Rounding makes that exact: there are only so many sums of
small whole numbers, and a sum costs the nats that it takes to name it among them.
"""

import math

import numpy as np
from scipy.special import expit

from goei._support.compiled import Array
from goei.learner.features.candidates import Candidates
from goei.learner.features.contingency import Contingency, dependence, dependence_on
from goei.model.questions import Subject, Term, asking, terms_of, values_of

# The fit costs the square of its members, so only this many enter it: those that tell most alone.
MOST_MEMBERS = 64
# The precision of a weight's normal prior, in log odds for each standard deviation of its feature.
RIDGE = 0.25
# The log odds for each standard deviation of the sum, at first: soft enough for its cut to move.
FIRST_SLOPE = 2.0
# The most steps that sharpen a sum. Each refit goes on from the last.
STEPS = 12
# A step that gains fewer nats than this could not change a test, so it is the last.
SETTLED = 0.3
# The largest whole weight on each grid that is tried.
GRIDS = np.array([1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64, 128])
# Memory shows a real that it does not have as a vast negative number, which no sum can use.
BLANK = -1e200


def sum_cost(weights: Array, n_features: int) -> float:
    """Return the nats that name the members of a sum among the features, and then their `weights` [member].

    A weight is a whole number up to the sum's largest, with a sign. Its power of ten is set by the spreads.
    """
    digits = [int(f"{abs(weight):.2e}"[:4].replace(".", "").rstrip("0")) for weight in weights if weight]
    return math.log(math.comb(n_features, len(digits))) + len(digits) * math.log(2 * max(digits))


def sum_of(subject: Subject, rows: Array) -> Array:
    """Return the value [row] of a feature or a sum."""
    return values_of(asking((subject, 0.0)), rows)[:, 0] if isinstance(subject, tuple) else rows[:, subject]


class SumFit:
    """The search for a sum on which the outcomes in a `table` depend. `favoured` features always enter it.

    A number that drifts enters only if it is favoured, which is to say that it is already asked about.

    members: [member], features. inputs: [event, member], standardised. spreads: [member].
    """

    def __init__(self, table: Contingency, candidates: Candidates, favoured: Array) -> None:
        self.table, self.candidates = table._replace(rows=np.arange(len(table.rows))), candidates
        self.rows, members = table.rows, self._screened(table, favoured)
        values = candidates.rows[table.rows[:, None], members].astype(float)
        for member, feature in enumerate(members.tolist()):
            if feature in candidates.numbers:
                values[:, member] = candidates.numbers[feature][values[:, member].astype(np.int64)]
        usable = (np.ptp(values, axis=0) > 0) & (values.min(axis=0) > BLANK)
        values = values[:, usable] - values[:, usable].mean(axis=0)
        self.members, self.spreads = members[usable], values.std(axis=0).clip(np.finfo(float).tiny)
        self.inputs = values / self.spreads
        # The run of each event, the context of each run, and the run's share of its context.
        self.runs = np.repeat(np.arange(len(table.runs) - 1), np.diff(table.runs))
        self.contexts = np.repeat(np.arange(len(table.views)), np.diff(table.contexts))
        self.sizes = np.bincount(self.runs, table.weights)
        self.shares = self.sizes / np.bincount(self.contexts, self.sizes)[self.contexts]

    def _screened(self, table: Contingency, favoured: Array) -> Array:
        candidates = self.candidates
        # A small weight on a number that drifts could name the stretches that went well.
        members = np.setdiff1d(candidates.summable, np.setdiff1d(candidates.drifting, favoured))
        if len(members) <= MOST_MEMBERS:
            return members
        singly = np.flatnonzero(np.isin(candidates.features, members))
        factors = dependence(table, candidates.codes, candidates.sizes, singly[:, None].copy())
        factors[np.isin(candidates.features[singly], favoured)] = np.inf
        return np.unique(candidates.features[singly[np.argsort(-factors)[:MOST_MEMBERS]]])

    def direction(self) -> Array | None:
        """Return the weights [member] that part the outcomes most, or None if chance could do as much.

        This is Fisher's discriminant, within contexts.
        """
        table, n_members = self.table, len(self.members)
        if n_members < 2:
            return None
        sums = np.add.reduceat(self.inputs * table.weights[:, None], table.runs[:-1])
        means = np.add.reduceat(sums, table.contexts[:-1]) / np.bincount(self.contexts, self.sizes)[:, None]
        between = (sums - self.sizes[:, None] * means[self.contexts]) / np.sqrt(self.sizes)[:, None]
        within = (self.inputs - means[self.contexts[self.runs]]) * np.sqrt(table.weights)[:, None]
        freedom = max(table.weights.sum() - len(means), 1)
        whitening = np.linalg.inv(np.linalg.cholesky((within.T @ within + np.eye(n_members)) / freedom))
        between = between @ whitening.T
        separations, axes = np.linalg.eigh(between.T @ between)
        # By chance alone the largest eigenvalue is near this edge (Marchenko and Pastur, 1967).
        edge = (math.sqrt(n_members) + math.sqrt(len(sums) - len(means)) + 1) ** 2
        weights = whitening.T @ axes[:, -1]
        return weights / (self.inputs @ weights).std() if separations[-1] > edge else None

    def weights_of(self, subject: Subject) -> Array:
        """Return the standardised weights [member] of a sum."""
        weights = {term.feature: term.weight for term in terms_of(subject)}
        return np.array([weights.get(feature, 0.0) for feature in self.members.tolist()]) * self.spreads

    def sharpened(self, weights: Array, above: float) -> tuple[Array, Array]:
        """Return better `weights` [member], and the probability [event] that each event is above the cut.

        above: the share of the events that lie above the cut at first.

        An event lies above the cut with probability σ(weights · inputs + bias), and each side has its own
        distribution of outcomes in each context: a mixture of two experts (Jacobs et al., 1991).
        """
        inputs, counts = np.column_stack([self.inputs, np.ones(len(self.inputs))]), self.table.weights
        values = self.inputs @ weights
        weights = np.append(weights, -np.quantile(values, 1 - above)) * FIRST_SLOPE / max(values.std(), 1e-9)
        gate = sides = expit(inputs @ weights)
        for _ in range(STEPS):
            for _ in range(2):  # The experts and the sides, in turn.
                upper, lower = self._expert(counts * sides), self._expert(counts * (1 - sides))
                chances = gate * upper + (1 - gate) * lower
                sides = gate * upper / chances
            # A Newton step for the gate, with the slopes' squares for the curvature, at a few lengths.
            slopes = inputs * ((sides - gate) * np.sqrt(counts))[:, None]
            information = slopes.T @ slopes + RIDGE * np.eye(len(weights))
            step = np.linalg.solve(information, np.sqrt(counts) @ slopes - RIDGE * weights)
            tried = weights + np.array([[0], [1 / 4], [1], [2]]) * step
            gates = expit(tried @ inputs.T)
            scores = np.log(lower + gates * (upper - lower)) @ counts - RIDGE * (tried**2).sum(axis=1) / 2
            weights, gate = tried[scores.argmax()], gates[scores.argmax()]
            if scores.max() < scores[0] + SETTLED:
                break
        return weights[:-1], sides

    def _expert(self, counts: Array) -> Array:
        """Return the probability [event] of each outcome, given some `counts` [event] and one prior count."""
        in_run = np.bincount(self.runs, counts) + self.shares
        return (in_run / np.bincount(self.contexts, in_run)[self.contexts])[self.runs]

    def estimates(self, start: Array, above: float) -> tuple[Array, float]:
        """Return two estimates [estimate, member] of the weights, and the share of the events above the cut.

        The first is `sharpened` from `start` [member] and `above`, and learns only from events near the cut.
        Where the sides are two clusters there are few of those. So the second regresses the sides on the
        inputs, and learns from all.
        """
        inputs, (weights, sides) = self.inputs, self.sharpened(start, above)
        regressed = np.linalg.solve(inputs.T @ inputs + np.eye(len(weights)), inputs.T @ sides)
        return np.array([weights, regressed]), float(sides.mean())

    def chief_members(self, weights: Array) -> list[int]:
        """Return the features whose `weights` [member] the coarsest grid would keep."""
        return self.members[np.abs(weights) > np.abs(weights).max() / 3].tolist()

    def rounded(self, fits: Array, above: float, table: Contingency) -> tuple[Term, ...]:
        """Return the rounding of some `fits` [fit, member] whose evidence most exceeds its cost.

        above: the share of the events above the cut. table: the same events, in the contexts of the test.

        Each feature is measured in the power of ten that brings its spread nearest the leading member's.
        """
        units = 10 ** np.rint(np.log10(self.spreads / self.spreads[np.abs(fits[0]).argmax()]))
        fits = fits / self.spreads * units
        # The largest weight is scaled to just under the grid's largest plus a half, and so rounds down to it.
        fits /= np.abs(fits).max(axis=1, keepdims=True).clip(np.finfo(float).tiny)
        wholes = np.unique(np.rint(fits[:, None] * (GRIDS[:, None] + 0.49)).reshape(-1, len(units)), axis=0)
        wholes = wholes[wholes.any(axis=1)]
        if not len(wholes):
            return ()
        values = (wholes / units * self.spreads) @ self.inputs.T
        cuts = np.quantile(values, 1 - above, axis=1, keepdims=True)
        events = np.zeros(len(self.candidates.rows), np.int64)  # An event of each row, which has its values.
        events[self.rows] = np.arange(len(self.rows))
        factors = dependence_on(table._replace(rows=events[table.rows]), values > cuts)
        whole = wholes[
            np.argmax(factors - [sum_cost(whole, self.candidates.rows.shape[1]) for whole in wholes])
        ]
        kept = np.flatnonzero(whole)
        whole /= np.gcd.reduce(whole.astype(np.int64)) * np.sign(whole[kept[0]])
        numbers = self.candidates.numbers
        return tuple(
            Term(feature, weight, numbers[feature].astype(float).tobytes() if feature in numbers else b"")
            for feature, weight in zip(
                self.members[kept].tolist(), (whole / units)[kept].tolist(), strict=True
            )
        )
