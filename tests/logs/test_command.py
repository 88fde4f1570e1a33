import csv
import io
import sys

import numpy as np
import pytest
from helpers import cue_log

from goei.cli import main
from goei.logs.reading.columns import decimal_mark, numbers

OPTIONS = ["--observation", "cue", "tint", "--action", "key", "--reward", "points", "--episode", "person"]
CLEAN = cue_log().to_csv(index=False, lineterminator="\n")


def fit_text(folder, text, *options, encoding="utf-8"):
    folder.mkdir(exist_ok=True)
    (folder / "log.csv").write_bytes(text.encode(encoding))
    return main(["fit", str(folder / "log.csv"), *OPTIONS, "--out", str(folder / "out"), *options])


def rows_of(folder, name):
    with (folder / "out" / name).open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    assert fit_text(folder, CLEAN) == 0
    return folder


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace(",", "\t"),
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: text.replace("1.5", '"1,5"').replace("0.0", "0"),
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "Study 2, all trials\n\n" + text.replace("\n", "\n\n,,,,\n", 9),
        lambda text: text.replace("key,points", " KEY , Points").replace(",red,", ", red ,", 50),
        lambda text: text.replace("\n", ",\n"),
    ],
)
def test_files_as_people_save_them(tmp_path, clean, change):
    assert fit_text(tmp_path, change(CLEAN)) == 0
    for name in "states.csv", "transitions.csv", "action_values.csv":
        assert rows_of(tmp_path, name) == rows_of(clean, name)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        (CLEAN.split("\n")[0], "no rows"),
        (
            CLEAN.replace("tint", "hue"),
            "no column 'tint'; the columns are 'person', 'cue', 'hue', 'key', 'points'",
        ),
        (CLEAN + "9,red,mid,f,1,5\n", "line 1502 has 6 cells"),
        (CLEAN + "9,red,mid,f,NA\n", "line 1502: the reward 'NA' is not a finite number"),
        (CLEAN + '9,"red,mid,f,1\n', "broken quote"),
        (CLEAN.replace("1.5", '"1,500"').replace("0.0", "0"), "decimals or thousands"),
        (CLEAN.replace("red", "réd"), "--encoding"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_files_get_a_cause_and_no_output(tmp_path, capsys, text, message):
    assert fit_text(tmp_path, text, encoding="cp1252") == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["1,234.5", "−2"], [1234.5, -2]),
        (["1.234,5", "1.000"], [1234.5, 1000]),
        (["0,125", "1,250"], [0.125, 1.25]),
        (["1 000", "1e-2", "1.2"], [1000, 0.01, 1.2]),
    ],
)
def test_numbers(texts, expected):
    assert numbers(texts, decimal_mark(texts, "x")) == pytest.approx(expected)
    assert np.isnan(numbers(["", ".", "1,2", "inf", "1_0"], ".")).all()


def test_labels_stay_text(tmp_path):
    log = cue_log(3000, cues=("007", "NA", "=1+1", "$x$", "<b>", "7", "-1"), keys=("$\\nope$", "@SUM(1)"))
    assert fit_text(tmp_path, log.to_csv(index=False)) == 0
    assert {row[0] for row in rows_of(tmp_path, "states.csv")[1:]} == {
        "007",
        "NA",
        "'=1+1",
        "$x$",
        "<b>",
        "7",
        "-1",
    }
    assert {row[3] for row in rows_of(tmp_path, "rewards.csv")[1:]} == {"$\\nope$", "'@SUM(1)"}
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;" in page
    assert "<b>" not in page


def test_results_are_not_overwritten_unasked(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "states.csv").write_text("mine")
    assert fit_text(tmp_path, CLEAN) == 2
    assert rows_of(tmp_path, "states.csv") == [["mine"]]
    assert fit_text(tmp_path, CLEAN, "--overwrite") == 0
    assert rows_of(tmp_path, "states.csv")[0] == ["cue", "tint", "state", "probability"]
    (tmp_path / "trials.csv").write_text(CLEAN)
    assert main(["fit", str(tmp_path / "trials.csv"), *OPTIONS, "--out", str(tmp_path), "--overwrite"]) == 2
    assert (tmp_path / "trials.csv").read_text() == CLEAN


def test_a_terminal_that_cannot_show_a_label_still_gets_the_summary(tmp_path, monkeypatch):
    cue_log(cues=("caf\u00e9", "tea")).to_csv(tmp_path / "log.csv", index=False)
    monkeypatch.setattr("sys.stdout", terminal := io.TextIOWrapper(io.BytesIO(), "ascii"))
    options = [
        "--observation",
        "cue",
        "--action",
        "key",
        "--reward",
        "points",
        "--out",
        str(tmp_path / "out"),
    ]
    assert main(["fit", str(tmp_path / "log.csv"), *options]) == 0
    terminal.seek(0)
    assert r"cue = caf\xe9" in terminal.read()


def test_a_fit_and_its_report_need_none_of_the_slow_libraries(tmp_path, monkeypatch):
    for name in "xarray", "matplotlib", "scipy.stats", "scipy.optimize":
        monkeypatch.setitem(sys.modules, name, None)  # Importing it then fails.
    assert fit_text(tmp_path, CLEAN) == 0
