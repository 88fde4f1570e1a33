"""From observations to cells. A cell is one combination of answers to some questions."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from goei._support.compiled import Array, kernel, lean


class Term(NamedTuple):
    """A feature times a weight.

    numbers: what each code stands for, if the feature is a column of codes. They are the bytes of an array
    of floats, so that a term can be hashed, and stays small though a column has a million codes.
    """

    feature: int
    weight: float
    numbers: bytes = b""


# What a question is about: one feature, or a weighted sum of several.
Subject = int | tuple[Term, ...]
# One question: a subject, and a cut or None for its label.
Pair = tuple[Subject, float | None]


class Questions(NamedTuple):
    """Each asks whether a weighted sum lies above a cut or, where its cut is NaN, for a feature's label.

    A single feature is a sum of one term, with weight 1. Build them with `asking`.

    cuts: [question]. starts: [question + 1], where each one's terms begin. features, weights: [term].
    numbers: every term's `Term.numbers`, end to end. number_starts: [term + 1].
    """

    cuts: Array
    starts: Array
    features: Array
    weights: Array
    numbers: Array
    number_starts: Array

    @property
    def labelled(self) -> Array:
        """The features whose labels are asked for."""
        return self.features[self.starts[:-1][np.isnan(self.cuts)]]

    def answers(self, rows: Array) -> Array:
        """Return the answers [row, question] for observations [row, feature]."""
        answers = (values_of(self, rows) > self.cuts).astype(np.result_type(rows, np.int64))
        answers[:, np.isnan(self.cuts)] = rows[:, self.labelled]
        return answers

    def pairs(self) -> list[Pair]:
        """Return each question as its subject, and its cut or None."""
        features, starts = self.features.tolist(), self.starts.tolist()
        pairs: list[Pair] = []
        for cut, first, last in zip(self.cuts.tolist(), starts, starts[1:], strict=False):
            subject = features[first] if last == first + 1 else tuple(map(self._term, range(first, last)))
            pairs.append((subject, None if math.isnan(cut) else cut))
        return pairs

    def _term(self, term: int) -> Term:
        numbers = self.numbers[self.number_starts[term] : self.number_starts[term + 1]]
        return Term(int(self.features[term]), float(self.weights[term]), numbers.tobytes())


def terms_of(subject: Subject) -> tuple[Term, ...]:
    """Return the terms of a sum, or a single feature as a sum of one."""
    return subject if isinstance(subject, tuple) else (Term(subject, 1.0),)


@lru_cache(maxsize=16)  # A refit asks the same few questions many times.
def asking(*pairs: Pair) -> Questions:
    """Return the questions named by pairs of a subject and a cut or None, each once, with sums last."""

    def rank(pair: Pair) -> tuple:
        subject, cut = pair
        return isinstance(subject, tuple), subject, -np.inf if cut is None else cut

    return _laid_out(sorted(set(pairs), key=rank))


def _laid_out(pairs: list[Pair]) -> Questions:
    sums = [terms_of(subject) for subject, _ in pairs]
    terms = [term for each in sums for term in each]
    numbers = [np.frombuffer(term.numbers) for term in terms]
    return Questions(
        cuts=np.array([cut for _, cut in pairs], float),
        starts=np.cumsum([0, *map(len, sums)]),
        features=np.array([term.feature for term in terms], np.int64),
        weights=np.array([term.weight for term in terms], float),
        numbers=np.concatenate([np.zeros(0), *numbers]),
        number_starts=np.cumsum([0, *map(len, numbers)]),
    )


def labels(n_features: int) -> Questions:
    """Return the questions that ask for every feature's label."""
    return asking(*((feature, None) for feature in range(n_features)))


@lean
def value_of(questions: Questions, question: int, row: Array) -> float:
    """Return the weighted sum that a question compares with its cut."""
    total = 0.0
    for term in range(questions.starts[question], questions.starts[question + 1]):
        value = np.float64(row[questions.features[term]])
        first, last = questions.number_starts[term], questions.number_starts[term + 1] - 1
        if last > first:  # A code, which lies between two others if its number was never seen.
            code = min(max(first + value, first), last)
            below = min(int(code), last - 1)
            share = code - below
            value = (1 - share) * questions.numbers[below] + share * questions.numbers[below + 1]
        total += questions.weights[term] * value
    return total


@kernel
def values_of(questions: Questions, rows: Array) -> Array:
    """Return the weighted sums [row, question] for observations [row, feature]."""
    values = np.empty((len(rows), len(questions.cuts)))
    for row in range(len(rows)):
        for question in range(len(questions.cuts)):
            values[row, question] = value_of(questions, question, rows[row])
    return values


@lean
def key_of(questions: Questions, row: Array) -> int:
    """Return a 64-bit hash of an observation's answers, which names its cell however many there could be."""
    key: Any = 0
    for question in range(len(questions.cuts)):
        if np.isnan(questions.cuts[question]):
            label = row[questions.features[questions.starts[question]]]
            answer = np.int64(label) + np.int64((label - np.int64(label)) * 2.0**62)  # It may be a fraction.
        else:
            answer = np.int64(value_of(questions, question, row) > questions.cuts[question])
        key = (key + answer + 1) * 0x2545F4914F6CDD1D
        key ^= (key >> 32) & 0xFFFFFFFF
    return key


@kernel
def keys_of(questions: Questions, rows: Array) -> Array:
    """Return the key [row] of the cell of each observation [row, feature]."""
    keys = np.empty(len(rows), np.int64)
    for row in range(len(rows)):
        keys[row] = key_of(questions, rows[row])
    return keys


def chained(*parts: Questions) -> Questions:
    """Return several sets of questions end to end, for a kernel that takes them apart with `section`."""
    return _laid_out([pair for part in parts for pair in part.pairs()])


@lean
def section(questions: Questions, first: int, last: int) -> Questions:
    """Return the questions from the first up to the last."""
    cuts, starts, features, weights, numbers, number_starts = questions
    return Questions(cuts[first:last], starts[first : last + 1], features, weights, numbers, number_starts)
