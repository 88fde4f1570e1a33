"""Expectations and evidence under Dirichlet distributions."""

import math

import numpy as np

from goei.compiled import Array, kernel, lean

# A count or a belief below this is taken for zero.
NOTHING = 1e-12


@lean
def digamma(x: float) -> float:
    """Return ψ(x) for x > 0, to about ten digits."""
    shift = 0.0
    if x < 6:
        # ψ(x) = ψ(x + 6) − Σ 1 / (x + i) for i < 6, summed in pairs so as to divide once.
        pair = x * (x + 5)
        shift = (2 * x + 5) * (3 * pair * pair + 20 * pair + 24) / (pair * (pair + 4) * (pair + 6))
        x += 6
    inverse = 1 / x
    square = inverse * inverse
    series = square * (1 / 12 - square * (1 / 120 - square * (1 / 252 - square * (1 / 240 - square / 132))))
    return math.log(x) - inverse / 2 - series - shift


@lean
def exp_digamma(x: float) -> float:
    """Return exp ψ(x) for x > 0, to about ten digits, several times faster than by way of `digamma`.

    It is close to x − 1/2. The rest is a ratio of polynomials, fitted by least squares for x ≥ 1.
    """
    factor = 1.0
    if x < 1:
        factor, x = math.exp(-1 / x), x + 1  # ψ(x) = ψ(x + 1) − 1 / x
    numerator = (((1 / 24 * x + 0.1353675292111) * x + 0.1838703410999) * x + 0.1535758269947) * x
    denominator = (((x + 2.7488269725635) * x + 2.9424621849306) * x + 2.0595086905103) * x + 0.4569952411993
    return factor * (x - 0.5 + (numerator + 0.0586102736213) / (denominator * x + 0.1168970039237))


@kernel
def dirichlet_weights(counts: Array, prior: float) -> Array:
    """Return exp E[ln p] [row, outcome], where each row of p is Dirichlet(counts + prior).

    This is exp(ψ(Θ) − ψ(Σ Θ)) with Θ = counts + prior, as in Eqs. 42–44 and 50. A row sums to less than 1,
    and the less the fewer its counts.
    """
    n_rows, n_outcomes = counts.shape
    weights = np.empty((n_rows, n_outcomes))
    unseen = exp_digamma(prior)  # Most cells of a large table are empty, and share this value.
    for row in range(n_rows):
        total = 0.0
        for outcome in range(n_outcomes):
            total += counts[row, outcome] + prior
        scale = 1 / exp_digamma(total)
        for outcome in range(n_outcomes):
            count = counts[row, outcome]
            weights[row, outcome] = scale * (exp_digamma(count + prior) if count > NOTHING else unseen)
    return weights


@kernel
def log_evidence(counts: Array, stored: Array, prior: float) -> Array:
    """Return the log probability [module] of new `counts` [row, outcome] under each stored module.

    stored: [module, row, outcome], so that each row of a module is Dirichlet(stored + prior).
    """
    evidence = np.zeros(len(stored))
    for module in range(len(stored)):
        for row in range(len(counts)):
            old_total, new_total = 0.0, 0.0
            for outcome in range(counts.shape[1]):
                old, new = stored[module, row, outcome] + prior, counts[row, outcome]
                old_total, new_total = old_total + old, new_total + new
                if new > NOTHING:
                    evidence[module] += math.lgamma(old + new) - math.lgamma(old)
            evidence[module] -= math.lgamma(old_total + new_total) - math.lgamma(old_total)
    return evidence
