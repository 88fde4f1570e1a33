"""What `CoreLearner` keeps between refits: the table against plain counting, and the filter of rules."""

from collections import Counter

import numpy as np
import pytest
from gymnasium import spaces
from learning import begun, chain_of, trials_of

from goei._support.spaces import Features
from goei.learner.acting.policy import Policy
from goei.learner.counts import table as tables
from goei.learner.rules.chain import forward


def entries_in(table, row):
    entry = table.first[row]
    while entry != tables.NO_ENTRY:
        yield entry
        entry = table.following[entry]


def test_the_table_matches_plain_counting(rng):
    table, counts = tables.new_table(7, 63, 3), np.zeros((7, 9, 3))
    for row, outcome, rule in rng.integers([6, 9, 3], size=(120, 3)):
        weight = rng.random()
        tables.add(table, row, outcome, rule, weight)
        counts[row, outcome, rule] += weight
    assert [tables.count_of(table, *place) for place in np.ndindex(7, 9, 3)] == pytest.approx(counts.ravel())
    assert table.totals == pytest.approx(counts.sum(axis=1))
    occurred = counts.any(axis=2)
    assert tables.room_in(table.entries) == 63 - occurred.sum()
    for row in range(7):
        assert sorted(table.outcomes[list(entries_in(table, row))]) == np.flatnonzero(occurred[row]).tolist()


def test_a_trial_is_counted_for_its_cell_and_for_its_state(rng):
    seen, actions, after = rng.integers([6, 2, 7], size=(400, 3)).T
    states = np.array([0, 0, 1, 1, 1, 2])
    online, cells = begun(trials_of(seen, actions, rng.random(400), after - 1), states)
    table, of_cells = online.tracker.transitions.table, np.append(0, cells)
    expected = Counter()
    for nodes in of_cells, np.append(0, 1 + states):
        expected.update(zip(nodes[1 + seen], actions, nodes[after], strict=True))
    found = {
        (row // 3, row % 3 - 1, table.outcomes[entry]): table.counts[entry, 0]
        for row in range(len(table.first))
        for entry in entries_in(table, row)
    }
    assert found == expected


@pytest.mark.parametrize("kind", ["pays", "moves"])
def test_the_online_filter_matches_the_forward_algorithm(rng, kind):
    """Three rules take turns. Each favours its own outcome, which is the reward or the next observation."""
    truth, (seen, actions) = np.arange(900) // 50 % 3, rng.integers([3, 2], size=(900, 2)).T
    outcomes = np.where(rng.random(900) < 0.7, (truth + seen + actions) % 3, rng.integers(3, size=900))
    other = rng.integers(3, size=900)
    rewards, after = (outcomes, other) if kind == "pays" else (other, outcomes)
    chain, known, new = chain_of(np.eye(3)[truth[:600]]), slice(600), slice(600, None)
    trials = trials_of(seen, actions, rewards, after).part(known)
    online, _ = begun(trials, np.arange(3), edges=np.array([0.5, 1.5]), **{kind: chain})
    policy = Policy(
        online, Features(spaces.Discrete(3), "observation"), Features(spaces.Discrete(2), "action")
    )
    belief, found = (online.tracker.rewards if kind == "pays" else online.tracker.transitions).belief, []
    for trial in zip(seen[new], actions[new], rewards[new], after[new], strict=True):
        found.append(belief.copy())
        policy.observe(*trial)

    counts = np.zeros((3, 3, 2, 3))
    np.add.at(counts, (truth[known], seen[known], actions[known], outcomes[known]), 1)
    counts += np.bincount(outcomes[known]) / 600
    chances = (counts / counts.sum(axis=3, keepdims=True)).reshape(3, -1)
    entries = np.tile(np.ravel_multi_index((seen, actions, outcomes), (3, 2, 3)), (3, 1)).astype(np.int32)
    # The last known trial is given an entry that only its own rule explains.
    chances, entries[:, 599] = np.column_stack([chances, chain.weights[-1]]), 18
    expected = forward(entries[:, 599:].copy(), chances, np.zeros(301, int), chain.hazards, chain.shares)[0]
    assert np.array(found) == pytest.approx(np.pad(expected[1:], ((0, 0), (0, 1))), abs=1e-3)
    assert np.mean(np.argmax(found, axis=1) == truth[new]) > 0.85
