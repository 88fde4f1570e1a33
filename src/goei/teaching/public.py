"""The public list: what a user would call, by the Reference's headings. Everything else may change."""

from typing import Any

import goei
from goei import plots, tasks, teaching
from goei.agents import baselines, rmax
from goei.interface import Agent
from goei.logs import simulated, write
from goei.teaching.manual import entry, exports

# Classes that a user is handed, and does not build.
RECEIVED = "Agent", "History", "Model", "FittedModel", "FittedChoices", "Study", "Figure"
# Methods and properties that only the package calls: of any class, and of one.
PLUMBING = "play", "plays_compiled", "record", "restore"
INTERNAL = {
    "Agent": ("beliefs",),
    "CEI": ("expectation", "update"),
    "GOEI": ("expectation", "update"),
    "CoreLearner": ("trials",),
    "Model": (
        "locate",
        "moves",
        "plain_counts",
        "plain_terminations",
        "plain_rewards",
        "plain_action_values",
    ),
    "FittedModel": ("changed", "persons"),
    "ROMDP": ("get_shuffle", "set_shuffle"),
    "Figure": ("set",),
}
# The paper's own illustrations, which only the chapters draw.
ILLUSTRATIONS = (
    "clusterings",
    "clusters_over_time",
    "goei_graph",
    "pomdp_and_romdp",
    "switches",
    "task_and_noise",
)


def groups() -> dict[str, dict[str, Any]]:
    """Return each heading's classes, functions and constants, by the names that a program would use."""
    return {
        "Agents": {"Agent": Agent}
        | exports(goei, ["CEI", "GOEI", "CoreLearner", "Moment", "Model", "save", "load"]),
        "Runs": exports(goei, ["run", "evaluate", "sweep", "History"]),
        "Logs": exports(goei, ["read_log", "fit", "fit_choices"])
        | exports(write, ["write_results", "write_choices"])
        | exports(simulated, ["simulate"]),
        "Tasks": exports(goei, ["ROMDP", "CoreTask", "random_task"])
        | exports(tasks, [name for name in tasks.__all__ if name not in goei.__all__]),
        "Baselines": exports(baselines, ["QLearning", "RawSampling", "ToldCores", "Greedy"])
        | exports(rmax, ["RMax"]),
        "Plots": exports(plots, [name for name in plots.__all__ if name not in ILLUSTRATIONS]),
        "Notebooks": exports(teaching, ["say", "show", "check", "embed"]),
    }


def contents() -> str:
    """Return a paragraph for each heading, with a link to each of its entries."""
    paragraphs = []
    for heading, names in groups().items():
        short = [name.rpartition(".")[2] for name in names]
        links = ", ".join(f"[`{name}`](reference.ipynb#{name})" for name in short)
        paragraphs.append(f"**{heading}:** {links}")
    return "\n\n".join(paragraphs)


def entries(heading: str) -> str:
    """Return the entries under one heading."""
    listed = [thing for names in groups().values() for thing in names.values()]
    blocks = []
    for name, thing in groups()[heading].items():
        short = name.rpartition(".")[2]
        blocks.append(entry(name, thing, listed, short not in RECEIVED, PLUMBING + INTERNAL.get(short, ())))
    return "\n\n".join(blocks)
