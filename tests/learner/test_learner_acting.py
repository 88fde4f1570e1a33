"""How `CoreLearner` acts: the planner against exact solutions, the bonus, and the greedy policy."""

import copy
import pickle

import numba
import numpy as np
import pytest
from gymnasium import spaces
from helpers import make
from learning import SEED, begun, chain_of, late_reward, learn, shown, trials_of
from quantecon.markov import DiscreteDP

import goei
from goei import tasks
from goei.learner.acting import bellman, planner
from goei.learner.acting import bonus as bonuses
from goei.learner.acting.online import plan_of

STATES = np.array([0, 0, 1, 1, 1, 2, 3, 3])

# In the package only kernels call these, so here each gets a way in from Python.
solve = numba.njit(lambda *arguments: planner.solve(*arguments))
advantage = numba.njit(lambda *arguments: bellman.advantage(*arguments))
back_up_cell = numba.njit(lambda *arguments: bellman.back_up_cell(*arguments))


def wander(rng, ending=0.0, n_trials=2_000):
    """Return random tries of 3 actions in 8 observations, each with odds and a mean reward of its own."""
    seen, actions = rng.integers([8, 3], size=(n_trials, 2)).T
    odds = rng.dirichlet(np.full(8, 0.4), (8, 3)).cumsum(axis=2)[seen, actions]
    after = (odds < rng.random((n_trials, 1))).sum(axis=1)
    after[rng.random(n_trials) < (2 * ending * rng.random((8, 3)))[seen, actions]] = -1
    return trials_of(seen, actions, rng.normal(rng.normal(size=(8, 3))[seen, actions], 0.3), after)


def exact(trials, states, discount):
    """Return the action values [state, action] of the empirical model, by policy iteration."""
    n_states = states.max() + 1
    place = states[trials.before], trials.actions
    counts, paid = np.zeros((n_states + 1, 3, n_states + 1)), np.zeros((n_states + 1, 3))
    np.add.at(counts, (*place, np.append(states, n_states)[trials.after]), 1)
    np.add.at(paid, place, trials.rewards)
    counts[-1, :, -1] = 1  # The end leads to itself, and pays nothing.
    tries = counts.sum(axis=2)
    rewards, moves = np.where(tries > 0, paid / tries.clip(1), -np.inf), counts / tries.clip(1)[..., None]
    return (rewards + discount * moves @ DiscreteDP(rewards, moves, discount).solve().v)[:-1]


def solved(online, times=300, rules=(0, 0)):
    """Return a plan. Each solution stops when it is close enough, and the next goes on from there."""
    plan = plan_of(online, *rules)
    for _ in range(times):
        solve(plan, 1e7)
    return plan


def of_cells(plan, cells):
    """Return the action values [cell, action]."""
    leads = [[advantage(plan, cell, action)[0] for action in range(3)] for cell in cells]
    return plan.values[plan.facts["state"][cells], None] + leads


@pytest.mark.parametrize(("discount", "ending"), [(0.0, 0), (0.9, 0), (0.9, 0.2), (0.9999, 0.2)])
def test_the_states_values_match_policy_iteration(rng, discount, ending):
    trials = wander(rng, ending)
    plan = solved(begun(trials, STATES, discount)[0])
    assert plan.estimates["value"][1:] == pytest.approx(exact(trials, STATES, discount))


@pytest.mark.parametrize("discount", [0.5, 0.95, 0.9999])
@pytest.mark.parametrize("ending", [0, 0.1])
def test_one_solution_is_close_enough_to_choose_by(rng, discount, ending):
    for _ in range(5):
        trials, states = wander(rng, ending), np.arange(8)
        found, expected = solved(begun(trials, states, discount)[0], 1), exact(trials, states, discount)
        chosen = expected[states, found.estimates["value"][1:].argmax(axis=1)]
        assert chosen == pytest.approx(expected.max(axis=1), abs=0.01 * np.ptp(expected))


