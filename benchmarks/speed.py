"""Time goei beside its peers, in one run, and print the tables of the book's benchmarks page.

`python benchmarks/speed.py [PART ...]` runs some parts alone.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
import tracemalloc
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd
import psutil
from outside import aliased
from scoring import FIRST_SEED as SEED

import goei
from goei import plots, tasks
from goei.agents.baselines import Greedy, QLearning, RawSampling
from goei.agents.rmax import RMax
from goei.logs.simulated import simulate
from goei.logs.write import write_choices, write_results
from goei.paper.reproduction.experiment import CONDITIONS
from goei.teaching import markdown

ROOT = Path(__file__).parents[1]
TRIALS = 20_000
COSTS = "Seconds", "CPU seconds", "Peak MB"
TABLES = "trials", "windows", "episodes"


def whole_runs(agent_class, trials=TRIALS, **task):
    rewards = []
    for seed, condition in enumerate(CONDITIONS, SEED):
        env = goei.ROMDP(**condition, **task)
        agent = agent_class(env.observation_space, env.action_space, seed=seed)
        rewards.append(goei.run(agent, env, trials, seed).by_trial["reward"].mean())
    return trials * len(CONDITIONS), np.mean(rewards)


def by_hand(agent, env, trials):
    """Play from a Python loop, and return the actions and the rewards."""
    observation, played = env.reset(seed=SEED)[0], []
    for _ in range(trials):
        action = agent.act(observation)
        next_observation, reward, terminated, truncated, _ = env.step(action)
        agent.observe(observation, action, reward, next_observation, terminated, truncated)
        observation = env.reset()[0] if terminated or truncated else next_observation
        played.append((action, reward))
    return zip(*played, strict=True)


def python_loop(agent_class):
    env = goei.ROMDP("action")
    _, rewards = by_hand(agent_class(env.observation_space, env.action_space, seed=SEED), env, TRIALS)
    return TRIALS, np.mean(rewards)


def trained(env, trials, agent_class=goei.CoreLearner, **settings):
    agent = agent_class(env.observation_space, env.action_space, seed=SEED, **settings)
    goei.run(agent, env, trials, SEED)
    return agent


def cpu_seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def best_of_two(work):
    """Return the CPU seconds of some work. If it has to compile, the second try does not."""
    return min(cpu_seconds(work), cpu_seconds(work))


def race():
    """Return each contender's best of three. They take turns, so that a busy spell slows all alike."""
    import peers  # Only this part needs the other libraries.

    four, many, step = "pymdp rollout, 4 states", "pymdp rollout, 64 states", "pymdp step, 4 states"
    contenders = {
        four: (peers.pymdp_rollout(4, trials=TRIALS), None),
        "`goei.run`, `GOEI`": (partial(whole_runs, goei.GOEI), four),
        "`goei.run`, `CoreLearner`": (partial(whole_runs, goei.CoreLearner), four),
        many: (peers.pymdp_rollout(64, trials=TRIALS), None),
        "`goei.run`, `CEI`": (partial(whole_runs, goei.CEI), many),
        step: (peers.pymdp_steps(trials=TRIALS), None),
        "PSRL step, 64 states": (peers.psrl_steps(TRIALS), step),
    }
    for agent_class in goei.GOEI, goei.CoreLearner, goei.CEI:
        contenders[f"Python loop, `{agent_class.__name__}`"] = partial(python_loop, agent_class), step
    results = {name: work() for name, (work, _) in contenders.items()}  # This also compiles.
    times = pd.DataFrame(
        [{name: cpu_seconds(work) for name, (work, _) in contenders.items()} for _ in range(3)]
    )
    rates = {name: results[name][0] / seconds for name, seconds in times.min().items()}
    rows = {
        name: (
            f"{round(rates[name], -2):,.0f}",
            f"{rates[name] / rates[peer]:.1f}×" if peer else "",
            results[name][1],
        )
        for name, (_, peer) in contenders.items()
    }
    return pd.DataFrame(rows, ["Trials a CPU-second", "Against pymdp", "Mean reward"]).T


