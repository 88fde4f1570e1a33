"""A `CoreLearner` that is saved, copied or interrupted carries on as if it had not been."""

import copy
import json
import pickle
import signal
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from helpers import make
from learning import SEED, blocks, learn

import goei
from goei import tasks
from goei.learner import agent as core_learner

FIXTURES = Path(__file__).parents[1] / "saved"
CASES = {
    "rules": (partial(tasks.card_sorting, seed=SEED), 0),
    "episodes": (partial(tasks.rooms, 5, "binary", 2, slip=0.1, limit=20, seed=SEED), 0),
    "numbers": (partial(tasks.Regions, inputs=4, seed=SEED), 0),
    "memory": (partial(tasks.Corridor, 2, irrelevant=1, seed=SEED), 3),
    "masks": (tasks.Geier, 0),
    "masks and memory": (partial(tasks.Geier, "number"), 1),
}


def play(agent, env, trials, between=lambda agent, moment: agent):
    """Return the actions and the last model. `between` may replace the agent before each call on it."""
    (seen, info), actions = env.reset(seed=SEED), []
    for trial in range(trials):
        agent = between(agent, 2 * trial)
        actions.append(agent.act(seen, info.get("action_mask")))
        after, reward, terminated, truncated, info = env.step(actions[-1])
        agent = between(agent, 2 * trial + 1)
        agent.observe(seen, actions[-1], reward, after, terminated, truncated)
        seen, info = env.reset() if terminated or truncated else (after, info)
    model = agent.model()
    return actions, agent.summary(), model.features, model.action_values.values.tobytes()


@pytest.mark.parametrize("case", CASES)
def test_saving_copying_and_looking_change_nothing_at_any_moment(case, tmp_path):
    def reloaded(agent):
        goei.save(agent, tmp_path / "agent")
        return goei.load(tmp_path / "agent")

    def looked_at(agent):
        agent.model(), agent.summary(), agent.greedy(), agent.record()
        return agent

    ways = reloaded, copy.deepcopy, reloaded, lambda agent: pickle.loads(pickle.dumps(agent)), looked_at

    def between(agent, moment):
        # An odd step falls in turn before `act` and before `observe`.
        return ways[moment // 61 % len(ways)](agent) if moment % 61 == 0 else agent

    env, memory = CASES[case][0](), CASES[case][1]
    plain, handled = (
        play(make(goei.CoreLearner, env, SEED, memory=memory), env, 700, *own) for own in ([], [between])
    )
    assert plain == handled


def test_a_copy_learns_apart_from_its_original():
    agent, _ = learn(env := tasks.card_sorting(seed=SEED), 300)
    before = pickle.dumps(agent)
    goei.run(copy.deepcopy(agent), env, 300, SEED)
    goei.evaluate(agent, env, 100, SEED)
    assert pickle.dumps(agent) == before


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (("trials", "before"), 10**6),
        (("trials", "after"), -3),
        (("trials", "offers"), 5),
        (("recent", "action"), 4),
        (("structure", "owners"), 9),
        (("structure", "abstractions", 0, "states"), -1),
        (("structure", "abstractions", 0, "questions", "features"), 4),
    ],
)
def test_a_record_that_points_outside_itself_is_refused(tmp_path, monkeypatch, path, value):
    agent, _ = learn(tasks.parity(1, 4, 3), 150)
    agent.refit()
    agent.observe([0] * 4, 0, 0.0, [0] * 4)
    record = part = copy.deepcopy(agent.record())
    for key in path:
        part = part[key]
    part[0] = value
    monkeypatch.setattr(agent, "record", record.copy)
    goei.save(agent, tmp_path / "agent")
    with pytest.raises(ValueError, match="damaged"):
        goei.load(tmp_path / "agent")


@pytest.fixture
def press_in(monkeypatch):
    """Return a function that makes Ctrl-C come at the start of one call of a function or method."""

    def arrange(owner, name, call):
        original, calls = getattr(owner, name), []

        def pressing(*arguments, **named):
            calls.append(name)
            if len(calls) == call:
                signal.raise_signal(signal.SIGINT)
            return original(*arguments, **named)

        monkeypatch.setattr(owner, name, pressing)

    # A process that was started in the background ignores Ctrl-C.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield arrange
    signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize("case", ["rules", "memory"])
