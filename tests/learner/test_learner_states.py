"""The states and action values that `CoreLearner` finds, against exact bisimulation and value iteration."""

import numpy as np
import pytest
from gymnasium import spaces
from helpers import Cues
from learning import SEED, blocks, learn, shown

import goei
from goei._support.spaces import Features
from goei.learner.counts.trials import Trials, weighted
from goei.learner.settings import Settings
from goei.learner.states.partition import find_states
from goei.learner.states.signatures import count_links
from goei.model.questions import asking, keys_of
from goei.model.words import describe


def bisimulation(steps, pays):
    """Return the coarsest partition of an MDP. steps: [place, action, next place]. pays: [place, action]."""
    states = [0] * len(pays)
    while True:
        ahead = (steps @ np.eye(max(states) + 1)[states]).round(9)
        finer = blocks((pays[place].tobytes(), ahead[place].tobytes()) for place in range(len(pays)))
        if finer == states:
            return states
        states = finer


def value_iteration(steps, pays, discount):
    values = pays
    for _ in range(2_000):
        values = pays + discount * steps @ values.max(axis=1)
    return values


def sampled(steps, pays, n_trials, rng):
    """Yield trials from random places, in which what `steps` leaves out ends the episode."""
    starts, actions = (rng.integers(size, size=n_trials) for size in pays.shape)
    afters = (rng.random((n_trials, 1)) > steps.cumsum(axis=2)[starts, actions]).sum(axis=1)
    for place, action, after in zip(starts, actions, afters, strict=True):
        ended = after == len(pays)
        yield place, action, pays[place, action], after * (not ended), ended, not ended


def redundant_mdp(rng, n_cores, slip, copies=3):
    """Return an MDP in which few cores pay, and each has copies that lead to different copies of the next."""
    cores = np.eye(n_cores + 1)[rng.integers(n_cores + 1, size=(2, n_cores, 2))][..., :-1]
    cores = np.repeat(np.repeat((1 - slip) * cores[0] + slip * cores[1], copies, 0), copies, 2)
    among = rng.dirichlet(np.full(copies, 2.0), (n_cores * copies, 2, n_cores)).reshape(cores.shape)
    pays = np.zeros((n_cores, 2))
    pays[0, 0], pays[1, 1] = 1, -0.5
    return cores * among, np.repeat(pays, copies, 0)


@pytest.mark.parametrize("slip", [0.0, 0.3])
def test_the_states_are_the_coarsest_bisimulation_and_have_its_values(slip):
    found = 0
    for seed in range(SEED, SEED + 8):
        rng = np.random.default_rng(seed)
        steps, pays = redundant_mdp(rng, 6, slip)
        model = shown(sampled(steps, pays, 5_000, rng), len(pays), 2, discount=0.8).model()
        states = [model.state_of(place) for place in range(len(pays))]
        found += blocks(states) == bisimulation(steps, pays)
        values = value_iteration(steps, pays, 0.8)
        assert model.action_values.values[states] == pytest.approx(values, abs=0.3 if slip else 1e-3)
    assert found >= 7


@pytest.mark.parametrize("length", [3, 4, 5, 30])
def test_each_step_of_a_chain_is_a_state_though_only_the_last_pays(rng, length):
    steps, pays = np.zeros((length, 2, length)), np.zeros((length, 2))
    steps[:, 1], pays[:, 0], pays[-1, 1] = np.eye(length, k=1), 0.1, 1
    model = shown(sampled(steps, pays, 100 * length, rng), length, 2).model()
    assert model.n_states == length
    states = [model.state_of(place) for place in range(length)]
    assert model.action_values.values[states] == pytest.approx(value_iteration(steps, pays, 0.95), abs=1e-4)


def test_thousands_of_states_are_not_capped(rng):
    """Four actions lead to random places and pay one of 5 amounts, so no two places have one future."""

    class Patient(goei.CoreLearner):
        settings = Settings(shortest_wait=50_000)  # It refits only when asked, which saves time.

    n, agent = 2_500, Patient(spaces.Discrete(2_500), spaces.Discrete(4), SEED)
    ahead, pays = rng.integers(n, size=(n, 4)), rng.integers(5, size=(n, 4))
    for place, action in zip(*np.divmod(rng.permutation(12 * n) % (4 * n), 4), strict=True):
        agent.observe(place, action, pays[place, action], ahead[place, action])
    agent.refit()
    assert agent.summary()["states"] == n


