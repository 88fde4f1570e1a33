"""One numbering for all that has counts and a value: the end of an episode, the states, and the cells.

Node 0 is the end. Then come the states of every abstraction, and then the cells, in order of first visit.
Here a cell answers its abstraction's questions and also those that the agent explores by.
"""

from typing import NamedTuple

import numpy as np

from goei._support.compiled import Array, inner, lean
from goei._support.index import Index, enter, find, index_of, new_index, number
from goei.learner.structure import Structure
from goei.model.questions import Questions, chained, key_of, keys_of, section

END_NODE = 0
# A node's state, which for a state is itself, and its abstraction.
# guessed: whether that state is only the commonest. left: whether a trial has ever begun there.
NODE = np.dtype(
    [("state", np.int64), ("abstraction", np.int64), ("guessed", bool), ("left", bool)], align=True
)


class Nodes(NamedTuple):
    """From an observation to its cell and state, under each abstraction.

    bounds: [2 × abstraction + 1], where the `questions` for its states, and then for its cells, begin.
    answers: numbers the answers that a refit has put in a state. states_by_answer: [answer], a node.
    commonest: [abstraction], the state for any other answers. cells: numbers the cells from `first_cell`.
    facts: [node], of the type NODE.
    """

    questions: Questions
    bounds: Array
    answers: Index
    states_by_answer: Array
    commonest: Array
    cells: Index
    first_cell: int
    facts: Array


@inner
def locate(nodes: Nodes, abstraction: int, observation: Array, adding: bool) -> int:
    """Return the cell of an observation [feature]. If the cell is new and is not added, return its state."""
    questions, bounds = nodes.questions, nodes.bounds[2 * abstraction :]
    key = key_of(section(questions, bounds[1], bounds[2]), observation) + abstraction
    cell = find(nodes.cells, key)
    if cell >= 0:
        return nodes.first_cell + cell
    known = find(nodes.answers, key_of(section(questions, bounds[0], bounds[1]), observation) + abstraction)
    state = nodes.states_by_answer[known] if known >= 0 else nodes.commonest[abstraction]
    if not adding:
        return state
    cell = nodes.first_cell + enter(nodes.cells, key)
    facts = nodes.facts[cell]
    facts.state, facts.abstraction, facts.guessed = state, abstraction, known < 0
    return cell


@lean
def add_cells(nodes: Nodes, abstraction: int, observations: Array) -> None:
    """Give each of some observations [row, feature] a cell."""
    for row in range(len(observations)):
        locate(nodes, abstraction, observations[row], True)


def nodes_of(structure: Structure, rows: Array, headroom: float, spare: int) -> tuple[Nodes, Array]:
    """Return the nodes of some observations [row, feature], and the cell [abstraction, row] of each.

    There is room for `headroom` times the cells, with a few `spare` ones for each abstraction.
    """
    abstractions = structure.distinct
    asked = [part for each in abstractions for part in (each.questions, structure.cell_questions(each))]
    numbered = [number(keys_of(questions, rows)) for questions in asked[1::2]]
    firsts = np.cumsum([1] + [abstraction.n_states for abstraction in abstractions])
    room = int(headroom * sum(len(keys) + spare for _, keys in numbered))
    facts = np.zeros(firsts[-1] + room, NODE)
    facts["state"] = np.arange(len(facts))
    facts["abstraction"] = np.searchsorted(firsts, facts["state"], "right") - 1
    nodes = Nodes(
        questions=chained(*asked),
        bounds=np.cumsum([0, *(len(part.cuts) for part in asked)]),
        answers=index_of(np.concatenate([each.keys + k for k, each in enumerate(abstractions)])),
        states_by_answer=np.concatenate([each.states + firsts[k] for k, each in enumerate(abstractions)]),
        commonest=firsts[:-1] + [each.commonest for each in abstractions],
        cells=new_index(room),
        first_cell=int(firsts[-1]),
        facts=facts,
    )
    of_rows = np.empty((len(abstractions), len(rows)), np.int64)
    for abstraction, (cells, keys) in enumerate(numbered):
        of_rows[abstraction] = cells + (nodes.first_cell + nodes.cells.size[0])
        examples = np.empty(len(keys), np.int64)
        examples[cells] = np.arange(len(rows))
        # As wide as the rows that the agent is shown, so that one compiled `locate` serves for both.
        add_cells(nodes, abstraction, rows[examples].astype(np.result_type(rows, np.int64)))
    return nodes, of_rows
