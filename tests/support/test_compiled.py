"""The cache of compiled kernels, seen from fresh processes."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import goei

HEAD = "import numpy as np\nfrom goei._support.compiled import kernel\n"
OUTER = """import constants
from constants import ONE, TABLE, Pair
from inner import inner
@kernel
def outer(): return inner(), ONE, constants.TWO, TABLE[-1], Pair(5, 6).left
"""
CONSTANTS = """from typing import NamedTuple
ONE, TWO, UNUSED, TABLE = 1, 2, 0, np.full(2_000, 3)
class Pair(NamedTuple): left: int; right: int
"""


def python(code, folder, **variables):
    """Return what some code prints, when it is run in `folder` with a cache of its own."""
    variables = {**os.environ, "NUMBA_CACHE_DIR": str(folder / "cache"), **variables}
    done = subprocess.run(
        [sys.executable, "-B", "-c", code], cwd=folder, env=variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stderr + done.stdout.strip()


def copy_of_goei(folder):
    ignore = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(Path(goei.__file__).parent, folder / "goei", ignore=ignore)


def test_an_edit_recompiles_just_the_kernels_that_it_touches_and_leaves_no_old_files(tmp_path):
    texts = {"outer": OUTER, "constants": CONSTANTS, "inner": "@kernel\ndef inner(): return 0"}
    for name, text in texts.items():
        (tmp_path / f"{name}.py").write_text(HEAD + text)
    for name, old, new, expected, compiled in [
        ("inner", "", "", (0, 1, 2, 3, 5), 1),
        ("constants", "2, 0,", "2, 9,", (0, 1, 2, 3, 5), 0),
        ("inner", "return 0", "return 7", (7, 1, 2, 3, 5), 1),
        ("constants", "= 1,", "= 8,", (7, 8, 2, 3, 5), 1),
        ("constants", " 2, 9", " 4, 9", (7, 8, 4, 3, 5), 1),
        ("constants", "000, 3", "000, 9", (7, 8, 4, 9, 5), 1),
        ("constants", "left: int; right: int", "right: int; left: int", (7, 8, 4, 9, 6), 1),
    ]:
        texts[name] = texts[name].replace(old, new)
        (tmp_path / f"{name}.py").write_text(HEAD + texts[name])
        printed = python("from outer import outer; print(outer(), len(outer.stats.cache_misses))", tmp_path)
        assert printed == f"{expected} {compiled}"
        assert len(list(tmp_path.rglob("*.nb[ic]"))) == 4


def test_a_kernel_made_for_another_module_is_kept_until_that_one_is_edited(tmp_path):
    maker = "def made_for(module):\n    @kernel\n    def loop(): return module.step()\n    return loop"
    (tmp_path / "maker.py").write_text(HEAD + maker)
    code = "import maker, steps; loop = maker.made_for(steps); print(loop(), len(loop.stats.cache_misses))"
    for value, compiled in (1, 1), (1, 0), (2, 1):
        (tmp_path / "steps.py").write_text(HEAD + f"@kernel\ndef step(): return {value}")
        assert python(code, tmp_path) == f"{value} {compiled}"


def test_a_kernel_that_takes_anything_survives_a_renamed_tuple(tmp_path):
    module = copy_of_goei(tmp_path) / "pair.py"
    for name in "Old", "New":
        module.write_text(f"from typing import NamedTuple\nclass {name}(NamedTuple):\n    left: int\n")
        assert (
            python(
                f"from goei import pair; from goei._support import compiled; compiled.boxed(pair.{name}(1))",
                tmp_path,
            )
            == ""
        )
        assert len(list(tmp_path.rglob("*boxed*.nb[ic]"))) == 2


def test_goei_works_where_no_cache_can_be_written(tmp_path):
    # Files in the way of every folder that Numba tries, since permissions do not stop root.
    for module in copy_of_goei(tmp_path).rglob("*.py"):
        module.with_name("__pycache__").touch()
    (tmp_path / "cache").touch()
    blocked = dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(tmp_path / "cache"))
    assert python("import goei; print(goei.ROMDP().reset()[0] < 64)", tmp_path, **blocked) == "True"
    assert not list(tmp_path.rglob("*.nb[ic]"))


def test_compiling_is_announced_once_and_loading_is_not(tmp_path):
    code = """import goei
from goei._support.compiled import announcing
with announcing(), announcing(): env = goei.ROMDP(); env.reset(); env.step(0)"""
    assert python(code, tmp_path).count("compiling") == 1
    assert python(code, tmp_path) == ""


def test_a_users_own_compiled_code_keeps_numbas_usual_folder(tmp_path):
    (tmp_path / "theirs.py").write_text("import goei, numba\n@numba.njit(cache=True)\ndef one(): return 1")
    assert python("import theirs; print(theirs.one())", tmp_path, NUMBA_CACHE_DIR="") == "1"
    assert len(list((tmp_path / "__pycache__").glob("theirs.one*.nb[ic]"))) == 2


PRESSING = """import signal, goei
from numba.core import event
signal.signal(signal.SIGINT, signal.default_int_handler)
pressed, stops = set(), 0

class Press(event.Listener):
    def on_start(self, started):
        kernel = started.data["dispatcher"]
        if str(kernel.__module__).startswith("goei.") and kernel not in pressed:
            pressed.add(kernel)
            signal.raise_signal(signal.SIGINT)
    def on_end(self, ended): pass

listener = Press()

def play(press):
    global stops
    env, actions = goei.ROMDP(noise_bits=2), []
    agent, seen = goei.GOEI(env.observation_space, env.action_space, seed=0, window=50), env.reset(seed=0)[0]
    while len(actions) < 200:
        try:
            actions.append(agent.act(seen))
            after, reward, *_ = env.step(actions[-1])
            agent.observe(seen, actions[-1], reward, seen := after)
        except KeyboardInterrupt:
            stops += 1
        if press and len(actions) == 1:
            event.register("numba:compile", listener)
    return actions, agent.visits.tolist(), agent.transitions.counts.sum()

print(play(True) == play(False), stops == len(pressed) > 5)
event.unregister("numba:compile", listener)
"""
RUN = """import goei
env = goei.ROMDP("self")
history = goei.run(goei.GOEI(env.observation_space, env.action_space, seed=0), env, 1_000, seed=0)
print(history.by_window["information_loss"].tolist(), history.regret)
"""
# Unchecked, as users have it: the compiler is then freer to rearrange a sum.
ELSEWHERE = {"NUMBA_CPU_NAME": "generic", "NUMBA_BOUNDSCHECK": "0"}


@pytest.fixture(scope="module")
def first_process(tmp_path_factory):
    """The folder and the two lines of a process that compiles GOEI, which is too slow to do twice."""
    folder = tmp_path_factory.mktemp("first")
    return folder, *python(PRESSING + RUN, folder, **ELSEWHERE).split("\n")


def test_ctrl_c_stops_each_compilation_of_a_first_update_and_the_agent_carries_on(first_process):
    assert first_process[1] == "True True"


def test_another_processor_gives_the_same_bits_from_fresh_and_from_cached_code(first_process):
    folder, _, fresh = first_process
    assert python(RUN, folder, **ELSEWHERE) == fresh
