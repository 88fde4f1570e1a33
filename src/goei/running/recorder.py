"""The loop between an agent and an environment, which writes down what happens and scores it."""

import copy
import inspect
import math
from contextlib import nullcontext
from typing import Any

import numpy as np
from gymnasium import spaces

from goei._support import checks
from goei._support.compiled import Array
from goei._support.index import number
from goei._support.interrupts import uninterrupted
from goei._support.masks import mask_reader
from goei._support.spaces import Features
from goei.interface import Agent
from goei.metrics import conditional_entropy, regrets
from goei.running.history import History
from goei.running.loop import Player, Trace
from goei.tasks.romdp import ROMDP

MOST_VALUES = 2_000_000_000


def most_trials(observations: Features) -> int:
    """Return the length of the longest run that is recorded."""
    return MOST_VALUES // max(len(observations.sizes), 20)


def features_of(agent: Any, env: Any) -> tuple[Features, Features]:
    """Return the features of an environment's observations and actions, if the agent was made for them."""
    if hasattr(env, "num_envs"):
        raise ValueError(
            "an agent learns from one stream of trials, and this is a vector environment; make the agent and "
            "the run with one from gymnasium.make, and use goei.sweep for many runs at once"
        )
    if not isinstance(agent, Agent):
        return Features(env.observation_space, "observation"), Features(env.action_space, "action")
    for mine, theirs in (agent.observations, env.observation_space), (agent.actions, env.action_space):
        if mine.space != theirs:
            raise ValueError(
                f"the agent's {mine.role} space is {mine.space}, but the environment's is {theirs}"
            )
    return agent.observations, agent.actions


def _copied(value: Any) -> Any:
    """Return a copy of an observation, since an environment may write the next one in the same place."""
    if type(value) is np.ndarray:
        return value.copy()
    if isinstance(value, (int, np.generic)):
        return value
    if type(value) is tuple:
        return tuple(map(_copied, value))
    if type(value) is dict:
        return {key: _copied(part) for key, part in value.items()}
    return copy.deepcopy(value)


def _table(space: Any, values: list) -> Array:
    """Return the features [value, feature] of many members of a space, all at once."""
    if isinstance(space, spaces.Tuple | spaces.Dict):
        parts = space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)
        return np.hstack([_table(part, [value[key] for value in values]) for key, part in parts])
    return np.array(values).reshape(len(values), -1)


def _takes_masks(agent: Any) -> bool:
    parameters = inspect.signature(agent.act).parameters.values()
    return any(own.name == "action_mask" or own.kind is own.VAR_KEYWORD for own in parameters)


def _judge(beliefs: Array, rows: Array, cores: Array, n_cores: int) -> dict[str, Any]:
    """Score beliefs [trial, state] against the observations [trial, feature] and the cores [trial]."""
    if rows.shape[1] == 1 and rows.dtype == np.int64:
        observations = number(rows[:, 0])[0]
    else:
        observations = np.unique(rows.view(f"V{rows[0].nbytes}")[:, 0], return_inverse=True)[1]
    found = beliefs.shape[1] == n_cores
    if found:
        matches = np.zeros((n_cores, n_cores), bool)
        matches[cores, beliefs.argmax(axis=1)] = True
        found = matches.sum(0).max() == matches.sum(1).max() == 1
    return {
        "information_reduction": conditional_entropy(observations, beliefs),
        "information_loss": conditional_entropy(cores, beliefs),
        "cores_found": found,
    }