def test_each_pair_of_rules_has_the_values_of_its_own_trials(rng):
    first, second = wander(rng, 0.1), wander(rng, 0.1)
    fields = ("before", "actions", "rewards", "after")
    both = trials_of(*(np.append(getattr(first, name), getattr(second, name)) for name in fields))
    chain = chain_of(np.eye(2).repeat(2_000, axis=0))
    online, _ = begun(both, STATES, pays=chain, moves=chain)
    for rule, own in enumerate((first, second)):
        assert solved(online, rules=(rule, rule)).estimates["value"][1:] == pytest.approx(
            exact(own, STATES, 0.9)
        )


def test_a_plan_does_not_count_on_a_forbidden_action(rng):
    """Every reward is a loss, so an action that was never tried would be the way out."""
    trials, masks = wander(rng), np.array([[1, 1, 1], [0, 1, 1], [1, 0, 0], [1, 1, 0]], bool)
    trials = trials._replace(rewards=trials.rewards - 10, offers=STATES[trials.before])
    trials = trials.part(masks[trials.offers, trials.actions])
    expected = exact(trials, STATES, 0.9).max(axis=1)
    assert solved(begun(trials, STATES, masks=masks)[0]).values[1:5] == pytest.approx(expected)
    # Nor does the hope of the untried: after this many tries the bonus adds next to nothing.
    hopeful = solved(begun(trials, STATES, masks=masks, held=0)[0]).values[1:5]
    assert hopeful == pytest.approx(expected, abs=1)


def test_reward_on_entry_is_pooled_over_the_ways_in(rng):
    trials = wander(rng, 0.1)
    entered = np.append(STATES, 4)[trials.after]
    trials = trials._replace(rewards=rng.normal(entered, 3))
    means = np.bincount(entered, trials.rewards) / np.bincount(entered)
    found = solved(begun(trials, STATES, on_entry=True)[0]).estimates["value"][1:]
    assert found == pytest.approx(exact(trials._replace(rewards=means[entered]), STATES, 0.9))
    assert found != pytest.approx(exact(trials, STATES, 0.9), abs=0.05)


@pytest.mark.parametrize("ending", [0, 0.2])
@pytest.mark.parametrize(("kappa", "states"), [(0.0, np.arange(8)), (np.inf, STATES)])
def test_cells_are_states_of_their_own_at_a_kappa_of_0_and_nothing_at_infinity(rng, ending, kappa, states):
    trials = wander(rng, ending)
    online, cells = begun(trials, STATES)
    plan = solved(online)
    plan.outlook["kappa"] = kappa
    for cell in np.tile(cells, 200):
        back_up_cell(plan, cell)
    assert of_cells(plan, cells) == pytest.approx(exact(trials, states, 0.9)[states], abs=1e-6)


@pytest.mark.parametrize(("within", "among"), [(1, 0.5), (2, 0.5), (0.1, 1)])
def test_kappa_is_the_variance_within_cells_over_that_among_them(rng, within, among):
    seen, actions = rng.integers([200, 3], size=(20_000, 2)).T
    rewards = rng.normal(rng.normal(0, among, (200, 3))[seen, actions], within)
    online, _ = begun(trials_of(seen, actions, rewards, 0 * seen - 1), np.arange(200) % 2)
    assert solved(online, 2).outlook["kappa"] == pytest.approx((within / among) ** 2, rel=0.25)


def test_a_discount_of_1_prefers_the_larger_reward_however_late():
    """Action 0 takes 0.9 and ends. Action 1 goes on, and pays 1 after thirty steps."""
    rows = [(step, 0, 0.9, 0, True) for step in range(30)] + [(step, 1, 0.0, step + 1) for step in range(29)]
    rows = [*rows, (29, 1, 1.0, 0, True)] * 20
    assert [shown(rows, 30, 2, discount=discount).greedy().act(0) for discount in (0.99, 1)] == [0, 1]