def random_log(n_rows, n_features=20):
    """Return a log in which two features, of five values each, decide which of two keys pays."""
    rng = np.random.default_rng(SEED)
    log = pd.DataFrame(rng.integers(5, size=(n_rows, n_features))).add_prefix("f")
    log["key"] = rng.integers(2, size=n_rows)
    right = ((log.f3 > 1) & (log.f7 > 2)) == log.key
    return log.assign(points=(rng.random(n_rows) < np.where(right, 0.8, 0.2)).astype(int))


def fitting(log):
    return partial(goei.fit, log, log.columns[:-2], action="key", reward="points")


def studying(kind, fit=goei.fit, **design):
    study = simulate(kind, SEED, **design)
    return partial(fit, study.frame, **study.columns)


def on_taxi(trials=100_000):
    """Return the microseconds that a step of Taxi takes alone, and those that `CoreLearner` adds."""
    env, actions = gymnasium.make("Taxi-v4"), []

    def together():
        agent = goei.CoreLearner(env.observation_space, env.action_space, SEED, discount=0.99)
        actions[:], _ = by_hand(agent, env, trials)

    def alone():
        env.reset(seed=SEED)
        for action in actions:
            if any(env.step(action)[2:4]):
                env.reset()

    both, task = (best_of_two(work) * 1e6 / trials for work in (together, alone))
    return task, both - task


def calls(folder):
    """Return the CPU time of each thing that is called from Python, once compiled."""
    sorting = partial(trained, tasks.card_sorting(seed=SEED), TRIALS)
    agent, fitted = sorting(), studying("card_sorting", trials=5_000, people=10)
    model = fitted()
    jobs = {
        "`run`, 20,000 trials of card sorting": sorting,
        "`run`, 20,000 trials among 4,096 observations": partial(trained, goei.ROMDP(noise_bits=10), TRIALS),
        "The same among 65,536": partial(trained, goei.ROMDP(noise_bits=14), TRIALS),
        "`sweep`, 30 runs of `CoreLearner` in one process": partial(
            goei.sweep, [goei.CoreLearner], CONDITIONS, range(SEED, SEED + 5), jobs=1, progress=False
        ),
        "`save`, the agent that sorted cards": partial(goei.save, agent, folder / "agent"),
        "`load`, the same": partial(goei.load, folder / "agent"),
        "`fit`, 400 rows of 20 features": fitting(random_log(400)),
        "`fit`, 5,000 rows of card sorting by 10 people": fitted,
        "Its report and tables": partial(write_results, model, folder / "report", "Card sorting"),
        "`save`, that fit": partial(goei.save, model, folder / "model"),
        "`load`, that fit": partial(goei.load, folder / "model"),
        "`fit_choices`, 6,000 rows by 20 people": studying(
            "choosers", goei.fit_choices, trials=6_000, people=20
        ),
    }
    rows = {name: f"{best_of_two(work):.2g} s" for name, work in jobs.items()}
    task, added = on_taxi()
    rows["A step of `Taxi-v4` alone"], rows["What `CoreLearner` adds, from a Python loop"] = (
        f"{task:.0f} µs",
        f"{added:.0f} µs",
    )
    return pd.DataFrame({"CPU time": rows})


