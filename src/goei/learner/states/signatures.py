"""What is known about each cell: what it pays and where it leads, and how it is reached."""

from typing import NamedTuple

import numpy as np

from goei._support.compiled import Array, kernel
from goei._support.index import enter, new_index
from goei.learner.counts.evidence import Events, concentration
from goei.learner.counts.trials import Trials, Weighted, count_events, masked

# The views of a trial. The first three look forward from the cell left, and the others back from that
# entered.
REWARD, NEXT, OFFER, PREVIOUS, ENTRY_REWARD = range(5)
N_FORWARD, N_VIEWS = 3, 5
# How a cell is reached counts as at most this many trials, so that in the end what follows it decides.
ARRIVALS = 50.0


class Links(NamedTuple):
    """Trials between cells, counted once for all the partitions that will be tried.

    cells, contexts, outcomes, counts: [link], sorted. A context is a view and a situation. In the views NEXT
    and PREVIOUS the outcome is a cell, and `n_cells` is the end of an episode. views: [context].
    """

    cells: Array
    contexts: Array
    outcomes: Array
    counts: Array
    views: Array
    n_cells: int


def count_links(trials: Trials, cells: Array, levels: Array, pays: Weighted, moves: Weighted) -> Links:
    """Return the links among `cells` [row], with reward `levels` [trial], under the two kinds of rule."""
    n_cells = int(cells.max()) + 1
    left, entered = cells[trials.before], trials.entered(cells, n_cells)
    reached = np.where(entered < n_cells, entered, -1)
    seen = [(pays, left, levels), (moves, left, entered), (masked(trials), left, trials.offers)]
    seen += [(moves, reached, left), (pays, reached, levels)]
    views = np.repeat(np.arange(N_VIEWS), [events.n_situations for events, _, _ in seen])
    parts, first = [], 0
    for events, cell, outcome in seen:
        owners, situations, outcomes, counts = count_events(events, cell, outcome)
        parts.append((owners, first + situations, outcomes, counts))
        first += events.n_situations
    owners, contexts, outcomes, counts = map(np.concatenate, zip(*parts, strict=True))
    order = ((owners * len(views) + contexts) * (outcomes.max(initial=0) + 1) + outcomes).argsort()
    tempering = ARRIVALS / (ARRIVALS + np.bincount(reached + 1, minlength=n_cells + 1)[1:])
    counts *= np.where(views[contexts] < N_FORWARD, 1, tempering[owners])
    return Links(owners[order], contexts[order], outcomes[order], counts[order], views, n_cells)


class Signatures(NamedTuple):
    """Each cell's counts, with the cells at the far end of its links replaced by their states.

    starts: [cell + 1]. columns, counts: [entry]. loops: [entry], the part of each that leads to the cell
    itself.
    contexts, outcomes, priors: [column]. views, strengths: [context], where a strength is all its prior
    counts.
    """

    starts: Array
    columns: Array
    counts: Array
    loops: Array
    contexts: Array
    outcomes: Array
    priors: Array
    views: Array
    strengths: Array


@kernel
def sign(links: Links, targets: Array, most: float) -> Signatures:
    """Return the signatures, given the state `targets` [cell]. `most` bounds a context's prior counts."""
    n_links, n_contexts, views = len(links.counts), len(links.views), links.views
    index, latest = new_index(n_links), np.zeros(n_links, np.int64)  # Each column's latest entry, plus one.
    contexts, outcomes, priors = np.empty(n_links, np.int64), np.empty(n_links, np.int64), np.zeros(n_links)
    columns, counts, loops = np.empty(n_links, np.int64), np.zeros(n_links), np.zeros(n_links)
    starts, totals, size = np.zeros(links.n_cells + 1, np.int64), np.zeros(n_contexts), 0
    link = 0
    for cell in range(links.n_cells):
        while link < n_links and links.cells[link] == cell:
            context, outcome, count = links.contexts[link], links.outcomes[link], links.counts[link]
            far = views[context] == NEXT or views[context] == PREVIOUS
            loop = far and outcome == cell
            if far:
                outcome = targets[outcome] if outcome < links.n_cells else -1
            column = enter(index, outcome * n_contexts + context)
            if latest[column] <= starts[cell]:
                contexts[column], outcomes[column], columns[size] = context, outcome, column
                latest[column] = size = size + 1
            counts[latest[column] - 1] += count
            loops[latest[column] - 1] += count * loop
            priors[column] += count
            totals[context] += count
            link += 1
        starts[cell + 1] = size
    n_columns, strengths = index.size[0], np.empty(n_contexts)
    for column in range(n_columns):
        priors[column] /= totals[contexts[column]]
    rows, tallies, shares = np.empty(size, np.int64), np.empty(size), np.empty(size)
    for view in range(N_VIEWS):
        used = 0
        for cell in range(links.n_cells if view < N_FORWARD else 0):
            for entry in range(starts[cell], starts[cell + 1]):
                column = columns[entry]
                if views[contexts[column]] == view:
                    rows[used], tallies[used] = cell * n_contexts + contexts[column], counts[entry]
                    shares[used], used = priors[column], used + 1
        strength = concentration(rows[:used], tallies[:used], shares[:used], most) if used else most
        for context in range(n_contexts):
            if views[context] == view:
                strengths[context] = strength
    for column in range(n_columns):
        priors[column] *= strengths[contexts[column]]
    return Signatures(
        starts,
        columns[:size],
        counts[:size],
        loops[:size],
        contexts[:n_columns],
        outcomes[:n_columns],
        priors[:n_columns],
        views,
        strengths,
    )


@kernel
def select(whole: Signatures, cells: Array, first_view: int, last_view: int) -> Signatures:
    """Return the signatures of some `cells` in the views from the first up to the last, renumbered."""
    size = 0
    for cell in cells:
        size += whole.starts[cell + 1] - whole.starts[cell]
    index = new_index(min(size, len(whole.priors)))
    contexts, priors = np.empty(len(index.keys), np.int64), np.empty(len(index.keys))
    starts, columns, counts = np.zeros(len(cells) + 1, np.int64), np.empty(size, np.int64), np.empty(size)
    size = 0
    for row in range(len(cells)):
        for entry in range(whole.starts[cells[row]], whole.starts[cells[row] + 1]):
            column = whole.columns[entry]
            if first_view <= whole.views[whole.contexts[column]] < last_view:
                renamed = columns[size] = enter(index, column)
                contexts[renamed], priors[renamed] = whole.contexts[column], whole.priors[column]
                counts[size], size = whole.counts[entry], size + 1
        starts[row + 1] = size
    used = index.size[0]
    return Signatures(
        starts,
        columns,
        counts,
        counts[:0],
        contexts[:used],
        contexts[:0],
        priors[:used],
        whole.views,
        whole.strengths,
    )


def table_of(items: Array, events: Events, trials: Array, most: float) -> Signatures:
    """Return the signatures of `items` [member], which hold the `events` of `trials` [member]."""
    order = np.argsort(events.contexts, kind="stable")
    keys, counts = np.unique(items * len(order) + order.argsort()[events.entries[trials]], return_counts=True)
    items, entries = np.divmod(keys, len(order))
    views = np.full(events.contexts.max() + 1, REWARD)
    links = Links(
        items, events.contexts[order[entries]], entries, counts.astype(float), views, int(items[-1]) + 1
    )
    return sign(links, keys, most)