def test_states_that_differ_only_in_noise_merge_though_they_predict_each_other(rng):
    cores = np.cumsum(rng.random(4_001) < 0.1) % 2
    seen = 2 * cores + np.arange(4_001) % 2
    model = shown(zip(seen[:-1], 0 * seen[1:], cores[1:], seen[1:], strict=True), 4, 1).model()
    assert blocks(map(model.state_of, range(4))) == [0, 0, 1, 1]


def test_cells_that_often_lead_to_themselves_share_a_state(rng):
    cores = np.cumsum(rng.random(6_001) < 0.05) % 2
    seen, paid = 2 * cores + (rng.random(6_001) < 0.1), 1.0 * (rng.random(6_000) < 0.3 + 0.4 * cores[1:])
    model = shown(zip(seen[:-1], 0 * seen[1:], paid, seen[1:], strict=True), 4, 1).model()
    assert blocks(map(model.state_of, range(4))) == [0, 0, 1, 1]
    assert min(map(model.probability_of, range(4))) > 0.99


@pytest.mark.parametrize(
    ("entering", "one_action", "expected"), [(0.5, 0, True), (0, 0, False), (0.5, 0.3, False)]
)
def test_reward_on_entry_is_assumed_only_on_clear_evidence(rng, entering, one_action, expected):
    seen, actions = np.cumsum(rng.random(6_001) < 0.3) % 2, rng.integers(4, size=6_000)
    paid = 1.0 * (rng.random(6_000) < 0.15 + entering * seen[1:] + one_action * (actions == 3))
    agent = shown(zip(seen[:-1], actions, paid, seen[1:], strict=True), 2, 4)
    assert agent.structure.finest.on_entry == expected


def test_observations_share_a_cell_just_if_their_answers_agree(rng):
    rows = np.column_stack(
        [rng.integers(2, size=(500, 70))[rng.integers(60, size=500)], rng.normal(size=500)]
    )
    questions = asking(*((feature, None) for feature in range(1, 70)), (70, -0.5), (70, 1.0))
    answers = [(*row[1:70], row[70] > -0.5, row[70] > 1) for row in rows]
    assert blocks(keys_of(questions, rows)) == blocks(answers)


def test_descriptions_hold_for_just_their_cells(rng):
    parts = {"x": spaces.Discrete(3), "y": spaces.Discrete(2), "z": spaces.Box(0, 9, ())}
    features, questions = Features(spaces.Dict(parts), "observation"), asking((0, None), (1, None))
    questions = asking(*questions.pairs(), (2, 0.5), (2, 1.5))
    rows = np.array(list(np.ndindex(3, 2, 3)))
    for inside in rng.random((40, len(rows))) < 0.5:
        words = describe(questions.answers(rows), inside, questions, features)
        words = words.replace("=", "==").replace("≤", "<=").replace("z[]", "z")
        assert [eval(words, dict(zip("xyz", row.tolist(), strict=True))) for row in rows] == inside.tolist()


def test_a_state_in_words():
    space = spaces.Dict(
        {"colour": spaces.Discrete(3), "side": spaces.Discrete(2), "id": spaces.Discrete(10**6)}
    )
    env = Cues(space, lambda seen, action, rng: action == (seen["colour"] == 2 and seen["side"] == 0))
    model = learn(env, 1_000)[0].model()
    assert model.describe(model.state_of({"colour": 2, "side": 0, "id": 5})) == "colour = 2 and side = 0"
    assert model.features == ["colour", "side"]


def test_sure_moves_are_split_further_from_a_coarse_start(rng):
    """The start has only what one action pays. How each observation is reached must not hide the rest."""
    n = 2_500
    ahead, pays = rng.integers(n, size=(n, 4)), rng.integers(5, size=(n, 4))
    seen, actions = np.divmod(np.arange(12 * n) % (4 * n), 4)
    levels, none = pays[seen, actions], np.zeros(12 * n, int)
    feature = np.arange(n)[:, None], np.array([n]), np.array([False])
    trials = Trials(*feature, 4, seen, ahead[seen, actions], actions, 1.0 * levels, none, none)
    events = weighted(trials, np.ones((12 * n, 1)), 0.0)
    links = count_links(trials, np.arange(n), levels, events, events)
    assert len(set(find_states(links, pays[:, 0].copy(), 3.0)[0])) == n