def agent_calls(folder, trials, seeds):
    """Yield the name and the work of each call on agents and tasks. Later ones use what earlier ones made."""
    env, agents = goei.ROMDP("action", "reward"), {}

    def train(kind):
        agents[kind] = trained(env, trials, kind)

    for kind in goei.GOEI, goei.CEI, goei.CoreLearner, QLearning, RawSampling, Greedy, RMax:
        yield f"`run`, `{kind.__name__}`", partial(train, kind)
    for kind in goei.GOEI, goei.CoreLearner:
        agent, name = agents[kind], f"`{kind.__name__}`"
        yield f"`act` and `observe`, {name}", partial(by_hand, deepcopy(agent), env, trials)
        yield f"`evaluate`, {name}", partial(goei.evaluate, agent, env, trials // 2, SEED)
        yield f"`save`, {name}", partial(goei.save, agent, folder / "agent")
        yield f"`load`, {name}", partial(goei.load, folder / "agent")
        yield f"`model` and its values, {name}", lambda agent=agent: agent.model().action_values
    yield "`model(by_value=3)`", partial(agent.model, by_value=3)
    yield "`refit(thorough=True)`", partial(agent.refit, thorough=True)
    yield "`Model.plot`", lambda: agent.model().plot().png()
    history = goei.run(agents[QLearning], env, trials)
    yield "The tables of a `History`", lambda: [getattr(replace(history), name) for name in TABLES]
    tables = []
    swept = partial(goei.sweep, [goei.GOEI], CONDITIONS[:3], seeds, jobs=1, progress=False)
    yield "`sweep`, `GOEI`", lambda: tables.append(swept())
    yield "`plots.paper_figure`", lambda: plots.paper_figure(tables[0], "reward").png()
    yield "`plots.estimates`", lambda: plots.estimates(tables[0][tables[0].trial == TRIALS]).png()
    yield "`random_task`", partial(goei.random_task, min(2 + 2 * seeds, 16), seed=SEED)


def log_calls(folder, rows, people):
    """Yield the name and the work of each call on logs, like `agent_calls`."""
    design, file, made = {"trials": rows, "people": people}, folder / "log.csv", {}
    yield "`simulate`", partial(simulate, "card_sorting", SEED, **design)
    for kind, fit, write in (
        ("card_sorting", goei.fit, write_results),
        ("choosers", goei.fit_choices, write_choices),
    ):
        study, name = simulate(kind, SEED, **design), f"`{fit.__name__}`"
        work = partial(fit, study.frame, **study.columns)
        yield name, lambda work=work: made.update(fit=work())
        yield f"`{write.__name__}`", partial(write, made["fit"], folder / kind, overwrite=True)
        yield f"`apply`, after {name}", partial(made["fit"].apply, study.frame)
        yield f"`save`, after {name}", partial(goei.save, made["fit"], folder / "fit")
        yield f"`load`, after {name}", partial(goei.load, folder / "fit")
    groups = {person: place % 2 for place, person in enumerate(made["fit"].people.index)}
    yield "`compare`", partial(made["fit"].compare, groups)
    yield "`FittedChoices.simulate`", partial(made["fit"].simulate, study.frame, reward=lambda row, key: 1)
    study.frame.to_csv(file, index=False)
    yield "`read_log`", partial(goei.read_log, file)


def sizes(folder):
    """Return the CPU seconds of each public call. A command takes those of its calls, after starting up.

    Small: 1,000 trials, a sweep of 3 runs, a random task of 4 cores, and a log of 400 rows by 2 people.
    Usual: 20,000 trials, 12 runs, 10 cores (16 is the most), and 6,000 rows by 20 people.
    """

    def timed(trials, seeds, rows, people):
        jobs = chain(agent_calls(folder, trials, seeds), log_calls(folder, rows, people))
        return {name: f"{cpu_seconds(work):.3f}" for name, work in jobs}

    small, usual = (1_000, 1, 400, 2), (TRIALS, 4, 6_000, 20)
    timed(*small)  # To compile.
    scales = {"Small": small, "Usual": usual, "Ten times": [10 * size for size in usual]}
    return pd.DataFrame({name: timed(*scale) for name, scale in scales.items()})


def command(*arguments, **environment):
    """Return the wall time and CPU time of a Python command, and the peak memory of all its processes."""
    start, used, peak = time.perf_counter(), sum(os.times()[2:4]), 0
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = psutil.Popen([sys.executable, *arguments], env=os.environ | environment, **quiet)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(own.memory_info().rss for own in family))
        time.sleep(0.05)
    if process.returncode:
        raise RuntimeError(f"{arguments} failed")
    return f"{time.perf_counter() - start:.1f}", f"{sum(os.times()[2:4]) - used:.1f}", f"{peak / 1e6:,.0f}"