def urns(rng, alpha, n_urns, n_draws):
    """Return draws [urn, draw] from Pólya's urns, in which each new colour is a number from 0 to 1."""
    draws = rng.random((n_urns, n_draws))
    for draw in range(1, n_draws):
        old = np.flatnonzero(rng.random(n_urns) < draw / (alpha + draw))
        draws[old, draw] = draws[old, rng.integers(draw, size=len(old))]
    return draws


@pytest.mark.parametrize("alpha", [0.1, 1.0])
@pytest.mark.parametrize("tries", [0, 1, 5])
def test_news_is_the_mean_share_that_a_new_outcome_takes_after_one_more_try(rng, alpha, tries):
    draws = urns(rng, alpha, 200_000, tries + 1)
    unseen = (draws[:, :, None] != draws[:, None, :tries]).all(axis=2)
    assert bonuses.news(alpha, float(tries)) == pytest.approx(unseen.mean(), rel=0.05)


@pytest.mark.parametrize("alpha", [0.0, 0.05, 0.3, 0.8])
def test_the_concentration_of_polyas_urns_is_recovered(rng, alpha):
    after, seen = (5 * urns(rng, alpha, 3_000, 6)).astype(int).ravel(), np.arange(3_000).repeat(6)
    online, _ = begun(trials_of(seen, 0 * seen, 0 * seen, after), np.zeros(3_000, int))
    assert bonuses.concentration(online.tracker) == pytest.approx(alpha, rel=0.15, abs=1e-3)


def test_a_states_bonus_shrinks_with_tries_and_stops_at_the_even_share_and_the_best_outcome(rng):
    tries = np.arange(1.0, 60)
    for alpha, optimism, variance, shortfall in rng.exponential(size=(50, 4)):
        bonus = bonuses.NO_BONUS._replace(alpha=min(alpha, 1.0), optimism=optimism)
        found = np.array([bonuses.state_bonus(bonus, n, 40.0, variance, shortfall) for n in tries])
        assert ((found > 0) == (tries < 40)).all()
        assert (found <= shortfall).all() and (np.diff(found) <= 0).all()
        assert bonuses.state_bonus(bonus, 1.0, 40.0, variance, -shortfall) == 0
        assert bonuses.state_bonus(bonuses.NO_BONUS, 1.0, 40.0, variance, shortfall) == 0


@pytest.mark.parametrize("ending", [0, 0.2])
def test_a_hopeful_value_lies_between_the_plain_one_and_the_highest_reward_for_ever(rng, ending):
    trials = wander(rng, ending, 150)
    plain, hopeful = (solved(begun(trials, STATES, held=held)[0]).values[1:5] for held in (None, 0))
    assert (plain < hopeful).all() and (hopeful <= trials.rewards.max() / (1 - 0.9)).all()


def test_three_failures_do_not_end_the_hope_in_an_action():
    """They show no variance. Yet an action that pays 8 times in 10 starts so once in 125 runs."""
    actions, rewards = np.repeat([0, 0, 1], [700, 300, 3]), np.repeat([1.0, 0.0, 0.0], [700, 300, 3])
    online, _ = begun(trials_of(0 * actions, actions, rewards, 0 * actions - 1), np.zeros(1, int), held=0)
    known, unlucky = solved(online).estimates["value"][1]
    assert known == pytest.approx(0.7) and known < unlucky < 1


def test_a_cell_that_knows_better_does_not_collect_the_bonus_of_its_state(rng):
    """Otherwise a loop through the cell could earn that bonus on every turn, and outbid all exploring."""
    trials = wander(rng, 1.0)
    trials = trials._replace(after=0 * trials.after - 1).part(
        (trials.actions > 0) | (rng.random(2_000) < 0.2)
    )
    online, cells = begun(trials, STATES, held=0)
    plan = solved(online)
    assert (plan.estimates["value"][1:, 0] > plan.estimates["mean"][1:, 0]).all()
    plan = plan._replace(bonus=bonuses.NO_BONUS)  # The states keep theirs, and cells get none.
    plan.outlook["kappa"] = 0.0
    assert of_cells(plan, cells) == pytest.approx(exact(trials, np.arange(8), 0.9))


