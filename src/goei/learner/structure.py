"""What a refit finds."""

from dataclasses import dataclass, replace

import numpy as np

from goei._support.compiled import Array
from goei._support.index import number
from goei.learner.rules.chain import Chain, one_rule
from goei.learner.states.abstraction import Abstraction
from goei.model.questions import Questions, asking


@dataclass(frozen=True)
class Structure:
    """Reward rules, each with its abstraction, and transition rules.

    abstractions: [reward rule]; rules that share their states hold the same object.
    edges: [level − 1], between the levels of reward. exploring: further questions, for the cells to explore.
    """

    abstractions: tuple[Abstraction, ...]
    pays: Chain
    moves: Chain
    edges: Array
    exploring: Questions

    @property
    def distinct(self) -> list[Abstraction]:
        """Each abstraction once."""
        return list(dict.fromkeys(self.abstractions))

    @property
    def finest(self) -> Abstraction:
        """The abstraction with most states, among which the transition rules are told apart."""
        return max(self.abstractions, key=lambda each: each.n_states)

    @property
    def asked(self) -> Questions:
        """The questions of all the rules."""
        return asking(*(pair for each in self.distinct for pair in each.questions.pairs()))

    def cell_questions(self, abstraction: Abstraction) -> Questions:
        """Return the questions whose cells are explored: an abstraction's, and the further ones."""
        return asking(*abstraction.questions.pairs(), *self.exploring.pairs())

    def is_like(self, other: "Structure") -> bool:
        """Return whether two fits to the same trials have as many rules, and the same states and cells."""

        def gist(fit: Structure) -> tuple:
            numbered = {each: number(each.of_rows)[0].tobytes() for each in fit.distinct}
            states = sorted(numbered[each] for each in fit.abstractions)
            return states, len(fit.moves.shares), fit.exploring.pairs(), fit.asked.pairs()

        return gist(self) == gist(other)

    def over(self, rows: Array) -> "Structure":
        """Return the structure with its states given for more observations [row, feature], or others."""
        wider = {each: each.over(rows) for each in self.distinct}
        return replace(self, abstractions=tuple(wider[each] for each in self.abstractions))

    def carried(self, pays: Array, moves: Array, lender: int) -> "Structure":
        """Return the structure for more trials, whose beliefs were `pays` and `moves` [new trial, rule].

        The last rule of each is a new one, which is kept if it took over for long enough. It has the states
        of `lender`.
        """
        pays_chain, moves_chain = self.pays.carried(pays), self.moves.carried(moves)
        owners = [*self.abstractions, self.abstractions[lender]][: len(pays_chain.shares)]
        return replace(self, abstractions=tuple(owners), pays=pays_chain, moves=moves_chain)


def blank(exploring: Questions) -> Structure:
    """Return the structure before any trial: one state and one rule."""
    none = np.zeros(0, np.int64)
    return Structure(
        (Abstraction(asking(), none, none, np.zeros(0), none),),
        one_rule(0),
        one_rule(0),
        np.zeros(0),
        exploring,
    )