def commands(folder):
    """Time the README's example, first with nothing compiled. The commands that read logs are in logs.py."""
    example = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(encoding="utf-8"), re.S)[1]
    rows = {
        f"`{name}`, {when}": command(
            "-c", example.replace("goei.GOEI", f"goei.{name}"), NUMBA_CACHE_DIR=str(folder / name)
        )
        for name in ("GOEI", "CoreLearner")
        for when in ("first time", "afterwards")
    }
    return pd.DataFrame(rows, COSTS).T


def reproduction(folder):
    reproduce = "-m", "goei", "reproduce", "--jobs", "1", "--out"
    command(*reproduce, folder / "few", "--seeds", "2")  # To compile.
    return pd.DataFrame({"`goei reproduce --jobs 1`": command(*reproduce, folder / "paper")}, COSTS).T


def growth():
    """Return by what factor time and peak memory grow when a job gets ten times the size."""

    def switching(trials=TRIALS, **task):
        return partial(trained, goei.ROMDP("action", "reward", **task), trials)

    def observations(count):
        # Ten times the observations for the same cores: each is shown under one of several numbers.
        return partial(trained, aliased(goei.ROMDP("action"), count // 64), TRIALS)

    def reversals(n_rules):
        return partial(trained, tasks.cued_reversal(n_rules, 20, 0, 1_000, 0, SEED), 2 * TRIALS)

    # Each takes a size, and returns the work.
    jobs = {}
    for agent_class in goei.GOEI, goei.CEI, goei.CoreLearner:
        for name, job, size in ("trials", switching, TRIALS), ("observations", observations, 64):
            jobs[f"`{agent_class.__name__}`, {name}"] = (
                lambda size, job=job, own=agent_class: partial(job(size), own),
                size,
            )
    jobs |= {
        "`CoreLearner`, features": (lambda size: switching(noise_bits=size - 2, observation="bits"), 100),
        "`CoreLearner`, rules": (reversals, 2),
        "`CoreLearner`, memory": (
            lambda size: partial(trained, tasks.NBack(seed=SEED), 4_000, memory=size),
            4,
        ),
        "`fit`, rows": (lambda size: fitting(random_log(size)), 20_000),
        "`fit`, features": (lambda size: fitting(random_log(20_000, size)), 20),
        "`fit`, people": (lambda size: studying("card_sorting", trials=300 * size, people=size), 10),
        "`fit_choices`, people": (
            lambda size: studying("choosers", goei.fit_choices, trials=300 * size, people=size),
            10,
        ),
    }
    rows = {}
    for name, (job, size) in jobs.items():
        costs = []
        job(size)()  # Compile.
        for work in job(size), job(10 * size):
            tracemalloc.start()
            work()
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            costs.append((best_of_two(work), peak))
        rows[name] = [f"{size:,}", *(f"{ratio:.1f}×" for ratio in np.divide(costs[1], costs[0]))]
    return pd.DataFrame(rows, ["From", "Time", "Memory"]).T


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        parts = {
            "race": race,
            "calls": partial(calls, folder),
            "sizes": partial(sizes, folder),
            "commands": partial(commands, folder),
            "reproduction": partial(reproduction, folder),
            "growth": growth,
        }
        if unknown := set(sys.argv[1:]) - set(parts):
            sys.exit(f"no part is named {', '.join(unknown)}; the parts are {', '.join(parts)}")
        for part in sys.argv[1:] or parts:
            print(markdown(parts[part](), ".2f"), end="\n\n", flush=True)
