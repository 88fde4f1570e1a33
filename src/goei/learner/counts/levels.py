"""Rewards of any scale and shape as levels that can be counted, as fine as the data ask for."""

import numpy as np

from goei._support.compiled import Array
from goei.learner.counts.evidence import evidence, tabulate

# Rewards within this share of the range are one level, unless they are common and contexts tell them apart.
RESOLUTION = 0.005
# A level with over this share of the trials may hide a difference. A bell in four levels has none so large.
CROWDED = 0.4


def reward_cuts(rewards: Array) -> tuple[Array, Array]:
    """Return the cuts [cut] of a tree over the rewards, and the depth [cut] from which each is used.

    Each node is cut where that leaves the least variance. A cut through a gap comes with its parent. One
    through a crowd of a share 2⁻ᵈ of the trials waits for depth d, and one through a narrow crowd for
    depth 1 at least.
    """
    values, counts = np.unique(rewards, return_counts=True)
    cuts, depths, nodes = [], [], [(0, len(values), 0)]
    while nodes:
        first, last, depth = nodes.pop()
        if last - first < 2:
            continue
        amounts, weights = values[first:last], counts[first:last]
        size, below = weights.sum(), weights.cumsum()[:-1]
        centred = (amounts - amounts @ weights / size) / (amounts[-1] - amounts[0])
        explained = (centred * weights).cumsum()[:-1] ** 2 * size / (below * (size - below))
        middle = first + 1 + int(explained.argmax())
        # A cut through a bell explains 64% of the variance, and one through an even spread 75%.
        gap = explained.max() > 0.9 * (centred**2 @ weights)
        depth = depth if gap else max(depth, round(np.log2(len(rewards) / size)))
        wide = amounts[-1] - amounts[0] > RESOLUTION * (values[-1] - values[0])
        depth = depth if wide or gap else max(depth, 1)
        if (wide or size**2 > len(rewards)) and 4**depth <= len(rewards):
            cuts.append(values[middle - 1] / 2 + values[middle] / 2)
            depths.append(depth)
            nodes += [(first, middle, depth), (middle, last, depth)]
    return np.array(cuts), np.array(depths, int)


def reward_edges(rewards: Array, contexts: Array) -> Array:
    """Return the rising edges [level − 1] between the levels that `contexts` [trial] tell the most about."""
    cuts, depths = reward_cuts(rewards)
    choices = [np.sort(cuts[depths <= depth]) for depth in np.unique(np.append(depths, 0))]

    def information(edges: Array) -> float:
        # As in the test of a question, a context of n trials has √n prior counts, and the rival is the
        # levels' own frequencies. So a level that tells nothing is a loss, but a small one.
        events = tabulate(contexts, np.searchsorted(edges, rewards))
        counts = np.bincount(events.entries)
        strengths = np.sqrt(np.bincount(events.contexts, counts))
        apart = evidence(
            events._replace(priors=events.priors * strengths[events.contexts]), counts, strengths
        )
        return float(apart - np.log(events.priors) @ counts)

    return max(choices, key=information) if len(choices) > 1 else choices[0]


def halved(rewards: Array, levels: Array) -> Array:
    """Return finer levels [trial], with each crowded one of the `levels` [trial] cut at its mean reward."""
    sizes = np.bincount(levels).clip(1)
    means = np.bincount(levels, rewards) / sizes
    return 2 * levels + ((rewards > means[levels]) & (sizes > CROWDED * len(levels))[levels])
