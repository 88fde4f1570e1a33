"""What the tests of `CoreLearner` share. They use seeds from 1,000, and the benchmarks those below."""

import math
from dataclasses import replace

import numpy as np
from gymnasium import spaces
from helpers import train

import goei
from goei.learner.acting.online import begin
from goei.learner.counts.trials import Trials
from goei.learner.rules.chain import Chain, one_rule
from goei.learner.settings import Settings
from goei.learner.states.abstraction import unmerged
from goei.learner.structure import Structure
from goei.model.questions import asking

SEED = 1_000


def learn(env, trials, seed=SEED, **settings):
    """Return a `CoreLearner` that has played some trials, and their history."""
    return train(goei.CoreLearner, env, trials, seed, **settings)


def late_reward(history):
    """Return the mean reward over the last quarter of a run."""
    rewards = history.by_trial["reward"]
    return rewards[-len(rewards) // 4 :].mean()


def places(model):
    """Return the places of the features that a model uses."""
    return [model.observations.names.index(name) for name in model.features]


def urn(outcomes, prior):
    """Return the log probability of outcomes drawn one by one from Pólya's urn."""
    counts, total = np.array(prior, float), 0.0
    for outcome in outcomes:
        total += math.log(counts[outcome] / counts.sum())
        counts[outcome] += 1
    return total


def blocks(labels):
    """Return a partition in a form that does not depend on how its parts are numbered."""
    numbers = {}
    return [numbers.setdefault(label, len(numbers)) for label in labels]


def shown(trials, n_observations, n_actions, **settings):
    """Return an agent that was shown `trials`, each the arguments of `observe`, and then refitted."""
    agent = goei.CoreLearner(spaces.Discrete(n_observations), spaces.Discrete(n_actions), SEED, **settings)
    for trial in trials:
        agent.observe(*trial)
    agent.refit()
    return agent


def trials_of(seen, actions, rewards, after, offers=0):
    """Return trials among numbered observations, in which an `after` of −1 is an ending."""
    n_seen, zeros = max(seen.max(), after.max()) + 1, np.zeros(len(seen), np.int64)
    space = np.arange(n_seen)[:, None], np.array([n_seen]), np.array([False]), int(actions.max()) + 1
    by_trial = (np.array(own) for own in (seen, after, actions, 1.0 * rewards, zeros, zeros + offers))
    return Trials(*space, *by_trial)


def chain_of(weights):
    """Return the rules that held with some `weights` [trial, rule], with unequal shares."""
    shares = 1.0 + np.arange(weights.shape[1])
    return Chain(weights, np.array([0.03, 0.5, 1.0]), shares / shares.sum())


def begun(trials, states, discount=0.9, on_entry=False, masks=None, held=None, **parts):
    """Return the agent's arrays when told the `states` [observation], and each observation's node.

    With `held` None there is no bonus. parts: fields of the `Structure`.
    """
    one, questions = one_rule(len(trials.actions)), asking((0, None))
    own = replace(unmerged(questions, trials.rows), states=states, of_rows=states, on_entry=on_entry)
    structure = replace(Structure((), one, one, np.zeros(0), questions), **parts)
    structure = replace(structure, abstractions=(own,) * len(structure.pays.shares))
    masks = np.ones((1, trials.n_actions), bool) if masks is None else masks
    online = begin(structure, trials, masks, discount, held, Settings(), np.random.default_rng(SEED))
    return online, online.tracker.nodes.first_cell + np.arange(len(trials.rows))
