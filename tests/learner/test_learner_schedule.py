"""When `CoreLearner` refits, and what a brief refit leaves alone."""

import math
from itertools import pairwise

import numpy as np
import pytest
from learning import SEED, chain_of, learn, shown, trials_of

import goei
from goei.learner import agent as core_learner
from goei.learner.refit import refit
from goei.learner.rules.chain import SHORTEST_BLOCK, one_rule
from goei.learner.schedule import has_doubled, wait_for
from goei.learner.search import Search
from goei.learner.settings import Settings
from goei.learner.states.abstraction import unmerged
from goei.learner.structure import Structure
from goei.model.questions import asking


def test_the_wait_lies_between_the_growth_and_a_doubling(rng):
    settings = Settings()
    for n_trials, held, untold in rng.integers(100, 10_000, (200, 3)).tolist():
        assert settings.growth * n_trials - 1 <= wait_for(n_trials, held, untold, settings) <= n_trials
    assert [wait_for(1_000, *own, settings) for own in [(0, 0), (400, 0), (0, 300)]] == [150, 400, 300]
    assert wait_for(1, 0, 0, settings) == settings.shortest_wait


def test_no_doubling_goes_unnoticed(rng):
    counts = np.cumsum(rng.integers(1, 50, 400)).tolist()
    full = [now for before, now in pairwise(counts) if has_doubled(now, before)]
    assert len(full) == int(math.log2(counts[-1])) - int(math.log2(counts[0]))
    assert all(has_doubled(2 * count, count) for count in counts)


@pytest.mark.parametrize(
    ("brief", "false_rule", "n_rules"), [(True, False, 1), (False, False, 2), (True, True, 2)]
)
def test_a_brief_refit_reconsiders_rules_only_if_there_are_several(rng, brief, false_rule, n_rules):
    """Two actions take turns to pay. The false rules hold on the first and the second half of the trials."""
    turn, actions, seen = np.arange(1_200) // 50 % 2, rng.integers(2, size=1_200), np.zeros(1_200, int)
    trials, one = trials_of(seen, actions, actions == turn, seen), one_rule(1_200)
    pays = chain_of(np.eye(2).repeat(600, axis=0)) if false_rule else one
    owners = (unmerged(asking(), trials.rows),) * len(pays.shares)
    search = Search(trials, Structure(owners, pays, one, np.zeros(0), asking()), Settings(), rng, brief=brief)
    found = refit(search).pays.weights.argmax(axis=1)
    assert found.max() + 1 == n_rules
    assert n_rules == 1 or abs(np.corrcoef(found, turn)[0, 1]) > 0.95


@pytest.mark.parametrize(("taken", "n_rules"), [(SHORTEST_BLOCK - 1, 1), (SHORTEST_BLOCK, 2)])
def test_the_empty_rule_joins_the_others_only_if_it_lasts(taken, n_rules):
    beliefs = np.repeat([[0.9, 0.1], [0.1, 0.9]], [20, taken], axis=0)
    weights = one_rule(100).carried(beliefs).weights
    assert weights.shape == (120 + taken, n_rules)
    assert weights.sum(axis=1) == pytest.approx(1)


@pytest.mark.parametrize("seed", range(SEED, SEED + 3))
@pytest.mark.parametrize("switch", ["reward", "transition"])
def test_a_new_rule_brings_a_refit_forward(monkeypatch, switch, seed):
    """By the switch at trial 5,000 the states have long held, and refits are thousands of trials apart."""
    times, begin = [], core_learner.begin

    def noting(structure, trials, *rest):
        times.append(len(trials.actions))
        return begin(structure, trials, *rest)

    monkeypatch.setattr(core_learner, "begin", noting)
    agent, _ = learn(goei.ROMDP("self", switch, 1), 6_000, seed)
    assert (
        times[-1] > 5_000
        and len(getattr(agent.structure, "pays" if switch == "reward" else "moves").shares) == 2
    )


def test_every_rule_in_the_summary_has_a_model_while_a_new_one_takes_over():
    agent, counts = shown([(0, 0, 0.0, 0), (0, 1, 1.0, 0)] * 200, 1, 2), []
    for action in [0, 1] * 10:
        agent.observe(0, action, 1.0 - action, 0)
        counts.append(agent.summary()["reward_rules"])
        assert agent.model((0, counts[-1] - 1)).n_reward_rules == counts[-1]
    assert (counts[0], counts[-1]) == (1, 2)
