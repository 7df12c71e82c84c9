import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import Ridge

from skeda import UMDA, AutoEDA, JournalError, ScreenedEDA, read_journal
from skeda.space import Binary, Integer, Real
from tests.journal.format_1.write import BOX, LAB, PLANE, TRAP, lab_yield, sphere

FOLDER = Path(__file__).with_name("format_1")
RELEASED_COLUMNS = json.loads((FOLDER / "columns.json").read_text())


def copy_of(name, tmp_path):
    return Path(shutil.copy(FOLDER / name, tmp_path))


def version_of(path):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute("PRAGMA user_version").fetchone()[0]


def assert_starts_as_released(path):
    columns = read_journal(path)
    for name, cells in RELEASED_COLUMNS[path.name].items():
        np.testing.assert_equal(columns[name][: len(cells)].tolist(), cells)


@pytest.mark.parametrize("name", RELEASED_COLUMNS)
def test_reading_gives_what_the_release_gave_and_changes_nothing(name, tmp_path):
    path = copy_of(name, tmp_path)
    assert_starts_as_released(path)
    assert path.read_bytes() == (FOLDER / name).read_bytes() and version_of(path) == 1


@pytest.mark.parametrize(
    ("name", "optimizer", "objective", "options", "goal"),
    [
        ("bits.db", AutoEDA(max_evals=2000), TRAP, {}, 20),
        (
            "reals.db",
            AutoEDA(BOX, direction="minimize", max_evals=330),
            sphere,
            {"x0": np.zeros(10)},
            1e-9,
        ),
        (
            "constrained.db",
            AutoEDA(BOX, direction="minimize", max_evals=900),
            sphere,
            {"constraints": PLANE},
            1e-6,
        ),
        ("told.db", ScreenedEDA(LAB, max_evals=45), lab_yield, {}, 93.9),
        ("empty.db", UMDA(Binary(5), max_evals=60, convergence=None), sum, {}, 5),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_run_is_migrated_and_goes_on(name, optimizer, objective, options, goal, tmp_path):
    path = copy_of(name, tmp_path)
    optimizer.set_params(journal=path, warm_start=True, random_state=0).fit(objective, **options)
    assert optimizer.ranking_.sign * (optimizer.best_value_ - goal) >= 0
    assert version_of(path) == 2 and len(read_journal(path)["value"]) == optimizer.max_evals
    assert_starts_as_released(path)
    np.testing.assert_equal(optimizer.results_, read_journal(path))


def test_after_the_migration_every_resume_is_exact(tmp_path):
    def points(folder, restarts):
        folder.mkdir()
        path, asked = copy_of("reals.db", folder), []
        for turn in range(12):
            if restarts or not turn:
                auto = AutoEDA(
                    BOX, direction="minimize", journal=path, warm_start=True, random_state=0
                )
            asked.append(auto.ask(3))
            auto.tell(asked[-1], map(sphere, asked[-1]))
        return asked

    np.testing.assert_equal(points(tmp_path / "a", True), points(tmp_path / "b", False))


def test_a_refused_file_is_not_migrated(tmp_path):
    path = copy_of("bits.db", tmp_path)
    with pytest.raises(JournalError, match="another space"):
        UMDA(Binary(21), journal=path, warm_start=True).ask()
    assert path.read_bytes() == (FOLDER / "bits.db").read_bytes()
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("UPDATE results SET point = '[0,7]' WHERE id = 3")
    with pytest.raises(JournalError, match="damaged"):
        UMDA(Binary(20), journal=path, warm_start=True).ask()
    assert version_of(path) == 1


def test_a_second_run_joins_a_migrated_file(tmp_path):
    path = copy_of("told.db", tmp_path)
    UMDA(Binary(3), journal=path, run_name="new").tell([1, 0, 1], 2)
    assert read_journal(path, "new")["value"].tolist() == [2]
    assert_starts_as_released(path)


ALTERNATIVES = [
    {"model": [Ridge(2), None], "w": Real(0, 1, 2), "depth": stats.randint(1, 5)},
    {"layers": [(8,), (8, 8)], "n": Integer(1, 10**6, log=True), "rate": stats.loguniform(1e-4, 1)},
]


def test_alternatives_open_whole(tmp_path):
    path = copy_of("alternatives.db", tmp_path)
    columns = read_journal(path)
    assert columns["layers"].tolist() == [None, (8, 8), None] and columns["w[1]"][0] == 0.1
    np.testing.assert_equal(columns["value"], [0.5, 0.25, np.nan])
    assert columns["violation"].tolist() == [0, 0, 2]
    umda = UMDA(ALTERNATIVES, direction="minimize", journal=path, warm_start=True)
    umda.ask()
    assert (umda.n_evals_, umda.best_x_) == (3, {"layers": (8, 8), "n": 12345, "rate": 0.001})
