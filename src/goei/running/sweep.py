"""Many runs at once, on all cores or on a cluster, as one tidy table."""

import functools
import inspect
import io
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, suppress
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from zipfile import ZipFile

import numpy as np

from goei._support import checks
from goei._support.cache import PACKAGE
from goei._support.compiled import Array
from goei._support.files import replacing
from goei.interface import Agent
from goei.running.fingerprint import fingerprint, own_files
from goei.running.run import run
from goei.tasks.romdp import ROMDP

if TYPE_CHECKING:
    from pandas import DataFrame


class Job(NamedTuple):
    """All that decides the result of one run."""

    make_agent: Callable
    make_env: Callable
    condition: dict[str, Any]
    seed: int
    trials: int
    every: int
    settings: dict[Any, Any]


def _perform(place: int, name: str, job: Job) -> tuple[int, Array]:
    """Do a run, and return its place in the sweep and a record [window] with a field for each column."""
    for agent_class, settings in job.settings.items():
        if agent_class.settings != settings:  # A worker has imported the class afresh.
            agent_class.settings = settings
    try:
        with closing(job.make_env(**job.condition)) as env:
            agent = job.make_agent(env.observation_space, env.action_space, seed=job.seed)
            columns = run(agent, env, job.trials, job.seed, job.every).by_window
    except Exception as error:
        kind = ValueError if isinstance(error, ValueError) else RuntimeError
        raise kind(
            f"the run of {name} in condition {job.condition} with seed {job.seed} failed: "
            f"{type(error).__name__}: {error}"
        ) from error
    return place, np.rec.fromarrays(
        list(columns.values()), [(key, own.dtype) for key, own in columns.items()]
    )


def _kept(file: Path) -> Array | None:
    """Return the record that a file keeps, or None if it is missing or damaged, and so must be redone."""
    # The archive has a checksum. What reading a damaged one raises depends on the byte that is wrong.
    with suppress(Exception), ZipFile(file) as archive:
        return np.load(io.BytesIO(archive.read("windows.npy")))
    return None


def _by_name(agents: list[Any]) -> dict[str, Any]:
    named = {agent.__name__: agent for agent in agents if hasattr(agent, "__name__")}
    if len(named) < len(agents):
        raise ValueError("agents must be classes with different names, or a dictionary that names them")
    return named


def _our_subclasses(kind: Any) -> Iterator[type]:
    for subclass in kind.__subclasses__():
        if subclass.__module__.startswith("goei."):
            yield subclass
            yield from _our_subclasses(subclass)


def _class_settings(maker: Callable) -> dict[Any, Any]:
    """Return the named tuple `settings` of our classes and of the `maker`'s, as they stand here."""
    classes: tuple[Any, ...] = *_our_subclasses(Agent), getattr(maker, "func", maker)
    return {
        own: inspect.getattr_static(own, "settings")
        for own in classes
        if isinstance(getattr(own, "settings", None), tuple) and isinstance(own, type)
    }


def _environment(job: Job) -> str | None:
    """Return the fingerprint of a job's environment as made, since a name like "Mine-v0" says little."""
    with suppress(Exception), closing(job.make_env(**job.condition)) as env:
        env.reset(seed=0)
        return fingerprint(env, streams=False)
    return None  # The run will say what is wrong, unless only a cluster can make it.


def _places(folder: Path, jobs: list[Job]) -> list[Path]:
    """Return the file of each job's result, named by its settings and by the code that will run."""
    package = [file.read_bytes() for file in sorted(PACKAGE.rglob("*.py"))]
    shared = fingerprint([package, [version(name) for name in ("numpy", "numba", "gymnasium")]])
    agents = {id(job.make_agent): job for job in jobs}
    of_agent = {key: fingerprint([job.make_agent, job.settings]) for key, job in agents.items()}
    conditions = {id(job.condition): job for job in jobs}
    of_condition = {key: fingerprint([job.make_env, job.condition]) for key, job in conditions.items()}
    of_env = {key: _environment(job) for key, job in conditions.items()}
    places = []
    for job in jobs:
        task = of_condition[id(job.condition)], of_env[id(job.condition)]
        key = shared, of_agent[id(job.make_agent)], task, job.seed, job.trials, job.every
        places.append(folder / f"{fingerprint(key)[:40]}.npz")
    return places


def _started_with(files: list[tuple[str, int, int]]) -> None:
    """Do nothing. Joblib starts new workers if these arguments change; old ones would run the old code."""


def _on_this_machine(calls: list[Callable], jobs: int) -> Iterator[Any]:
    """Yield the result of each call as it finishes."""
    import joblib

    with joblib.parallel_config("loky", initializer=_started_with, initargs=(own_files(),)):
        parallel = joblib.Parallel(jobs, return_as="generator_unordered")
    return parallel(joblib.delayed(call)() for call in calls)