@pytest.mark.parametrize("discount", [0.9, 0.9999])
@pytest.mark.parametrize("laps", [1, 5, 50])
def test_no_loop_collects_the_prize_more_than_once(discount, laps):
    seen = np.arange(3 * laps) % 3
    online, cells = begun(
        trials_of(seen, 0 * seen, 0 * seen, (seen + 1) % 3), np.zeros(3, int), discount, held=0
    )
    values = solved(online).values[cells]
    assert (values > 0).all() and (values <= online.bonus.prize * (1 + 1e-9)).all()


@pytest.mark.parametrize("seed", range(SEED, SEED + 5))
def test_a_known_loss_is_seldom_taken(seed):
    _, history = learn(tasks.known_loss(100, seed), 3_000, seed)
    assert 1 <= np.count_nonzero(history.by_trial["reward"] == -100) <= 10
    assert late_reward(history) > 0.6


def test_the_greedy_policy_learns_nothing():
    policy = shown([(0, action, 1.0 - action, 0) for action in (0, 1)] * 30, 1, 2).greedy()
    for action in [0, 1] * 500:
        policy.observe(0, action, 50.0 * action, 0)
    assert {policy.act(0) for _ in range(20)} == {0}


def test_the_greedy_policy_follows_the_rules_that_it_knows():
    """One rule for all trials would sort half of the cards."""
    agent, history = learn(env := tasks.card_sorting(seed=SEED), 6_000)
    assert goei.evaluate(agent, env, 3_000, SEED + 1).by_trial["reward"].mean() > 0.95 * late_reward(history)


def steps(policy, env, n_trials, between=lambda policy: policy):
    """Return the actions and rewards [trial] of a policy, which `between` may replace before each trial."""
    (seen, info), played = env.reset(seed=SEED), []
    for _ in range(n_trials):
        policy, mask = between(policy), info.get("action_mask")
        action = policy.act(seen, mask)
        assert mask is None or mask[action]
        after, reward, terminated, truncated, info = env.step(action)
        policy.observe(seen, action, reward, after, terminated, truncated)
        seen, info = env.reset() if terminated or truncated else (after, info)
        played.append((action, reward))
    return played


@pytest.mark.parametrize("n_trials", [0, 1, 1_500])
@pytest.mark.parametrize(
    ("env", "memory"),
    [(tasks.card_sorting(seed=SEED), 0), (tasks.Corridor(2, seed=SEED), 3), (tasks.Geier("number"), 1)],
    ids=["rules", "memory", "masks"],
)
def test_a_greedy_policy_that_is_copied_or_pickled_carries_on(env, memory, n_trials):
    agent = make(goei.CoreLearner, env, SEED, memory=memory)
    steps(agent, env, n_trials)
    plain = steps(agent.greedy(), env, 80)
    assert steps(agent.greedy(), env, 80, lambda policy: pickle.loads(pickle.dumps(policy))) == plain
    assert steps(agent.greedy(), env, 80, copy.deepcopy) == plain


def test_the_greedy_policy_takes_the_best_action_that_is_allowed():
    policy = shown([(0, action, -action, 0) for action in range(3)] * 30, 1, 4).greedy()
    masks = None, [0, 1, 1, 0], [0, 0, 1, 0], [0, 0, 0, 1], None
    assert [policy.act(0, mask and np.array(mask)) for mask in masks] == [0, 1, 2, 3, 0]


def test_before_any_trial_the_greedy_policy_favours_no_action():
    policy, actions = goei.CoreLearner(spaces.Discrete(2), spaces.Discrete(3), SEED).greedy(), []
    for _ in range(600):
        actions.append(policy.act(0))
        policy.observe(0, actions[-1], actions[-1], 1)
    assert np.bincount(actions) == pytest.approx([200] * 3, abs=40)
