import io
import itertools
import json
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import LinearConstraint
from scipy.stats import chisquare

import skeda
from skeda import BOA, PBIL, UMDA, AutoEDA, ScreenedEDA
from skeda.space import Constrained, Real, Space, Subset, UnsupportedSpaceError

NAMES = ["Ada", "Bo", "Cy", "Di Wu", "Ed"]


def test_the_forms_of_a_point():
    fixed = UMDA(Subset(30, 4)).ask(5)
    assert fixed.dtype == np.int64 and fixed.shape == (5, 4) and (np.diff(fixed) > 0).all()
    ragged = UMDA(Subset(30, (0, 2)), random_state=0).ask(50)
    assert {len(x) for x in ragged} == {0, 1, 2} and all(x.dtype == np.int64 for x in ragged)
    (named,) = UMDA({"team": Subset(NAMES, 2), "x": Real(0, 1)}).ask(1)
    assert named["team"] in map(list, itertools.combinations(NAMES, 2))


def test_samples_are_uniform():
    space = Space(Subset(6, 2))
    counts = Counter(map(tuple, space.decode(space.sample(3000, 0)).tolist()))
    assert len(counts) == 15 and chisquare(list(counts.values())).pvalue > 0.001


@pytest.mark.parametrize("optimizer", [AutoEDA, ScreenedEDA])
def test_a_small_subset_of_many_items_is_exhausted(optimizer):
    seen = []
    search = optimizer(Subset(40, (0, 1)), noisy=False).fit(lambda x: seen.append(tuple(x)) or 0.0)
    assert search.stop_reason_ == "exhausted" and len(seen) == len(set(seen)) == 41


@pytest.mark.parametrize("optimizer", [AutoEDA, UMDA, PBIL, BOA])
def test_with_a_further_limit_against_brute_force(optimizer):
    rng = np.random.default_rng(0)
    worth, cost = rng.random((2, 14))
    limit = LinearConstraint(cost, ub=1.2)
    allowed = [list(s) for s in itertools.combinations(range(14), 4) if cost[list(s)].sum() <= 1.2]

    def objective(x):
        assert len(x) == 4 and cost[x].sum() <= 1.2
        return worth[x].sum() ** 2

    search = optimizer(Constrained(Subset(14, 4), limit), max_evals=600, random_state=0)
    ranked = sorted(allowed, key=objective, reverse=True)
    assert search.fit(objective).best_x_.tolist() in ranked[: 1 if optimizer is AutoEDA else 3]


@pytest.mark.parametrize(
    "told", [["Di Wu", "Ada"], {"Ada", "Di Wu"}, np.array(["Ada", "Di Wu"]), " ada, di wu "]
)
def test_a_point_as_users_bring_it(told):
    assert AutoEDA(Subset(NAMES, 2)).tell(told, 1.0).best_x_ == ["Ada", "Di Wu"]
    sheet = {"Team ": [told], "score": [1.0]}
    assert AutoEDA({"team": Subset(NAMES, 2)}).tell(sheet, "score").best_x_["team"][1] == "Di Wu"


@pytest.mark.parametrize(
    ("told", "words"),
    [
        ([1, 1], "1 twice"),
        ([1, 9], "9, which is not among"),
        ([1, 2, 3], "3 items, and k is 2"),
        ([True, False], "mask"),
        ([0, 1, 0, 1, 0], "mask"),
    ],
)
def test_a_wrong_point_is_refused_with_its_cause(told, words):
    with pytest.raises(ValueError, match=words):
        AutoEDA(Subset(5, 2)).tell(told, 1.0)


@pytest.mark.parametrize(
    "arguments", [(5, 6), (5, (3, 2)), (5, 2.5), (0, 0), (["a", "a"], 1), (5, -1), (2.0, 1)]
)
def test_bad_arguments(arguments):
    with pytest.raises(ValueError, match=r"items|k must"):
        Subset(*arguments)


@pytest.mark.parametrize(
    "space", [Subset(9, 3), Subset(NAMES, (0, 3)), {"team": Subset(NAMES, (1, 2)), "r": Real(0, 1)}]
)
def test_results_travel_through_the_journal_and_files(space, tmp_path):
    first = AutoEDA(space, max_evals=15, journal=tmp_path / "run.db", warm_start=True)
    expected = str(first.fit(lambda x: len(str(x))).best_x_)
    resumed = skeda.AutoEDA(**first.get_params())
    assert resumed.should_stop() and str(resumed.best_x_) == expected
    frame = pd.DataFrame(skeda.read_journal(tmp_path / "run.db"))
    through_csv = pd.read_csv(io.StringIO(frame.to_csv()))
    for table in (frame, through_csv, json.loads(json.dumps(frame.to_dict("list")))):
        assert str(AutoEDA(space).tell(table, "value").best_x_) == expected


def test_discover_says_what_it_takes():
    with pytest.raises(UnsupportedSpaceError, match="Binary"):
        skeda.discover(sum, Subset(9, 3))
