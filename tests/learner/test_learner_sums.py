"""States that no single feature shows: weighted sums, labels in a Box, the full table and steering."""

import numpy as np
import pandas as pd
import pytest
from gymnasium import spaces
from learning import SEED, blocks

import goei
from goei._support.spaces import Features
from goei.learner.features.cuts import coarse_cuts
from goei.learner.features.sums import sum_cost
from goei.model.questions import Term, asking, keys_of
from goei.model.words import describe


def watching(space, rows, n_actions, pay, rng, terminated=False):
    """Return an agent that saw random actions on some `rows`, paid by `pay(trial, action)`, and refitted."""
    agent = goei.CoreLearner(space, spaces.Discrete(n_actions), SEED)
    for trial, action in enumerate(rng.integers(n_actions, size=len(rows) - 1).tolist()):
        agent.observe(rows[trial], action, float(pay(trial, action)), rows[trial + 1], terminated)
    agent.refit()
    return agent


def named(space, rows, cores, rng):
    """Return the model of a task in which naming the core pays."""
    return watching(space, rows, cores.max() + 1, lambda trial, action: action == cores[trial], rng).model()


def sums_in(model):
    return [subject for subject, _ in model.questions.pairs() if isinstance(subject, tuple)]


def test_a_sum_is_answered_as_a_matrix_product_would(rng):
    rows, numbers = np.column_stack([rng.normal(size=(300, 2)), rng.uniform(0, 2, 300)]), (1.0, 5.0, 6.0)
    questions = asking(
        ((Term(0, 2.0), Term(1, -1.0), Term(2, 0.5, np.array(numbers, float).tobytes())), 2.5), (1, 0.0)
    )
    total = rows[:, :2] @ [2, -1] + np.interp(rows[:, 2], [0, 1, 2], numbers) / 2
    expected = np.column_stack([rows[:, 1] > 0, total > 2.5])
    assert (questions.answers(rows) == expected).all()
    assert blocks(keys_of(questions, rows)) == blocks(map(tuple, expected))
    assert asking(*questions.pairs()).pairs() == questions.pairs()


def test_a_sum_reads_as_a_person_would_write_it():
    parts = {"a": spaces.Box(0, 9, ()), "b": spaces.Discrete(2), "c": spaces.Discrete(2, start=4)}
    questions = asking(((Term(0, 1.0), Term(1, -3.0), Term(2, 0.2)), 1.5))
    words = describe(
        np.c_[[0, 1]], np.array([0, 1], bool), questions, Features(spaces.Dict(parts), "observation")
    )
    assert words == "a − 3 × b + 0.2 × (c = 5) > 1.5"


def test_the_cost_of_a_sum_counts_the_sums_like_it():
    """Two of 12 features can be chosen in 66 ways, and each has 6 weights from −3 to 3."""
    assert np.exp(sum_cost(np.array([3, -0.02]), 12)) == pytest.approx(66 * 6 * 6)


@pytest.mark.parametrize("scale", [1, 1e-9, 1e9])
def test_a_comparison_of_two_numbers_is_one_question(rng, scale):
    rows = scale * rng.uniform(60, 90, (1_500, 8))
    model = named(spaces.Box(0, np.inf, (8,), float), rows, 1 * (rows[:, 2] > rows[:, 5]), rng)
    assert {model.describe(state) for state in range(model.n_states)} == {
        f"observation[2] − observation[5] {sign} 0" for sign in ">≤"
    }
    assert model.features == ["observation[2]", "observation[5]"]


