"""Training an agent in an environment, and scoring what it has learned."""

import functools
import math
from contextlib import suppress
from typing import Any

import numpy as np

from goei._support import checks
from goei.interface import Agent
from goei.model import Model
from goei.running.history import History
from goei.running.recorder import Recorder, features_of, most_trials
from goei.tasks.romdp import ROMDP


def _discount(agent: Any) -> float:
    return agent.discount if isinstance(agent, Agent) else 0.95


def run(agent: Any, env: Any, trials: int = 20_000, seed: int | None = None, every: int = 500) -> History:
    """Let `agent` act and learn in a Gymnasium environment, which is reset first and after each episode.

    Parameters
    ----------
    agent
        One of goei's, or any object with `act(observation)` and
        `observe(observation, action, reward, next_observation, terminated, truncated)`. If `act` takes
        `action_mask`, it is given the first that the environment has of `info["action_mask"]`,
        `action_masks()` and `observation["action_mask"]`. The regret of an agent that is not goei's is
        measured with a discount of 0.95.
    trials
        The number of actions to take.
    seed
        The seed of the first reset. For a ROMDP it also shuffles the observations, so pass None to carry
        on training an agent on the same shuffle. That is noted on the agent, as `romdp_shuffle`.
    every
        The number of trials in a row of `History.windows`.
    """
    if isinstance(agent, type) or not (hasattr(agent, "act") and hasattr(agent, "observe")):
        raise TypeError(f"run takes first an object with the methods act and observe, not {agent!r}")
    recorder = Recorder(agent, env, features_of(agent, env), trials)
    if seed is None:
        _shuffle_as_learned(recorder.task, agent)
    try:
        return recorder.record(every, _discount(agent), seed)
    finally:
        if recorder.task is not None and recorder.begun:
            with suppress(AttributeError):  # The agent takes no new attributes.
                agent.romdp_shuffle = recorder.task.get_shuffle()


def _shuffle_as_learned(task: ROMDP | None, agent: Any) -> None:
    if task is not None and (key := getattr(agent, "romdp_shuffle", None)):
        task.set_shuffle(key)


class _BestAction:
    """Takes the action that a model values most, and learns nothing."""

    def __init__(self, model: Any) -> None:
        self.act = model.action_for

    def observe(self, *_: Any) -> None:
        pass


class _KnownBest(_BestAction):
    """The same for a `Model`, whose answer never changes, so that it is asked once about each number."""

    def __init__(self, model: Model) -> None:
        self.ask, self.recall = model.action_for, functools.cache(model.action_for)

    def act(self, observation: Any, action_mask: Any = None) -> Any:
        if action_mask is None and isinstance(observation, int | np.integer):
            return self.recall(observation)
        return self.ask(observation, action_mask)


def _greedy(agent: Any) -> Any:
    if hasattr(agent, "greedy"):
        return agent.greedy()
    model = agent.model()
    return _KnownBest(model) if isinstance(model, Model) else _BestAction(model)


def _on_its_own_shuffle(recorder: Recorder, agent: Any, every: int, seed: int | None) -> History:
    """Play a ROMDP as the agent learned it, and then give it back any shuffle that it had."""
    task, before = recorder.task, recorder.task.get_shuffle()
    _shuffle_as_learned(task, agent)
    if seed is None and task.get_shuffle() is None:
        raise ValueError(
            "a new ROMDP shuffles its observations anew, and this agent's shuffle is unknown; pass the ROMDP "
            "that it learned on, or as seed the seed of that one's reset"
        )
    try:
        return recorder.record(every, _discount(agent), seed, options={"keep_shuffle": True})
    finally:
        if before is not None:
            task.set_shuffle(before)


def evaluate(
    agent: Any,
    env: Any,
    trials: int | None = None,
    seed: int | None = None,
    every: int = 500,
    *,
    episodes: int | None = None,
) -> History:
    """Return the record of an agent's greedy policy, which neither explores nor learns.

    A `CoreLearner`'s policy still infers which of its known rules is in force. The agent is left as it was,
    and the environment is reset.

    Parameters
    ----------
    agent
        One of goei's, or any object whose `greedy()` returns something that `run` takes, or whose `model()`
        has `action_for(observation)`.
    trials
        The number of actions to take, by default 10,000. With `episodes` it is the most allowed, by
        default a million, since a greedy policy can walk in a circle for ever.
    seed
        The seed of the first reset. A ROMDP is shuffled as it was in the agent's last `run`. If you trained
        the agent in a loop of your own, pass that same ROMDP, or a new one and the seed that shuffled it.
    every
        The number of trials in a row of `History.windows`.
    episodes
        The number of whole episodes to play. `History.episodes` has their rewards.
    """
    if isinstance(agent, type) or not (hasattr(agent, "greedy") or hasattr(agent, "model")):
        raise TypeError(f"evaluate takes first an object with the method greedy or model, not {agent!r}")
    features = features_of(agent, env)
    wanted = math.inf if episodes is None else checks.whole("episodes", episodes, 1)
    if trials is None:
        trials = min(10_000 if episodes is None else 1_000_000, most_trials(features[0]))
    recorder = Recorder(_greedy(agent), env, features, trials, wanted)
    if recorder.task is None:
        history = recorder.record(every, _discount(agent), seed)
    else:
        history = _on_its_own_shuffle(recorder, agent, every, seed)
    if episodes is not None and recorder.episodes_left:
        raise ValueError(
            f"only {episodes - recorder.episodes_left:,} of {episodes:,} episodes ended in {trials:,} trials;"
            " allow more trials, or end long episodes with gymnasium.wrappers.TimeLimit"
        )
    return history
