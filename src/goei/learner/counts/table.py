"""The table in which the agent counts outcomes as they come, under each rule."""

from typing import NamedTuple

import numpy as np

from goei._support.compiled import Array, inner
from goei._support.index import Index, enter, find, new_index

NO_ENTRY = -1


class Table(NamedTuple):
    """Counts of outcomes in rows. Only the pairs that occurred are held, and each is an entry.

    entries: numbers the pairs. first: [row] and following: [entry] chain the entries of each row.
    outcomes: [entry]. counts: [entry, rule]. totals: [row, rule].
    """

    entries: Index
    first: Array
    following: Array
    outcomes: Array
    counts: Array
    totals: Array


def new_table(n_rows: int, n_entries: int, n_rules: int) -> Table:
    """Return an empty table with room for `n_entries`."""
    return Table(
        entries=new_index(n_entries),
        first=np.full(n_rows, NO_ENTRY),
        following=np.zeros(n_entries, np.int64),
        outcomes=np.zeros(n_entries, np.int64),
        counts=np.zeros((n_entries, n_rules)),
        totals=np.zeros((n_rows, n_rules)),
    )


@inner
def add(table: Table, row: int, outcome: int, rule: int, weight: float) -> None:
    """Count an outcome in a row `weight` times under a rule."""
    n_entries = table.entries.size[0]
    entry = enter(table.entries, outcome * len(table.first) + row)
    if entry == n_entries:
        table.outcomes[entry] = outcome
        table.following[entry] = table.first[row]
        table.first[row] = entry
    table.counts[entry, rule] += weight
    table.totals[row, rule] += weight


@inner
def count_of(table: Table, row: int, outcome: int, rule: int) -> float:
    """Return how often an outcome was counted in a row under a rule."""
    entry = find(table.entries, outcome * len(table.first) + row)
    return table.counts[entry, rule] if entry != NO_ENTRY else 0.0


@inner
def has_only(table: Table, row: int, outcome: int) -> bool:
    """Return whether a row has had one outcome, and no other."""
    entry = table.first[row]
    return entry != NO_ENTRY and table.outcomes[entry] == outcome and table.following[entry] == NO_ENTRY


@inner
def room_in(index: Index) -> int:
    """Return how many more keys an index can take."""
    return len(index.keys) - index.size[0]


def disagreement(table: Table, first_row: int) -> tuple[float, float]:
    """Return how often two trials of one row differ, and how often two trials at large would.

    Both are sums over the rows from `first_row` on. Each counts as the logarithm of its trials, so that one
    sure habit cannot make everything look sure.
    """
    size = table.entries.size[0]
    row_of = table.entries.keys[:size] % len(table.first)
    chosen = row_of >= first_row
    counts, outcomes = table.counts[:size][chosen], table.outcomes[:size][chosen]
    totals = table.totals[row_of[chosen]].clip(1)
    shares = np.bincount(outcomes, counts.sum(axis=1))[outcomes] / max(counts.sum(), 1)
    weights = counts / totals * np.log(totals)
    differing = np.sum(weights * np.minimum((totals - counts) / (totals - 1).clip(1), 1))
    at_large = np.sum(weights * (1 - shares[:, None]))
    return float(differing), float(at_large)
