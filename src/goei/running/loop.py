"""The compiled loop that plays a `ROMDP`. It gives the same run as stepping from Python, and much sooner."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

from goei._support.compiled import Array, Box, boxed, kernel
from goei._support.interrupts import uninterrupted
from goei.interface import Agent, Played
from goei.tasks.romdp import CORE, ROMDP, advance


class Trace(NamedTuple):
    """Where a run is written: observations [trial + 1, feature], and cores, actions and rewards [trial].

    rows [2, feature] and chances [2 + bit] are room for one trial's observations and random numbers.
    """

    observations: Array
    cores: Array
    actions: Array
    rewards: Array
    rows: Array
    chances: Array


@functools.cache
def _loop_for(kind: type) -> Callable[..., int]:
    """Return the loop for an agent, given the `kind` of its tuple of arrays, whose module has its kernels."""
    kernels: Any = inspect.getmodule(kind)

    @kernel
    def loop(box: Box, stage: Box, start: int, stop: int) -> int:
        """Alternate the agent's kernels with the task's until `stop` or a pause; return the next trial."""
        arrays, (world, rng, trace) = box.content, stage.content
        row, next_row, chances = trace.rows[0], trace.rows[1], trace.chances
        for feature in range(len(row)):
            row[feature] = trace.observations[start, feature]
        for trial in range(start, stop):
            action = kernels.choose(arrays, row)
            trace.cores[trial], trace.actions[trial] = world.now[CORE], action
            for place in range(len(chances)):
                chances[place] = rng.random()
            reward = trace.rewards[trial] = advance(world, action, chances, next_row)
            pause = kernels.absorb(arrays, row, action, reward, next_row, False, False)
            for feature in range(len(row)):
                row[feature] = trace.observations[trial + 1, feature] = next_row[feature]
            if pause:
                return trial + 1
        return stop

    return loop


class Player:
    """Plays a ROMDP that has just been reset, and writes the trials in `trace`. Use it `uninterrupted`."""

    def __init__(self, env: ROMDP, trace: Trace) -> None:
        self.trace, self.amounts, self.trial, self.stop = trace, env.world.amounts, 0, 0
        # Passing these anew at every pause would take as long as some hundreds of trials.
        self.stage = boxed((env.world, env.np_random, trace))

    def play(self, agent: Agent, stop: int) -> None:
        """Play on to the trial `stop`."""
        self.stop = stop
        while self.trial < stop:
            agent.play(self._until_a_pause, self.amounts)
            uninterrupted.safe_point()

    def _until_a_pause(self, arrays: Any, box: Box | None = None) -> Played:
        trace, first = self.trace, self.trial
        kind: type = type(arrays)
        last = self.trial = _loop_for(kind)(box or boxed(arrays), self.stage, first, self.stop)
        return Played(
            trace.observations[first : last + 1], trace.actions[first:last], trace.rewards[first:last]
        )