class Recorder:
    """One run of at most `trials` trials, which ends early once `episodes` episodes have.

    ended: [terminated or truncated, trial]. begun: whether the environment has been reset.
    rules, reached: [trial], a ROMDP's rule, and the action that reached it through any wrappers.
    in_step: whether each trial was one step of a ROMDP. unchanged: whether it also kept the task's reward.
    """

    def __init__(
        self,
        agent: Any,
        env: Any,
        features: tuple[Features, Features],
        trials: int,
        episodes: float = math.inf,
    ) -> None:
        self.agent, self.env, self.episodes_left = agent, env, episodes
        self.observations, self.actions = features
        self.trials = trials = checks.whole("trials", trials, 1, most_trials(self.observations))
        self.task: Any = env.unwrapped if isinstance(env.unwrapped, ROMDP) else None
        self.in_step = self.unchanged = self.task is not None
        # The compiled loop would pass over a subclass's own `act` and `observe`.
        self.compiled = (
            type(env) is ROMDP
            and isinstance(agent, Agent)
            and agent.plays_compiled
            and all(getattr(own, "__module__", "").startswith("goei.") for own in (agent.act, agent.observe))
        )
        self.mask_of = mask_reader(env, self.actions) if not self.compiled and _takes_masks(agent) else None
        n_features, dtype = len(self.observations.sizes), self.observations.dtype
        self.trace = Trace(
            observations=np.zeros(
                (trials + 1, n_features), np.result_type(dtype, np.int64) if n_features == 1 else dtype
            ),
            cores=np.zeros(trials, np.int64),
            actions=np.zeros(trials, np.int64),
            rewards=np.zeros(trials),
            rows=np.zeros((2, n_features), np.int64),
            chances=np.zeros(2 + env.noise_bits if self.compiled else 0),
        )
        self.ended, self.begun = np.zeros((2, trials), bool), False
        self.rules = env.rule_at(np.arange(trials)) if self.compiled else np.zeros(trials, np.int64)
        self.reached = self.trace.actions if self.compiled else np.zeros(trials, np.int64)

    def record(self, every: int, discount: float, seed: int | None, **options: Any) -> History:
        """Reset the environment with `seed` and `options`, and play. Regret is measured under `discount`."""
        agent, env, trace = self.agent, self.env, self.trace
        every, seed = checks.whole("every", every, 1), None if seed is None else checks.whole("seed", seed, 0)
        observation, self.info = env.reset(seed=seed, **options)
        self.observation, trace.observations[0] = _copied(observation), self.observations.row(observation)
        self.begun = True
        windows, trial = [], 0
        with uninterrupted if self.compiled else nullcontext():
            player = Player(env, trace) if self.compiled else None
            while trial < self.trials and self.episodes_left:
                start, trial = trial, min(trial + every, self.trials)
                if player:
                    player.play(agent, trial)
                else:
                    trial = self._step(start, trial)
                windows.append(self._window(start, trial))
        by_window = {name: np.array([own[name] for own in windows]) for name in windows[-1]}
        return self._history(by_window, discount)

    def _window(self, start: int, stop: int) -> dict[str, Any]:
        """Return what the agent holds, and its states' scores on the trials from `start` to `stop`."""
        window: dict[str, Any] = {"trial": stop}
        if isinstance(self.agent, Agent):
            window |= self.agent.summary()
            if self.in_step:
                rows, cores = self.trace.observations[start:stop], self.trace.cores[start:stop]
                window |= _judge(self.agent.beliefs(rows), rows, cores, self.task.task.n_cores)
        return window

    def _step(self, start: int, stop: int) -> int:
        """Play the trials from `start` to at most `stop` through the public methods; return the next one."""
        act, observe, step, task = self.agent.act, self.agent.observe, self.env.step, self.task
        observation, info, mask_of, number_of = self.observation, self.info, self.mask_of, self.actions.number
        seen, actions, rewards, inside = [], [], [], []
        for trial in range(start, stop):
            mask = mask_of(observation, info) if mask_of else None
            action = act(observation) if mask is None else act(observation, action_mask=mask)
            actions.append(number_of(action))
            steps = 0 if task is None else task.steps
            next_observation, reward, terminated, truncated, info = step(action)
            if task is not None:
                inside.append((task.steps - steps, *task.last_step))
            next_observation = _copied(next_observation)
            observe(observation, action, reward, next_observation, terminated, truncated)
            seen.append(observation)
            rewards.append(float(reward))
            observation = next_observation
            if terminated or truncated:
                self.ended[0, trial] = checks.flag("terminated", terminated)
                self.ended[1, trial] = checks.flag("truncated", truncated)
                self.episodes_left -= 1
                if not self.episodes_left:
                    break
                observation, info = self.env.reset()
                observation = _copied(observation)
        self.observation, self.info = observation, info
        trace, played = self.trace, slice(start, start + len(seen))
        trace.observations[played] = _table(self.observations.space, seen) - self.observations.starts
        trace.actions[played], trace.rewards[played] = actions, rewards
        if task is not None:
            counts, trace.cores[played], self.rules[played], self.reached[played], paid = np.array(inside).T
            self.in_step &= bool((counts == 1).all())
            self.unchanged &= np.allclose(rewards, paid, rtol=1e-6, atol=0)
        return played.stop

    def _history(self, by_window: dict[str, Array], discount: float) -> History:
        trace, stops = self.trace, by_window["trial"]
        played, starts = slice(stops[-1]), np.append(0, stops[:-1])
        first_action = self.actions.starts[0] if len(self.actions.starts) == 1 else 0
        by_trial = {
            "action": trace.actions[played] + first_action,
            "reward": trace.rewards[played],
            "terminated": self.ended[0, played],
            "truncated": self.ended[1, played],
        }
        by_window["reward"] = np.add.reduceat(by_trial["reward"], starts) / (stops - starts)
        if self.in_step:
            by_trial |= {"core": trace.cores[played], "rule": self.rules[played]}
            by_window["rule"] = self.rules[starts]
        if self.in_step and self.unchanged and not by_trial["terminated"].any():
            gaps = regrets(self.task.task.action_values(self.task.switch, discount))
            regret = gaps[by_trial["rule"], by_trial["core"], self.reached[played]]
            by_trial |= {"optimal": regret == 0, "regret": regret}
            by_window["optimal"] = np.add.reduceat(by_trial["optimal"], starts) / (stops - starts)
            by_window["regret"] = np.add.reduceat(regret, starts)
        seen, offsets = trace.observations[played], self.observations.starts
        return History(seen + offsets if offsets.any() else seen, by_trial, by_window)