def _on_a_cluster(calls: list[Callable], scheduler: str) -> Iterator[Any]:
    """Yield the result of each call as it finishes. Joblib would leave a lone worker idle."""
    try:
        from distributed import Client, as_completed
    except ImportError:
        raise ValueError("a scheduler needs Dask: install goei with its `cluster` extra") from None
    with Client(scheduler, timeout=15) as client:
        client.wait_for_workers(1, timeout=120)
        for future in as_completed([client.submit(call, pure=False) for call in calls]):
            yield future.result()


def sweep(
    agents: Mapping[str, Callable] | Iterable[type],
    conditions: Iterable[Mapping[str, Any]],
    seeds: int | Iterable[int] = 20,
    trials: int = 20_000,
    *,
    every: int = 500,
    distinct_seeds: bool = False,
    make_env: Callable = ROMDP,
    jobs: int = -1,
    scheduler: str | None = None,
    out: str | os.PathLike | None = None,
    progress: bool = True,
) -> "DataFrame":
    """Run each agent in each condition with each seed, and return a row for every window of every run.

    The columns are agent, the conditions' keys, seed, and those of `History.windows`. They do not depend on
    the number of workers. A run that fails stops the sweep, with an error that names its agent, condition
    and seed.

    Parameters
    ----------
    agents
        A list of agent classes, or a dictionary from names to anything that is called like one. A partial
        has no name of its own, so it needs the dictionary: `{"Short": partial(GOEI, window=250)}`.
        Each is called with the observation space, the action space and `seed=`, and returns any object that
        `run` takes.
    conditions
        Keyword arguments for `make_env`, one dictionary a condition.
    seeds
        The seeds, or how many. Each is given to both the agent and the environment.
    trials, every
        The length of each run, and of its windows.
    distinct_seeds
        Whether condition i of n turns seed k into k × n + i, so that all of an agent's runs are independent.
    make_env
        What builds a Gymnasium environment from a condition, such as `gymnasium.make`.
    jobs
        The number of processes on this machine, or −1 for one on each core. Each imports your modules from
        their files, so give any other changes as arguments. Changes to an agent's `settings` do reach them.
    scheduler
        The address of a Dask scheduler, whose workers then do the runs.
    out
        A folder that keeps each finished run, so that an interrupted sweep resumes. A run is reused only if
        its settings, goei's code, the environment as `make_env` makes it, and your own code behind that and
        the agent are unchanged. A damaged one is redone. Data that is read during a run goes unnoticed.
    progress
        Whether to show a progress bar.
    """
    import pandas as pd  # These and joblib are slow to import, and a single run needs none of them.
    from tqdm import tqdm

    named = agents if isinstance(agents, Mapping) else _by_name(list(agents))
    settings = [dict(condition) for condition in conditions]
    chosen = seeds if isinstance(seeds, Iterable) else range(checks.whole("seeds", seeds, 1, 10**6))
    numbers = [checks.whole("each seed", seed, 0) for seed in chosen]
    if not (named and settings and numbers):
        raise ValueError("a sweep needs at least one agent, one condition and one seed")
    if jobs != -1:
        checks.whole("jobs (unless −1)", jobs, 1, 4096)
    names, work = [], []
    for name, agent in named.items():
        for place, condition in enumerate(settings):
            for seed in numbers:
                own_seed = seed * len(settings) + place if distinct_seeds else seed
                names.append(name)
                work.append(Job(agent, make_env, condition, own_seed, trials, every, _class_settings(agent)))

    files = [] if out is None else _places(Path(out), work)
    if out is not None:
        Path(out).mkdir(parents=True, exist_ok=True)
    results = {place: kept for place, file in enumerate(files) if (kept := _kept(file)) is not None}
    calls: list[Callable] = [
        functools.partial(_perform, place, names[place], job)
        for place, job in enumerate(work)
        if place not in results
    ]
    finished = _on_this_machine(calls, jobs) if scheduler is None else _on_a_cluster(calls, scheduler)
    with tqdm(total=len(work), initial=len(results), unit="run", disable=not progress) as bar:
        for place, result in finished:
            results[place] = result
            if files:
                with replacing(files[place]) as stream:
                    np.savez(stream, windows=result)
            bar.update()

    labels = pd.DataFrame([{"agent": name, **job.condition} for name, job in zip(names, work, strict=True)])
    labels["seed"] = [job.seed for job in work]
    # A table for each run would be slow to make, so join the runs that have the same columns first.
    alike = itertools.groupby((results[place] for place in range(len(work))), lambda result: result.dtype)
    windows = pd.concat([pd.DataFrame(np.concatenate(list(own))) for _, own in alike], ignore_index=True)
    repeated = labels.loc[labels.index.repeat(len(windows) // len(work))].reset_index(drop=True)
    return pd.concat([repeated, windows], axis=1)
