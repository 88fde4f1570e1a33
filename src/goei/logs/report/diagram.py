"""The geometry of each rule's state diagram, for inline SVG. Points are complex numbers."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from goei._support.compiled import Array
from goei.logs.report.payoffs import Rule, moves_among

# Half the side of a drawing, and the radius of a circle where there is room, in about a phone's pixels.
REACH, LARGEST = 170, 28.0
MOST_STATES, MOST_ARROWS, FAINTEST = 36, 60, 0.1
# An arrow for no action in particular.
ANY = -1


class Arrow(NamedTuple):
    """`line` and `head` are SVG paths. `action` is a place among the actions that have colours, or ANY."""

    line: str
    head: str
    width: float
    action: int
    chance: float


class Diagram(NamedTuple):
    """One rule's drawing.

    centres: of each state drawn. rings: the colour of a state's one best action. end: where episodes end.
    pruned: whether arrows were left out.
    """

    centres: dict[int, complex]
    rings: dict[int, int]
    end: complex | None
    radius: float
    arrows: list[Arrow]
    pruned: bool


def _drawn(rule: Rule) -> list[int]:
    kept = sorted(rule.words, key=lambda state: -rule.visits[state])[:MOST_STATES]
    return [state for state in rule.words if state in kept]


def _layout(rules: list[Rule]) -> dict[str, int]:
    """Return a place on the ring for each description. Two share one only if no rule has both."""
    groups = [[rule.words[state] for state in _drawn(rule)] for rule in rules]
    places: dict[str, int] = {}
    for words in dict.fromkeys(words for group in groups for words in group):
        taken = {places.get(other) for group in groups if words in group for other in group}
        places[words] = min(set(range(len(taken) + 1)) - taken)
    return places


def _depends(counts: Array) -> bool:
    """Return whether the rows of `counts` [row, outcome] clearly differ, by Pearson's test."""
    counts = counts[counts.sum(axis=1) >= 1][:, counts.sum(axis=0) >= 1]
    if min(counts.shape) < 2:
        return False
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum() + 1e-12
    freedom = (counts.shape[0] - 1) * (counts.shape[1] - 1)
    return bool(chdtrc(freedom, ((counts - expected) ** 2 / expected).sum()) < 0.001)


def _moves(
    rule: Rule, states: list[int], coloured: list[int]
) -> tuple[list[tuple[int, int, int, float]], bool]:
    """Return each move to draw as start, action, end and chance, and whether some were left out for room."""
    chances, tries = moves_among(rule.model, states), (rule.model.plain_counts * rule.tried)[states]
    counts = chances * tries[..., None]
    if not _depends(counts.reshape(-1, len(states) + 1)):
        return [], False
    moves, wise = [], []
    for start, state in enumerate(states):
        rows = {ANY: counts[start].sum(axis=0) / max(tries[start].sum(), 1)}
        if _depends(counts[start]):
            rows = {
                place: chances[start, action] for place, action in enumerate(coloured) if tries[start, action]
            }
        best = np.flatnonzero(rule.best[state, coloured])
        for action, row in rows.items():
            own = [(start, action, int(end), float(row[end])) for end in np.flatnonzero(row >= FAINTEST)]
            moves += own
            wise += own * bool(action in (ANY, *best))
    if len(moves) <= MOST_ARROWS:
        return moves, False
    return sorted(wise, key=lambda move: -move[3])[:MOST_ARROWS], True


def _path(command: str, *points: complex) -> str:
    first, *rest = (f"{point.real:.1f},{point.imag:.1f}" for point in points)
    return f"M{first}{command}{' '.join(rest)}"


def _unit(point: complex) -> complex:
    return point / abs(point)


def _arrow(start: complex, end: complex, radius: float, lane: float, action: int, chance: float) -> Arrow:
    """Join two circles, or a circle to itself. `lane`, from 0 to 1, keeps different actions' arrows apart."""
    if start == end:
        out = _unit(start or -1j) * np.exp(1.6j * (lane - 0.5))
        points = [
            start + (radius + rise) * out * np.exp(1j * turn)
            for rise, turn in ((0, 0.3), (34, 0.4), (34, -0.4), (2, -0.3))
        ]
    else:
        # Neighbours on a crowded ring need a wide bend, to leave room for a head.
        bend = (0.1 + 0.3 * lane) * abs(end - start) + max(0, 2 * radius + 36 - abs(end - start))
        halfway, side = (start + end) / 2, -1j * _unit(end - start)
        if radius < LARGEST and (side / (halfway or 1)).real > 0:
            side *= -0.7  # An outward bend would run under the other circles.
        middle = halfway + bend * side
        first, last = start + radius * _unit(middle - start), end + (radius + 2) * _unit(middle - end)
        points = [first, (first + 2 * middle) / 3, (last + 2 * middle) / 3, last]
    tip, back = points[3], _unit(points[2] - points[3])
    head = _path("L", tip, tip + back * (9 + 4j), tip + back * (9 - 4j)) + "Z"
    return Arrow(_path("C", *points[:3], tip + 7 * back), head, round(0.6 + 2.2 * chance, 1), action, chance)


def diagrams(rules: list[Rule], coloured: list[int]) -> tuple[list[Diagram], float]:
    """Return each rule's diagram, all on one layout, and half their height. Arrows are for the `coloured`."""
    places = _layout(rules)
    moves = [_moves(rule, _drawn(rule), coloured) for rule in rules]
    ends = any(rule.model.plain_terminations.any() for rule in rules)
    size, room = max(places.values()) + 1 + ends, 30 if any(own for own, _ in moves) else 4
    radius = min(LARGEST, 0.42 * 2 * np.pi * (REACH - room) / (size + 2.7))
    spread = min(REACH - room - radius, (room + 2.4 * radius) * size / 4.5) * (size > 1)
    ring = -spread * np.exp(2j * np.pi * (np.arange(size) + 0.5 * (size > 2)) / size)
    found = []
    for rule, (own, pruned) in zip(rules, moves, strict=True):
        centres = {state: complex(ring[places[rule.words[state]]]) for state in _drawn(rule)}
        points = [*centres.values(), complex(ring[-1])]
        lanes = [*((np.arange(len(coloured)) + 0.5) / len(coloured)), 0.5]
        arrows = [_arrow(points[a], points[b], radius, lanes[action], action, p) for a, action, b, p in own]
        best = {state: rule.winners(state)[0] for state in centres if len(rule.winners(state)) == 1}
        rings = {state: coloured.index(action) for state, action in best.items() if action in coloured}
        found.append(Diagram(centres, rings, points[-1] if ends else None, radius, arrows, pruned))
    return found, float(np.abs(ring.imag).max() + radius + room + 8 * (room > 4) * (size <= 2))
