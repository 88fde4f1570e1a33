"""From observations to cells. A cell is one combination of answers to some questions."""

from typing import Any, NamedTuple

import numpy as np

from goei.compiled import Array, kernel, lean

# One question: a feature, and a cut or None for its label.
Pair = tuple[int, float | None]


class Questions(NamedTuple):
    """Each asks for a feature's label or, where its cut is not NaN, whether the feature lies above the cut.

    features, cuts: [question].
    """

    features: Array
    cuts: Array

    def answers(self, rows: Array) -> Array:
        """Return the answers [row, question] for observations [row, feature]."""
        asked = rows[:, self.features]
        return np.where(np.isnan(self.cuts), asked, asked > self.cuts).astype(np.int64)

    def pairs(self) -> list[Pair]:
        """Return each question as its feature, and its cut or None."""
        cuts = [None if np.isnan(cut) else cut for cut in self.cuts.tolist()]
        return list(zip(self.features.tolist(), cuts, strict=True))


def asking(*pairs: Pair) -> Questions:
    """Return the questions named by pairs of a feature and a cut or None, in order and each once."""
    distinct = sorted(set(pairs), key=lambda pair: (pair[0], -np.inf if pair[1] is None else pair[1]))
    features, cuts = zip(*distinct, strict=True) if distinct else ((), ())
    return Questions(np.array(features, np.int64), np.array(cuts, float))


def labels(n_features: int) -> Questions:
    """Return the questions that ask for every feature's label."""
    return Questions(np.arange(n_features), np.full(n_features, np.nan))


@lean
def key_of(features: Array, cuts: Array, row: Array) -> int:
    """Return a 64-bit hash of an observation's answers, which names its cell however many there could be."""
    key: Any = 0
    for question in range(len(features)):
        value, cut = row[features[question]], cuts[question]
        answer = np.int64(value) if np.isnan(cut) else np.int64(value > cut)
        key = (key + answer + 1) * 0x2545F4914F6CDD1D
        key ^= (key >> 32) & 0xFFFFFFFF
    return key


@kernel
def keys_of(questions: Questions, rows: Array) -> Array:
    """Return the key [row] of the cell of each observation [row, feature]."""
    keys = np.empty(len(rows), np.int64)
    for row in range(len(rows)):
        keys[row] = key_of(questions.features, questions.cuts, rows[row])
    return keys