def noisy_copies(rng, n_rows):
    cores = rng.integers(4, size=n_rows)
    copies = np.repeat(np.column_stack([cores % 2, cores // 2]), 15, axis=1) ^ (
        rng.random((n_rows, 30)) < 0.2
    )
    return np.column_stack([copies, rng.integers(2, size=(n_rows, 10))]).astype(np.int8), cores


def test_noisy_copies_are_pooled_as_a_majority_vote_would_and_survive_a_save(rng, tmp_path):
    rows, cores = noisy_copies(rng, 2_500)
    agent = watching(spaces.MultiBinary(40), rows, 4, lambda trial, action: action == cores[trial], rng)
    goei.save(agent, tmp_path / "agent.goei")
    model = goei.load(tmp_path / "agent.goei").model()
    assert model.questions.pairs() == agent.model().questions.pairs()
    assert (model.n_states, len(sums_in(model))) == (4, 2)
    rows, cores = noisy_copies(rng, 1_000)
    votes = (rows[:, :15].sum(axis=1) > 7) + 2 * (rows[:, 15:30].sum(axis=1) > 7)
    assert np.mean([model.action_for(row) for row in rows] == cores) > 0.97 * np.mean(votes == cores)


def test_rotated_states_are_found(rng):
    cores = rng.integers(4, size=3_000)
    hidden = rng.normal(size=(3_000, 12))
    hidden[:, :2] = 0.25 * hidden[:, :2] + 2 * np.column_stack([cores % 2, cores // 2])
    rows = hidden @ np.linalg.qr(rng.normal(size=(12, 12)))[0]
    model = named(spaces.Box(-99, 99, (12,), float), rows[:2_000], cores[:2_000], rng)
    assert model.n_states == 4
    assert np.mean([model.action_for(row) for row in rows[2_000:]] == cores[2_000:]) > 0.95


@pytest.mark.parametrize("kind", ["a threshold", "a corner", "two bits", "nothing"])
def test_no_sum_is_used_where_single_features_serve(rng, kind):
    rows = rng.random((2_000, 6))
    rows[:, 3:] = rows[:, 3:].round()
    cores = {
        "a threshold": rows[:, 0] > 0.4,
        "a corner": (rows[:, 0] > 0.4) & (rows[:, 1] > 0.3),
        "two bits": rows[:, 3] * rows[:, 4] > 0,
        "nothing": rng.random(2_000) < 0.5,
    }[kind]
    model = named(spaces.Box(0, 1, (6,), float), rows, 1 * cores, rng)
    assert not sums_in(model)
    assert model.n_states == 1 + (kind != "nothing")


@pytest.mark.parametrize("values", [[0, 1, 2, 3, 4, 5, 6], [0.1, 0.2, 0.25, -0.5, 0.7, 1.5, 1.75]])
def test_few_values_in_a_box_are_labels(rng, values):
    codes = rng.integers(7, size=(1_000, 2))
    model = named(spaces.Box(-9, 9, (2,), float), np.array(values, float)[codes], codes[:, 1] % 2, rng)
    odd = ", ".join(map(str, sorted(values[1::2])))
    assert model.describe(model.state_of([values[0], values[1]])) == f"observation[1] in {{{odd}}}"


def test_a_coarse_cut_falls_between_uneven_clusters(rng):
    columns = (rng.random((500, 1)) < [0.05, 0.5, 0.9]) + 0.05 * rng.normal(size=(500, 3))
    assert coarse_cuts(columns) == pytest.approx(0.5, abs=0.1)


def test_the_full_table_finds_a_parity_too_wide_for_any_set(rng):
    rows = rng.integers(2, size=(1_500, 6), dtype=np.int8)
    model = named(spaces.MultiBinary(6), rows, rows[:, :4].sum(axis=1) % 2, rng)
    assert (model.n_states, len(model.features)) == (2, 4)


@pytest.mark.parametrize(("n_actions", "n_states"), [(3, 3), (1, 9)])
def test_what_actions_cannot_change_makes_no_state_unless_there_is_no_choice(rng, n_actions, n_states):
    """A queue of two suits, of which the older sets the reward."""
    suits = rng.integers(3, size=2_000)
    rows = np.column_stack([suits[:-1], suits[1:]])
    agent = watching(spaces.MultiDiscrete([3, 3]), rows, n_actions, lambda t, a: (suits[t] + a) % 3, rng)
    assert agent.model().n_states == n_states


@pytest.mark.parametrize("extreme", [-1e3, 1e6])
def test_one_extreme_reward_hides_nothing(rng, extreme):
    rows, noise = rng.integers(2, size=(1_500, 4), dtype=np.int8), 0.5 * rng.normal(size=1_500)

    def pay(trial, action):
        return noise[trial] + (extreme if action == 2 else action == rows[trial, 1])

    model = watching(spaces.MultiBinary(4), rows, 3, pay, rng).model()
    assert (model.n_states, model.features) == (2, ["observation[1]"])


def test_a_sum_in_a_log_weighs_the_numbers_and_not_their_ranks(rng, tmp_path):
    frame = pd.DataFrame({"first": rng.uniform(60, 90, 2_000), "second": rng.normal(75, 12, 2_000)})
    frame["side"] = rng.integers(2, size=2_000)
    frame["reward"] = 1 * (frame.side == (frame["first"] > frame.second))
    goei.save(goei.fit(frame, ["first", "second"], action="side", reward="reward"), tmp_path / "fit.goei")
    fitted = goei.load(tmp_path / "fit.goei")
    assert fitted.n_states == 2
    assert fitted.describe(fitted.state_of({"first": 70.5, "second": 70.4})) == "first − second > 0"
    assert fitted.describe(fitted.state_of({"first": 70.4, "second": 70.5})) == "first − second ≤ 0"


def test_one_order_of_cards_for_everyone_makes_no_states(rng):
    deck = rng.permutation(np.indices((3, 3, 3)).reshape(3, -1).T)
    frame = pd.DataFrame(np.tile(deck, (40, 1)), columns=["colour", "form", "number"])
    # People often sort by form, so their choices foretell the next card, though they do not change it.
    frame["pile"] = np.where(rng.random(len(frame)) < 0.5, frame.form, rng.integers(3, size=len(frame)))
    frame = frame.assign(reward=1 * (frame.pile == frame.colour), who=frame.index // 54)
    fitted = goei.fit(frame, ["colour", "form", "number"], action="pile", reward="reward", person="who")
    assert (fitted.n_states, fitted.features) == (3, ["colour"])
