"""What an agent has learned: its states, the observations in each, and the rules among them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from goei._support.compiled import Array
from goei._support.index import Index, find_all, index_of
from goei._support.interrupts import uninterrupted
from goei._support.masks import allowed_by
from goei._support.spaces import Features
from goei.model.questions import Questions, keys_of, labels
from goei.model.words import describe
from goei.planning.bellman import Sparse, action_values
from goei.planning.posterior import Posterior, expected_rewards

if TYPE_CHECKING:
    from xarray import DataArray

    from goei.plots.style import Figure


def _shares(counts: Sparse) -> Sparse:
    return counts._replace(values=counts.values / np.bincount(counts.rows, counts.values)[counts.rows])


@dataclass(frozen=True, repr=False, eq=False)
class Model:
    """A snapshot of an agent's states and of the rules that it takes to be in force.

    Each table is an `xarray.DataArray` of observed frequencies, with no prior added. An action that was
    never tried in a state (see `counts`) is shown as earning the lowest reward and staying there, or as
    ending the episode if that would be worse. `n_transition_rules` and `n_reward_rules` count all the rules
    that have been found.
    """

    observations: Features
    actions: Features
    # A cell is one combination of the answers to the questions.
    questions: Questions
    cells: Array  # [cell, question]
    cell_states: Array
    cell_probabilities: Array
    cell_visits: Array
    posterior: Posterior
    discount: float
    n_transition_rules: int
    n_reward_rules: int
    commonest: int  # The state of an observation never seen.
    allowed: Array  # [state, action]
    # [state, action], NaN where unknown. It is given if the posterior's account of reward could differ.
    mean_rewards: Array | None = field(default=None, kw_only=True)

    @property
    def n_states(self) -> int:
        """The number of states."""
        return self.posterior.n_states

    @property
    def features(self) -> list[str]:
        """The names of the features that the states depend on."""
        asked = np.unique(self.questions.features)
        return [self.observations.names[feature] for feature in asked if self.n_states > 1]

    def state_of(self, observation: Any) -> int:
        """Return the likeliest state of an observation. For one never seen, that is the commonest state."""
        return int(self.locate(self.observations.row(observation)[None])[0][0])

    def probability_of(self, observation: Any) -> float:
        """Return the probability that an observation is in the state that `state_of` gives."""
        return float(self.locate(self.observations.row(observation)[None])[1][0])

    def action_for(self, observation: Any, action_mask: Any = None) -> Any:
        """Return the action of highest value for an observation, among those that a mask allows."""
        state = self.state_of(observation)
        allowed = self.allowed[state] if action_mask is None else allowed_by(action_mask, self.actions)
        return self.actions.member(int(np.where(allowed, self._action_values[state], -np.inf).argmax()))

    @uninterrupted
    def locate(self, rows: Array) -> tuple[Array, Array]:
        """Return the state [row] and its probability [row] for zero-based features [row, feature]."""
        cells = find_all(self._index, keys_of(self.questions, rows))
        states, probabilities = self._by_cell
        return states[cells], probabilities[cells]

    def describe(self, state: int, whole: bool = False) -> str:
        """Return a state in words, such as `colour = red and side = left`. `whole` spells long lists out."""
        if not 0 <= state < self.n_states:
            raise ValueError(f"state must be from 0 to {self.n_states - 1}, not {state!r}")
        return describe(self.cells, self.cell_states == state, self.questions, self.observations, whole)

    @cached_property
    def shares(self) -> Array:
        """The share of trials spent in each state, [state]."""
        visits = np.bincount(self.cell_states, self.cell_visits + 1e-9, self.n_states) + 1e-300
        return visits / visits.sum()

    @property
    def counts(self) -> "DataArray":
        """The number of trials behind each row of `transitions`, [state, action]."""
        return self._table(self.plain_counts, "state", "action")

    @property
    def transitions(self) -> "DataArray":
        """Probabilities, which with `terminations` sum to 1, [state, action, next_state]."""
        rows, columns, values = self.moves
        table, going = np.zeros((len(self._tries), self.n_states)), columns < self.n_states
        np.add.at(table, (rows[going], columns[going]), values[going])
        return self._table(table.reshape(self.n_states, -1, self.n_states), "state", "action", "next_state")

    @property
    def terminations(self) -> "DataArray":
        """The probability that the episode ends, [state, action]."""
        return self._table(self.plain_terminations, "state", "action")

    @property
    def rewards(self) -> "DataArray":
        """The mean reward that each action has earned, [state, action]."""
        return self._table(self.plain_rewards, "state", "action")

    @property
    def action_values(self) -> "DataArray":
        """The expected discounted reward, acting optimally afterwards (Eq. 28), [state, action].

        It is NaN for an action that was never allowed in the state. `GOEI` and `CEI` plan as if reward
        depended only on the state entered, so their values miss any other difference that `rewards` shows.
        """
        return self._table(self.plain_action_values, "state", "action")

    def plot(self) -> "Figure":
        """Draw the state diagram."""
        from goei.plots.diagram import model_diagram  # Matplotlib is slow to import, and often not needed.

        return model_diagram(self)

    def __repr__(self) -> str:
        return f"<Model: {self.n_states} states, {self.posterior.n_actions} actions>"

    # The same tables without labels, for the commands: importing xarray would add a fifth to their time.

    @property
    def plain_counts(self) -> Array:
        return self._tries.reshape(self.n_states, -1)

    @property
    def plain_terminations(self) -> Array:
        rows, columns, values = self.moves
        table = np.bincount(rows, values * (columns >= self.n_states), len(self._tries))
        return table.reshape(self.n_states, -1)

    @property
    def plain_rewards(self) -> Array:
        means = self._rewards if self.mean_rewards is None else self.mean_rewards
        return np.where(np.isnan(means), self._rewards, means)

    @property
    def plain_action_values(self) -> Array:
        return np.where(self.allowed, self._action_values, np.nan)

    @cached_property
    def moves(self) -> Sparse:
        """The nonzero transition probabilities, in row `state * n_actions + action`."""
        untried = np.flatnonzero(self._tries == 0)
        seen = _shares(self.posterior.transitions)
        # Where every trial pays, to stay for ever would be the best outcome, and plans would seek it.
        ending = self.posterior.level_amounts.min() > 0 and (seen.columns >= self.n_states).any()
        worst = np.where(ending, self.n_states, untried // self.posterior.n_actions)
        return Sparse(*map(np.concatenate, zip(seen, (untried, worst, np.ones(len(untried))), strict=True)))

    @cached_property
    def tried(self) -> Array:
        """Whether any trial tells what the action pays there, [state, action]."""
        rows = self.posterior.transitions.rows if self.posterior.on_entry else self.posterior.rewards.rows
        return np.bincount(rows, minlength=len(self._tries)).reshape(self.n_states, -1) > 0

    @cached_property
    def _tries(self) -> Array:
        rows, _, counts = self.posterior.transitions
        return np.bincount(rows, counts, self.n_states * self.posterior.n_actions)

    @cached_property
    @uninterrupted
    def _rewards(self) -> Array:
        posterior = self.posterior
        rewards = expected_rewards(posterior, self.moves, _shares(posterior.rewards))
        return np.where(self.tried, rewards, posterior.level_amounts.min())

    @cached_property
    def _action_values(self) -> Array:
        # A forbidden action costs more than any other could, so no plan counts on it.
        fine = ~self.allowed * (2 * np.ptp(np.append(self._rewards, 0)) / (1 - self.discount))
        return action_values(self.moves, self._rewards - fine, self.discount) + fine

    @cached_property
    def _index(self) -> Index:
        return index_of(keys_of(labels(self.cells.shape[1]), self.cells))

    @cached_property
    def _by_cell(self) -> tuple[Array, Array]:
        unseen = self.commonest
        return np.append(self.cell_states, unseen), np.append(self.cell_probabilities, self.shares[unseen])

    def _table(self, values: Array, *axes: str) -> "DataArray":
        from xarray import DataArray  # Slow to import, like Matplotlib.

        actions: Sequence[Any] = self.actions.titles()
        places = {axis: actions if axis == "action" else np.arange(self.n_states) for axis in axes}
        return DataArray(values.copy(), places, axes)
