"""Tabular R-max (Brafman and Tennenholtz, 2002), a baseline for exploration."""

from collections import Counter
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from goei import checks
from goei.agents.tabular import BestInTable, table_shape
from goei.compiled import Array
from goei.spaces import Features


class RMax:
    """Plans as if any action tried fewer than `known` times in an observation paid `most` for ever.

    It is told `most`, the largest reward. It plans again whenever the tries of an action reach `known`,
    or twice, four times, … as many, so that its model goes on improving.
    """

    def __init__(
        self,
        observation_space: Any,
        action_space: Any,
        seed: int | None = None,
        discount: float = 0.95,
        *,
        known: int = 5,
        most: float = 1.0,
    ) -> None:
        self.observations = Features(observation_space, "observation")
        self.actions = Features(action_space, "action")
        shape = table_shape(self.observations, self.actions)
        self.rng, self.known = checks.generator(seed), checks.whole("known", known, 1)
        self.discount = checks.within("discount", discount, 0, 0.9999)
        self.hope = max(checks.finite_reward(most), most / (1 - self.discount))
        self.values, self.tries, self.earned = np.full(shape, self.hope), np.zeros(shape), np.zeros(shape)
        self.moves: Counter[tuple[int, int]] = Counter()

    def act(self, observation: Any) -> Any:
        """Return the action of highest value, with ties settled by chance."""
        values = self.values[self.observations.number(observation)]
        best = np.flatnonzero(values == values.max())
        return self.actions.member(int(best[int(self.rng.random() * len(best))]))

    def observe(
        self,
        observation: Any,
        action: Any,
        reward: float,
        next_observation: Any,
        terminated: bool = False,
        truncated: bool = False,
    ) -> None:
        """Count one trial."""
        pair = self.observations.number(observation), self.actions.number(action)
        reward, after = checks.finite_reward(reward), self.observations.number(next_observation)
        self.tries[pair] += 1
        self.earned[pair] += reward
        if not terminated:
            self.moves[pair[0] * self.actions.count + pair[1], after] += 1
        multiple, rest = divmod(int(self.tries[pair]), self.known)
        if not rest and multiple.bit_count() == 1:
            self.values = self._solve(self.tries >= self.known, self.hope)

    def greedy(self) -> BestInTable:
        """Return the best policy by all the tries so far, with no hope of what is untried."""
        worst = min((self.earned / self.tries.clip(1)).min(), 0) / (1 - self.discount)
        tried = self.tries > 0
        values = np.where(tried, self._solve(tried, worst), np.finfo(float).min)
        return BestInTable(self.observations, self.actions, values)

    def _solve(self, known: Array, otherwise: float) -> Array:
        """Return the values [observation, action] if any action not `known` is worth `otherwise`."""
        values, tries = self.values, self.tries.clip(1)
        places = np.array(list(self.moves), int).reshape(-1, 2).T
        moves = csr_array((list(self.moves.values()), tuple(places)), (values.size, len(values)), float)
        scale = abs(self.hope) * 1e-6  # Values that fade to nothing would never settle in proportion.
        while True:
            ahead, before = (moves @ values.max(axis=1)).reshape(values.shape), values
            values = np.where(known, (self.earned + self.discount * ahead) / tries, otherwise)
            if np.abs(values - before).max() <= 1e-6 * max(np.abs(values).max(), scale):
                return values
