"""`CoreLearner`: our own agent, which looks for the core states directly."""

from typing import Any

import numpy as np

from goei._support import checks, records
from goei._support.compiled import Array, boxed
from goei._support.interrupts import uninterrupted
from goei._support.records import Record
from goei.interface import Agent, Play
from goei.learner import schema
from goei.learner.acting.online import begin
from goei.learner.acting.policy import Policy, act, observe, plan
from goei.learner.counts.trials import (
    FIELDS,
    GOING,
    TERMINATED,
    TRUNCATED,
    Trials,
    joined,
    no_trials,
    room_for,
)
from goei.learner.memory import Remembered
from goei.learner.refit import find_cells, refit
from goei.learner.report import Report
from goei.learner.rules.chain import has_lasted
from goei.learner.schedule import has_doubled
from goei.learner.search import Search
from goei.learner.settings import Settings
from goei.learner.states.abstraction import Abstractor
from goei.learner.structure import Structure, blank
from goei.model import Model
from goei.model.questions import asking

# The most trials that a cell borrows from its state, in states by value. The states were chosen to fit these
# very trials, so a finite κ is too large.
MOST_BORROWED = 12.0


class CoreLearner(Agent):
    """An agent that finds states by Bayes factors, follows changes of rule, and explores what it can move.

    Each rule may have features and states of its own. It keeps every trial, and has nothing to tune.

    Parameters
    ----------
    observation_space, action_space
        Gymnasium spaces. Actions are discrete. Observations may be real, and then it finds the thresholds.
        Where they have several features, it learns which ones matter.
    seed
        Fixes every random choice that the agent makes.
    discount
        γ, the worth of a reward one trial later. 1, for tasks whose episodes end, is taken as 0.9999.
    memory
        How many earlier trials of the episode it may ask about: their observations, actions and rewards.
    """

    settings = Settings()
    abstractor: type[Abstractor] = Abstractor

    def __init__(
        self,
        observation_space: Any,
        action_space: Any,
        seed: int | None = None,
        discount: float = 0.95,
        *,
        memory: int = 0,
    ) -> None:
        super().__init__(observation_space, action_space, seed, checks.discount(discount))
        self.memory = checks.whole("memory", memory, 0)
        self.features = (
            Remembered(self.observations, self.actions, self.memory) if memory else self.observations
        )
        # The sets of actions that were ever allowed, and the number of each. Offer 0 allows all.
        self.masks = [np.ones(self.actions.count, bool)]
        self._offers, self._offer = {self.masks[0].tobytes(): 0}, (b"", 0)
        trials = no_trials(
            self.features.sizes, self.features.ordered, self.actions.count, self.features.dtype
        )
        self._begin(trials, blank(asking()), changed=0, carrying=False, seed=int(self.rng.integers(2**62)))

    @uninterrupted
    def _begin(self, trials: Trials, structure: Structure, changed: int, carrying: bool, seed: int) -> None:
        """Start afresh from a fit. All that follows until the next is fixed by `seed` and the trials to come.

        changed: the trial at which the structure last changed. carrying: whether the last episode goes on.
        """
        held, rng = len(trials.actions) - changed, np.random.default_rng(seed)
        self.online = begin(structure, trials, np.array(self.masks), self.discount, held, self.settings, rng)
        self.fitted, self.structure = trials, structure
        self.recent = room_for(trials, len(self.online.reward_beliefs))
        self._changed, self._carrying, self._seed = changed, carrying, seed
        self._box, self._clock = boxed(self.online), self.online.clock

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_box"}

    @uninterrupted
    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _box=boxed(state["online"]))

    @property
    def _n_recent(self) -> int:
        now, fitted, *_ = self._clock.item(0)
        return now - fitted

    @property
    def trials(self) -> Trials:
        """Every trial so far."""
        return joined(self.fitted, self.recent, self._n_recent)

    def _last_row(self) -> Array | None:
        """Return the features that the last trial led to, if its episode goes on."""
        if last := self._n_recent:
            return self.recent.rows[last - 1, 1] if self.recent.fields[last - 1]["ending"] == GOING else None
        return self.fitted.rows[-1] if self._carrying else None

    def _catch_up(self) -> None:
        """Refit or plan, if that is due. If Ctrl-C stops it, it is still due next time."""
        now, fitted, next_refit, *_, stale = self._clock.item(0)
        if now >= next_refit:
            self._refit(brief=not has_doubled(now, fitted))
            stale = True
        if stale:
            plan(self._box)

    def _allow(self, offer: int) -> None:
        if len(self.masks) > 1:
            self.online.allowed[:] = self.masks[offer]

    def _act(self, row: Array, allowed: Array | None) -> int:
        self._catch_up()
        if allowed is None:
            self._offer = b"", 0
        else:
            if (key := allowed.tobytes()) not in self._offers:
                self.masks.append(allowed)
                self._offers[key] = len(self.masks) - 1
            self._offer = row.tobytes(), self._offers[key]
        self._allow(self._offer[1])
        if isinstance(self.features, Remembered):
            row = self.features.recalled(row, self._last_row())
        return act(self._box, row)

    def _observe(
        self, row: Array, action: int, reward: float, next_row: Array, terminated: bool, truncated: bool
    ) -> None:
        offer = self._offer[1] if self._offer[1] and self._offer[0] == row.tobytes() else 0
        if isinstance(self.features, Remembered):
            row = self.features.recalled(row, self._last_row())
            next_row = self.features.following(row, action, reward, next_row)
        if self._take(
            row, next_row, (action, reward, TERMINATED if terminated else TRUNCATED * truncated, offer)
        ):
            self._catch_up()

    def _take(self, row: Array, next_row: Array, fields: tuple[int, float, int, int]) -> bool:
        """Count a trial, and return whether a plan or a refit is then due."""
        self._catch_up()
        # The trial counts only once the kernel has run, so Ctrl-C before that loses nothing else.
        (rows, table), trial = self.recent, self._n_recent
        rows[trial, 0], rows[trial, 1] = row, next_row
        table[trial] = fields
        self._allow(fields[3])
        return observe(self._box, row, fields[0], fields[1], next_row, fields[2] == TERMINATED)

    @property
    def plays_compiled(self) -> bool:
        return not self.memory

    def play(self, loop: Play, amounts: Array) -> None:
        self._catch_up()
        self._allow(0)
        first, played = self._n_recent, loop(self.online, self._box)
        rows, fields = (part[first : self._n_recent] for part in self.recent)
        rows[:, 0], rows[:, 1] = played.observations[:-1], played.observations[1:]
        fields["action"], fields["reward"] = played.actions, played.rewards
        self._catch_up()

    def _carried(self, wider: Structure) -> Structure:
        """Return the structure, `wider` for all the rows, with the recent trials' rules as inferred."""
        online, recent = self.online, slice(self._n_recent)
        lender = int(np.argmax(online.tracker.abstractions == online.tracker.abstractions[-1]))
        return wider.carried(online.reward_beliefs[recent], online.transition_beliefs[recent], lender)

    def refit(self, thorough: bool = False) -> None:
        """Reconsider the features, states and rules in the light of all the trials so far.

        The agent does this by itself, at growing intervals. `thorough` tries many more proposals.
        """
        self._refit(thorough=thorough)

    @uninterrupted
    def _refit(self, brief: bool = False, thorough: bool = False) -> None:
        trials = self.trials
        if not (n_trials := len(trials.actions)):
            return
        old = self.structure.over(trials.rows)
        carried = self._carried(old)
        rng = np.random.default_rng([self._seed, thorough])
        search = Search(
            trials, carried, self.settings, rng, thorough, brief=brief, abstractor=self.abstractor
        )
        refit(search)
        structure = find_cells(search, np.flatnonzero(self.observations.sizes != 1))
        # The search has had no news if it keeps a rule that the filter brought, or drops it again.
        changed = self._changed if structure.is_like(carried) or structure.is_like(old) else n_trials
        self._begin(trials, structure, changed, self._last_row() is not None, int(self.rng.integers(2**62)))

    def _in_force(self) -> tuple[int, int]:
        tracker = self.online.tracker
        return int(tracker.transitions.belief.argmax()), int(tracker.rewards.belief.argmax())

    def _abstraction(self) -> Any:
        return self.structure.distinct[self.online.tracker.abstractions[self._in_force()[1]]]

    @uninterrupted
    def beliefs(self, rows: Array) -> Array:
        abstraction = self._abstraction()
        beliefs = np.zeros((len(rows), abstraction.n_states))
        beliefs[np.arange(len(rows)), abstraction.states_of(self._with_past(rows))] = 1
        return beliefs

    def _with_past(self, rows: Array) -> Array:
        """Return the features of some observations, with their past if they are the latest."""
        if not isinstance(self.features, Remembered):
            return rows
        trials = self.trials
        latest = trials.rows[trials.before[-len(rows) :]]
        if np.array_equal(latest[:, : rows.shape[1]], rows):
            return latest
        return np.array([self.features.first(row) for row in rows])

    def summary(self) -> dict[str, int]:
        def n_rules(in_force: int, beliefs: Array) -> int:
            n_known = beliefs.shape[1] - 1
            return n_known + (in_force == n_known and has_lasted(beliefs[: self._n_recent]))

        move, pay = self._in_force()
        return {
            "states": self._abstraction().n_states,
            "transition_rules": n_rules(move, self.online.transition_beliefs),
            "reward_rules": n_rules(pay, self.online.reward_beliefs),
        }

    @uninterrupted
    def model(self, rules: tuple[int, int] | None = None, *, by_value: int | None = None) -> Model:
        """Return what it has learned, under the rules in force or the given (transition, reward) rules.

        Its states agree on reward and on where each action leads. With `by_value=n` there are at most n
        states, which agree only on the best action and, roughly, on its value. That suits a task whose core
        is too large to learn or to read. Its tables are then estimates, in which each observation borrows
        trials from others like it, and its `counts` are those of visits to the state.
        """
        trials = self.trials
        structure = self._carried(self.structure.over(trials.rows))
        lasts = len(structure.moves.shares) - 1, len(structure.pays.shares) - 1
        chosen = map(min, self._in_force(), lasts) if rules is None else rules
        move, pay = (checks.whole("a rule", rule, 0, last) for rule, last in zip(chosen, lasts, strict=True))
        spaces, masks = (self.features, self.actions), np.array(self.masks)
        report = Report(structure, trials, (move, pay), spaces, masks, self.discount)
        if by_value is None or not (checks.whole("by_value", by_value, 1) and len(trials.actions)):
            return report.model()
        plan(self._box)
        kappa = float(self.online.outlooks["kappa"][self._in_force()])
        return report.by_value(kappa if kappa == np.inf else min(kappa, MOST_BORROWED), by_value)

    @uninterrupted
    def greedy(self) -> Policy:
        """Return a policy that plans with no bonus and learns nothing, though it follows the known rules."""
        trials, rng = self.trials, np.random.default_rng(self._seed)
        structure = self._carried(self.structure.over(trials.rows))
        online = begin(structure, trials, np.array(self.masks), self.discount, None, self.settings, rng)
        return Policy(online, self.features, self.actions)

    @uninterrupted
    def record(self) -> Record:
        rows, fields = (part[: self._n_recent] for part in self.recent)
        return {
            "settings": {"memory": self.memory},
            "masks": np.array(self.masks),
            "trials": schema.trials_record(self.fitted),
            "structure": schema.structure_record(self.structure, self.fitted),
            "changed": self._changed,
            "carrying": self._carrying,
            "seed": self._seed,
            "recent": {"rows": rows, **{name: fields[name] for name in FIELDS.names or ()}},
            "offer": {"observation": np.frombuffer(self._offer[0], np.uint8), "offer": self._offer[1]},
        }

    def restore(self, record: Record) -> None:
        self.masks = list(records.array(record, "masks", bool, None, self.actions.count))
        self._offers = {mask.tobytes(): offer for offer, mask in enumerate(self.masks)}
        trials, recent = schema.trials_from(record["trials"], self.fitted, len(self.masks)), record["recent"]
        structure = schema.structure_from(record["structure"], trials)
        self._begin(trials, structure, record["changed"], record["carrying"], record["seed"])
        # The tables are not saved: the trials since the last refit build them again, exactly.
        rows = records.array(
            recent, "rows", np.result_type(trials.rows, np.int64), None, 2, len(trials.sizes)
        )
        limits = {"action": self.actions.count, "reward": None, "ending": 3, "offer": len(self.masks)}
        fields = (
            records.array(recent, name, FIELDS[name], len(rows), below=limits[name]).tolist()
            for name in limits
        )
        for pair, trial in zip(rows, zip(*fields, strict=True), strict=True):
            self._take(pair[0], pair[1], trial)
        self._offer = record["offer"]["observation"].tobytes(), record["offer"]["offer"] % len(self.masks)
