"""A fit's results as CSV files and one self-contained HTML report."""

import csv
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from goei._support.files import check_results_folder, writing_result
from goei.logs.report.pages import choices_report, fit_report
from goei.logs.report.sentences import joined
from goei.logs.results.choices import FittedChoices
from goei.logs.results.fitted import FittedModel

FILES = (
    "states.csv",
    "trials.csv",
    "people.csv",
    "transitions.csv",
    "rewards.csv",
    "action_values.csv",
    "report.html",
)
CHOICE_FILES = ("people.csv", "choices.csv", "trials.csv", "report.html")
_FORMULA = re.compile(r"['\s]*([=＝＋＠]|[+@-](?![\d.,]*(e[+-]?\d+)?$))", re.IGNORECASE)


def as_text(label: Any) -> Any:
    """Return a label, behind an apostrophe if a spreadsheet would run it as a formula."""
    return f"'{label}" if isinstance(label, str) and _FORMULA.match(label) else label


def _inert(column: pd.Series) -> pd.Series:
    """Return a column with `as_text` applied to each different cell."""
    if pd.api.types.is_numeric_dtype(column):
        return column
    codes, cells = pd.factorize(column, use_na_sentinel=False)
    return pd.Series(np.fromiter(map(as_text, map(joined, cells)), object)[codes], column.index)


def _with_index(table: pd.DataFrame) -> pd.DataFrame:
    return table.reset_index(allow_duplicates=True)


def rule_tables(fitted: FittedModel) -> dict[str, pd.DataFrame]:
    """Return the transitions, rewards and action values of every pair of rules, for the actions tried."""
    actions = np.fromiter(fitted.actions.titles(), object)
    moves, pairs = [], []
    for (transition_rule, reward_rule), regime in sorted(fitted.regimes.items()):
        rules = {"transition_rule": transition_rule, "reward_rule": reward_rule}
        rows, columns, counts = regime.posterior.transitions
        state, action = np.divmod(rows, len(actions))
        moved = {
            "state": state,
            "action": actions[action],
            "next_state": np.where(columns < regime.n_states, columns.astype(object), "end"),
            "probability": counts / np.bincount(rows, counts)[rows],
            # A trial is shared among the rules that may have held on it.
            "trials": counts.round(2),
        }
        moves.append(pd.DataFrame(rules | moved).iloc[np.lexsort((columns, rows))])
        state, action = np.nonzero(regime.tried & regime.allowed)
        paid = {
            "state": state,
            "action": actions[action],
            "reward": regime.plain_rewards[state, action],
            "value": regime.plain_action_values[state, action],
            "description": np.fromiter(map(regime.describe, range(regime.n_states)), object)[state],
        }
        pairs.append(pd.DataFrame(rules | paid))
    table = pd.concat(pairs)
    return {
        "transitions.csv": pd.concat(moves),
        "rewards.csv": table.drop(columns="value"),
        "action_values.csv": table.drop(columns="reward"),
    }


def _write(folder: str | os.PathLike, tables: Mapping[str, pd.DataFrame], page: str) -> None:
    """Write tables, without their index, and a report. None of the user's text becomes a formula."""
    for name, table in tables.items():
        inert = pd.DataFrame(dict(enumerate(_inert(own.reset_index(drop=True)) for _, own in table.items())))
        header = list(map(as_text, table.columns))
        texts = [header, *(own.unique() for _, own in inert.select_dtypes(exclude="number").items())]
        # Python quotes a cell for the line ending in use, but a reader also ends a row at a carriage return.
        returns = any("\r" in str(text) for own in texts for text in own)
        quoting = csv.QUOTE_NONNUMERIC if returns else csv.QUOTE_MINIMAL
        with writing_result(Path(folder, name)) as file:
            inert.to_csv(file, header=header, index=False, lineterminator="\n", quoting=quoting)
    with writing_result(Path(folder, "report.html")) as file:
        file.write(page.encode(errors="backslashreplace"))  # A file's name need not be Unicode.


def write_results(
    fitted: FittedModel, folder: str | os.PathLike, title: str = "the log", *, overwrite: bool = False
) -> None:
    """Write all that `goei fit` does into `folder`. Without `overwrite`, only goei's own files give way."""
    check_results_folder(folder, FILES, overwrite)
    persons = fitted.people.index[fitted.persons[fitted.log.places.argsort()]]
    trials = _with_index(fitted.trials)
    trials.insert(trials.shape[1], "person", persons, allow_duplicates=True)
    tables = {
        "states.csv": fitted.states,
        "trials.csv": trials,
        "people.csv": _with_index(fitted.people),
    }
    _write(folder, tables | rule_tables(fitted), fit_report(fitted, title))


def write_choices(
    chosen: FittedChoices, folder: str | os.PathLike, title: str = "the log", *, overwrite: bool = False
) -> None:
    """Write all that `goei choices` does into `folder`, with the same care as `write_results`."""
    check_results_folder(folder, CHOICE_FILES, overwrite)
    people = chosen.people.assign(features=chosen.people.features.map("; ".join))
    tables = {
        "people.csv": _with_index(people),
        "choices.csv": chosen.choices,
        "trials.csv": _with_index(chosen.trials),
    }
    _write(folder, tables, choices_report(chosen, title))