@pytest.mark.parametrize("where", [(core_learner, name) for name in ("refit", "find_cells", "begin", "plan")])
def test_ctrl_c_in_a_refit_or_a_plan_loses_nothing_and_counts_nothing_twice(case, where, press_in):
    env, memory, stops = CASES[case][0](), CASES[case][1], []

    class Stopped(goei.CoreLearner):
        def observe(self, *trial):
            try:
                super().observe(*trial)
            except KeyboardInterrupt:
                stops.append(self.model().counts.sum().item())

    plain = play(make(goei.CoreLearner, env, SEED, memory=memory), env, 250)
    press_in(*where, 8)
    assert play(agent := make(Stopped, env, SEED, memory=memory), env, 250) == plain
    assert len(stops) == 1 and stops[0] > 0
    assert len(agent.trials.actions) == 250


def test_a_compiled_run_that_is_stopped_in_a_refit_can_be_saved_and_run_on(press_in, tmp_path):
    agent = make(goei.CoreLearner, env := goei.ROMDP(), SEED)
    press_in(core_learner, "refit", 15)
    with pytest.raises(KeyboardInterrupt):
        goei.run(agent, env, 20_000, SEED)
    n_trials = len(agent.trials.actions)
    goei.save(agent, tmp_path / "agent")
    twins = agent, goei.load(tmp_path / "agent")
    first, second = (goei.run(twin, env, 2_000, SEED).trials for twin in twins)
    assert first.equals(second)
    assert [len(twin.trials.actions) for twin in twins] == [n_trials + 2_000] * 2


@pytest.mark.parametrize("name", ["rules", "episodes", "unused"])
def test_version_1_learners_open_whole(name, tmp_path):
    """Version 1 wrote these, and what it then answered for every observation. Never rewrite them.

    "rules" has two reward rules, and "episodes" four features, endings and cuts. Both have trials that
    came after their last refit.
    """
    expected = json.loads((FIXTURES / "expected-learners-1.json").read_text())[name]
    agent = goei.load(FIXTURES / f"CoreLearner-{name}-1.goei")
    goei.save(agent, tmp_path / "agent")
    space = agent.observations
    everything = [space.member(number) for number in range(space.count)]
    for own in agent, goei.load(tmp_path / "agent"):
        model = own.model()
        states = [model.state_of(seen) for seen in everything]
        assert (own.summary(), model.features) == (expected["summary"], expected["features"])
        assert states == expected["states"]
        assert model.action_values.values == pytest.approx(np.array(expected["action_values"]))
    trials = agent.trials
    found = {
        "seen": trials.rows[trials.before],
        "actions": trials.actions,
        "rewards": trials.rewards,
        "ended": trials.after < 0,
    }
    if name == "unused":
        assert not len(trials.actions)
    else:
        with np.load(FIXTURES / f"CoreLearner-{name}-trials-1.npz") as kept:
            assert all(np.array_equal(found[field], kept[field]) for field in found)
    agent.observe(everything[0], agent.act(everything[0]), 0.0, everything[-1])
    agent.refit()
    assert blocks(map(agent.model().state_of, everything)) == blocks(states)


@pytest.mark.parametrize(
    ("name", "version"),
    [("cards", 2), ("sorting", 2), ("numbers", 2), ("cards", 3), ("sorting", 3), ("sums", 3)],
)
def test_a_learner_of_a_later_version_opens_whole(name, version):
    """Releases 0.3.0 and 0.4.0 wrote these: masks, rules' own states, cuts with memory, and a sum."""
    expected = json.loads((FIXTURES / f"expected-learners-{version}.json").read_text())[name]
    agent = goei.load(FIXTURES / f"CoreLearner-{name}-{version}.goei")
    model, rewards = agent.model(), agent.trials.rewards
    assert (agent.summary(), model.features) == (expected["summary"], expected["features"])
    assert (len(rewards), rewards.sum()) == (expected["trials"], expected["reward"])
    assert [model.describe(state) for state in range(model.n_states)][:4] == expected["states"]
    assert np.nan_to_num(model.action_values.values) == pytest.approx(np.array(expected["action_values"]))
    agent.refit()
    assert agent.summary()["reward_rules"] == expected["summary"]["reward_rules"]
