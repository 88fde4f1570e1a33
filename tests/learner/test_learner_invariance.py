"""Changes to a task that must leave `CoreLearner`'s answer alone: its coding, units, jitter and clutter."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from helpers import Cues
from learning import SEED, blocks, late_reward, learn, places, shown, trials_of

from goei import tasks
from goei.learner.acting.bonus import upside
from goei.learner.counts.levels import reward_edges


@pytest.mark.parametrize(
    ("coding", "noise_bits"), [("index", 0), ("pair", 0), ("one-hot", 0), ("binary", 0), ("binary", 8)]
)
def test_rooms_are_learned_in_any_coding(coding, noise_bits):
    env = tasks.rooms(7, coding, noise_bits, seed=SEED)
    agent, history = learn(env, 5_000)
    assert late_reward(history) > 0.8 * env.unwrapped.best
    assert set(places(agent.model())) <= set(env.relevant)


@pytest.mark.parametrize(
    ("coding", "noise_bits"),
    [("features", 0), ("features", 40), ("index", 3), ("one-hot", 3), ("binary", 3)],
)
def test_the_states_are_the_same_in_any_coding_and_among_any_irrelevant_features(coding, noise_bits):
    env = tasks.Recoded(tasks.parity(2, 3, 0, noise=0.1), coding, noise_bits, SEED)
    model, (seen, info), pairs = learn(env, 2_500)[0].model(), env.reset(seed=SEED + 1), []
    for _ in range(200):
        pairs.append((model.state_of(seen), model.action_for(seen), info["right"]))
        seen, *_, info = env.step(0)
    states, actions, right = zip(*pairs, strict=True)
    assert (blocks(states), actions) == (blocks(right), right)
    assert set(places(model)) <= set(env.relevant)


@pytest.mark.parametrize(
    "make",
    [
        lambda: tasks.Jittered(tasks.parity(1, 3, 2), 0.5),
        lambda: tasks.card_sorting(seed=SEED),
        lambda: tasks.snake(10, seed=SEED),
    ],
)
def test_the_units_of_reward_change_no_action(make):
    """Powers of two rescale a number without rounding it. Until it is first paid, no unit can be known."""
    runs = [learn(tasks.Jittered(make(), scale=scale), 1_500)[1] for scale in (2.0**-100, 2.0**100)]
    assert runs[0].trials.action.equals(runs[1].trials.action)


@pytest.mark.parametrize(("scale", "offset"), [(1e-100, 0), (1e99, 0), (1, 1e6), (3, -50)])
def test_huge_tiny_and_shifted_rewards_give_the_same_states(scale, offset):
    def pay(seen, action, rng):
        return offset + scale * rng.normal(seen % 3 == action, 0.5)

    agent, history = learn(Cues(spaces.Discrete(9), pay, spaces.Discrete(3)), 2_500)
    assert blocks(map(agent.model().state_of, range(9))) == [0, 1, 2] * 3
    assert (late_reward(history) - offset) / scale > 0.85
    assert agent.model().rewards.values.max() == pytest.approx(offset + scale, abs=0.15 * scale)


@pytest.mark.parametrize("jitter", [1e-9, 0.01])
def test_jitter_costs_few_goals_on_the_cliff(jitter):
    plain, jittered = (
        np.mean([len(learn(env, 5_000, seed)[1].episodes) for seed in range(SEED, SEED + 4)])
        for env in (tasks.Jittered(gymnasium.make("CliffWalking-v1"), own) for own in (0, jitter))
    )
    assert jittered > 0.9 * plain > 200


@pytest.mark.parametrize("jitter", [0.0, 1e-9, 0.01, 0.1])
def test_jitter_does_not_shrink_the_prize(rng, jitter):
    """A step costs 1 and a blunder 10. A level that cuts through the jitter must not set the unit."""
    rewards, none = (
        rng.choice([-1.0, -10.0], 500, p=[0.9, 0.1]) + rng.normal(0, jitter, 500),
        np.zeros(500, int),
    )
    edges = np.append(reward_edges(rewards, none), np.inf)
    assert upside(trials_of(none, none, rewards, none), edges) == pytest.approx(1, abs=4 * jitter + 1e-9)


def test_jitter_does_not_keep_the_taxi_from_its_first_fare():
    env = tasks.Jittered(gymnasium.make("Taxi-v4"), 0.01)
    assert learn(env, 20_000, discount=0.99)[1].episodes.reward.tail(50).mean() > 5


def test_jitter_leaves_the_rules_of_card_sorting():
    agent, history = learn(tasks.Jittered(tasks.card_sorting(seed=SEED), 0.01), 4_000)
    assert agent.summary()["reward_rules"] == 3
    assert late_reward(history) > 0.92


def test_a_rare_jackpot_is_worth_more_than_a_small_sure_reward(rng):
    cues, actions = rng.integers(2, size=4_001), rng.integers(2, size=4_000)
    paid = np.where(actions == cues[:-1], 300.0 * (rng.random(4_000) < 0.02), rng.normal(1, 0.1, 4_000))
    agent = shown(zip(cues[:-1], actions, paid, cues[1:], strict=True), 2, 2)
    for choose in agent.act, agent.model().action_for:
        assert [choose(0), choose(1)] == [0, 1]
