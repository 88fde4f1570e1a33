"""Counts and their evidence: the currency in which every choice of structure is made.

Outcomes are counted in contexts. Each context has its own unknown distribution, with a Dirichlet prior.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import gammaln

from goei._support.compiled import Array, inner, kernel
from goei._support.index import number


class Events(NamedTuple):
    """Trials as (context, outcome) pairs, of which each that occurs is an entry.

    entries: [trial]. contexts: [entry], numbered from 0. priors: [entry], which add up to at most 1 in a
    context.
    """

    entries: Array
    contexts: Array
    priors: Array


def tabulate(contexts: Array, outcomes: Array) -> Events:
    """Number the pairs of `contexts` [trial] and `outcomes` [trial]. An outcome of −1 was not seen.

    The prior of an outcome is its share of all the trials, so evidence measures what the contexts add.
    """
    shares = np.bincount(outcomes + 1, minlength=1).astype(float)
    shares[1:] /= max(shares[1:].sum(), 1)
    shares[0] = 1.0  # Unseen outcomes have a context of their own, in which they are certain.
    entries, keys = number(np.where(outcomes < 0, 0, (contexts + 1) * len(shares) + outcomes + 1))
    return Events(entries, number(keys // len(shares))[0], shares[keys % len(shares)])


def evidence(events: Events, counts: Array, strengths: Array | float = 1.0) -> float:
    """Return the log probability of the `counts` [entry], with each context's distribution summed out.

    strengths: [context], the sum of the priors in each.
    """
    priors, totals = events.priors, np.bincount(events.contexts, counts)
    of_entries = gammaln(priors + counts) - gammaln(priors)
    of_contexts = gammaln(strengths + totals) - gammaln(strengths)
    return float(of_entries.sum() - of_contexts.sum())


def evidence_of(events: Events, weights: Array | None = None) -> float:
    """Return the evidence of trials that count for `weights` [trial] each."""
    return evidence(events, np.bincount(events.entries, weights))


@inner
def posterior_mean(count: Any, total: Any, prior: Any) -> Any:
    """Return the probability that a rule gives an outcome, from its `count` among its context's `total`."""
    return (count + prior) / (total + 1)


def predictive(events: Events, counts: Array) -> Array:
    """Return the posterior probability [entry] of each outcome in its context."""
    return posterior_mean(counts, np.bincount(events.contexts, counts)[events.contexts], events.priors)


@kernel
def concentration(contexts: Array, counts: Array, shares: Array, most: float) -> float:
    """Return the prior counts α that best explain how often two trials of one context differ.

    contexts, counts: [entry], grouped by context. shares: [entry], the chance of its outcome at large.

    Under the prior they differ α / (1 + α) times as often as two trials at large do. So α is small in a
    world where one try tells all.
    """
    differing, expected, first = 0.0, 0.0, 0
    while first < len(counts):
        total, squares, others, last = 0.0, 0.0, 0.0, first
        while last < len(counts) and contexts[last] == contexts[first]:
            total, squares = total + counts[last], squares + counts[last] * counts[last]
            others += counts[last] * (1 - shares[last])
            last += 1
        if total > 1:
            differing, expected = differing + total - squares / total, expected + others * (1 - 1 / total)
        first = last
    return min(most, (differing + 0.5) / (max(expected - differing, 0.0) + 0.5))


@kernel
def log_rising(start: float, count: float) -> float:
    """Return ln Γ(start + count) − ln Γ(start), the log of start × (start + 1) × … for `count` factors."""
    if count == 0:
        return 0.0
    if count > 8 or count != int(count):
        return math.lgamma(start + count) - math.lgamma(start)
    product = 1.0
    for step in range(int(count)):
        product *= start + step
    return math.log(product)


@kernel
def in_some_contexts(gains: Array, views: Array, view: int) -> float:
    """Return the log Bayes factor for a difference that may show in only some contexts of one view.

    gains: [context], the log Bayes factor in each, or 0 where there is no evidence. views: [context].

    Two states may differ under one action alone, and their agreement under the others must not hide that. So
    the difference shows in a context with a chance of 1, 1/4, 1/16 and so on, and we average over those.
    """
    best, total, n_chances, chance, n_contexts = -np.inf, 0.0, 0, 1.0, 1
    while 2 * chance * n_contexts >= 1:
        log_factor, product, n_contexts = 0.0, 1.0, 0
        for context in range(len(gains)):
            gain = gains[context]
            if gain != 0 and views[context] == view:
                n_contexts += 1
                if chance == 1 or gain > 30:
                    log_factor += gain + math.log(chance)
                else:
                    product *= 1 - chance + chance * math.exp(gain)
                if not 1e-200 < product < 1e200:
                    log_factor, product = log_factor + math.log(product), 1.0
        log_factor += math.log(product)
        top = max(best, log_factor)
        best, total = top, total * math.exp(best - top) + math.exp(log_factor - top)
        n_chances, chance = n_chances + 1, chance / 4
    return best + math.log(total / n_chances)


@kernel
def in_any_view(gains: Array, views: Array, n_views: int) -> float:
    """Return the log Bayes factor for a difference in any of the first `n_views`.

    A trial's reward and its next state can say the same thing, so their factors are averaged, not multiplied.
    """
    best, total, n_used = -np.inf, 0.0, 0
    for view in range(n_views):
        log_factor = in_some_contexts(gains, views, view)
        if log_factor != 0:
            top = max(best, log_factor)
            best, total, n_used = top, total * math.exp(best - top) + math.exp(log_factor - top), n_used + 1
    return best + math.log(total / n_used) if n_used else 0.0
