"""From cells to states: the coarsest partition whose members agree on reward and on where actions lead."""

import math

import numpy as np

from goei._support.compiled import Array, kernel
from goei._support.index import grouped, number
from goei.learner.states.mixture import differ_ahead, difference, naming_cost
from goei.learner.states.reassignment import reassign
from goei.learner.states.signatures import N_FORWARD, REWARD, Links, Signatures, select, sign

# The most prior counts in a context. More would look only for differences too small to matter.
MOST_PRIOR = 2.0
# The most sweeps in which cells move between states. They seldom need more, and the next refit goes on.
SWEEPS = 3


def find_states(links: Links, start: Array, margin: float) -> tuple[Array, Array]:
    """Return each cell's state [cell] and the probability [cell] of it, from the states `start` [cell].

    A misplaced cell makes its neighbours look different, and their splits then hold it where it is. But any
    partition that cannot be split will serve. So if the states have grown, a start from one state competes,
    and wins if it is coarser.
    """
    best = refine(links, start, margin)
    if best[0].max() > start.max() > 0:
        fresh = refine(links, 0 * start, margin)
        if fresh[0].max() < best[0].max():
            return fresh
    return best


def refine(links: Links, states: Array, margin: float) -> tuple[Array, Array]:
    """Move cells among `states` [cell], split until none differs within, merge, and move cells again."""
    start, confidence, signatures = moved(links, states)
    states = start
    while (finer := split(signatures, states, margin)).max() > states.max():
        states, signatures = finer, sign(links, finer, MOST_PRIOR)
    states = coarsest(links, states, margin)
    if np.array_equal(number(states)[0], start):
        return start, confidence
    return moved(links, states)[:2]


def moved(links: Links, states: Array) -> tuple[Array, Array, Signatures]:
    """Return the states [cell] once cells have moved, the probability [cell] of each, and the signatures."""
    signatures, confidence = sign(links, states, MOST_PRIOR), np.ones(len(states))
    for _ in range(SWEEPS if 0 < states.max() < len(states) - 1 else 0):
        better, confidence = reassign(signatures, states)
        if (better == states).all():
            break
        states = number(better)[0]
        signatures = sign(links, states, MOST_PRIOR)
    return states, confidence, signatures


def coarsest(links: Links, states: Array, margin: float) -> Array:
    """Return the `states` [cell] with those merged that reward has no need to tell apart.

    Two states that differ in noise alone each predict the other's kind, so a test of pairs would keep them.
    Here all start as one group, and part only as their rewards, and then the groups they lead to, require.
    """
    visits = np.bincount(links.cells, links.counts * (links.views[links.contexts] < N_FORWARD), links.n_cells)
    best_known = np.argsort(-np.bincount(states, visits), kind="stable")
    bar = margin + math.log((states.max() + 1) / 4) / 2  # More states have more chances to differ by luck.
    groups = np.zeros_like(states)
    while groups.max() < states.max():
        signatures = sign(links, groups, MOST_PRIOR)
        finer = join(signatures, states, groups, best_known, bar)[states]
        if finer.max() == 0:
            # Every state rests on the first division, which earned its margin once. Half of it keeps it.
            finer = join(signatures, states, groups, best_known, margin / 2)[states]
        if finer.max() == groups.max():
            break
        groups = finer
    return groups


@kernel
def split(signatures: Signatures, states: Array, margin: float) -> Array:
    """Return the states [cell] once each has been halved for as long as its cells differ in what follows."""
    states, state = states.copy(), 0
    members, starts = grouped(states)
    n_states = len(starts) - 1
    firsts, lasts = np.empty(len(states), np.int64), np.empty(len(states), np.int64)
    for old in range(n_states):
        firsts[old], lasts[old] = starts[old], starts[old + 1]
    while state < n_states:
        cells = members[firsts[state] : lasts[state]]
        shares, staying = np.full(len(cells), -1.0), 0
        if len(cells) > 1 and differ_ahead(signatures, cells, shares, margin):
            for member in range(len(cells)):
                if shares[member] <= 0.5:
                    cells[member], cells[staying] = cells[staying], cells[member]
                    staying += 1
        if not 0 < staying < len(cells):
            state += 1
            continue
        for cell in cells[staying:]:
            states[cell] = n_states
        firsts[n_states], lasts[n_states] = firsts[state] + staying, lasts[state]
        lasts[state], n_states = firsts[n_states], n_states + 1
    return states


@kernel
def join(signatures: Signatures, pieces: Array, families: Array, order: Array, margin: float) -> Array:
    """Return a group [piece] for each of the `pieces` [cell], such that a group's pieces have one future.

    families: [cell]; pieces of different families stay apart. order: the pieces, best known first. Each
    joins the group that is most like it, or else starts a new one.
    """
    members, starts = grouped(families)
    ranks, groups, n_groups = np.empty(len(order), np.int64), np.empty(len(order), np.int64), 0
    for rank in range(len(order)):
        ranks[order[rank]], groups[rank] = rank, -1
    for family in range(len(starts) - 1):
        cells = members[starts[family] : starts[family + 1]]
        table, rows = select(signatures, cells, int(REWARD), int(N_FORWARD)), np.empty_like(cells)
        for row in range(len(cells)):
            rows[row] = ranks[pieces[cells[row]]]
        rows, bounds = grouped(rows)
        pooled, sizes = [np.zeros(0)][:0], np.zeros(len(cells), np.int64)
        for rank in range(len(bounds) - 1):
            size, piece = bounds[rank + 1] - bounds[rank], order[rank]
            if not size:
                continue
            counts, nearest, least = np.zeros(len(table.priors)), len(pooled), np.inf
            for row in rows[bounds[rank] : bounds[rank + 1]]:
                for entry in range(table.starts[row], table.starts[row + 1]):
                    counts[table.columns[entry]] += table.counts[entry]
            for group in range(len(pooled)):
                gain, n_both = difference(table, counts, pooled[group]), size + sizes[group]
                if gain >= least or gain - naming_cost(float(size), n_both) > margin:
                    continue
                if gain > margin:  # Too close to call without allowing for doubt about the cells.
                    both, shares, member = np.empty(n_both, np.int64), np.empty(n_both), 0
                    for cell in cells:
                        if pieces[cell] == piece or groups[pieces[cell]] == n_groups + group:
                            both[member], shares[member], member = cell, pieces[cell] == piece, member + 1
                    if differ_ahead(signatures, both, shares, margin):
                        continue
                nearest, least = group, gain
            if nearest == len(pooled):
                pooled.append(np.zeros(len(counts)))
            for column in range(len(counts)):
                pooled[nearest][column] += counts[column]
            groups[piece], sizes[nearest] = n_groups + nearest, sizes[nearest] + size
        n_groups += len(pooled)
    return groups
