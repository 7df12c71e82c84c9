import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.spatial.distance import pdist
from sklearn.ensemble import RandomForestRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern
from sklearn.neighbors import KernelDensity
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from skeda import ScreenedEDA
from skeda.models import Gaussian, Marginals
from skeda.results import Table
from skeda.results._unseen import draw_new
from skeda.search.screening._forecast import log_expected_improvement
from skeda.selection import Boltzmann, Truncation
from skeda.space import Binary, Integer, Real, Space, UnsupportedSpaceError
from skeda.surrogates import GaussianProcess, Quadratic


def test_expected_improvement_against_integration():
    for gap, std in ((0.5, 1.0), (-3.0, 0.7), (-20.0, 1.0)):
        expected = stats.norm(gap, std).expect(lambda x: x, lb=0, ub=gap % 1 + 12, epsabs=0)
        assert_allclose(
            log_expected_improvement(np.array([gap]), np.array([std])), np.log(expected), rtol=1e-6
        )


def mixed_loss(point):
    return sum((x - 0.3) ** 2 for x in point["x"]) + 0.3 * (point["kind"] != "b")


@pytest.mark.parametrize(
    "parts",
    [
        {"surrogate": GaussianProcessRegressor(Matern(nu=2.5), alpha=1e-3, optimizer=None)},
        {"surrogate": RandomForestRegressor(10)},
        {"surrogate": Quadratic("diagonal")},
        {"selector": Truncation(0.3), "model": Marginals()},
        {"selector": Boltzmann(), "model": KernelDensity(bandwidth=0.1)},
    ],
    ids=repr,
)
def test_other_parts_beat_random_search(parts):
    space = {"x": Real(-1, 1, size=4), "kind": ["a", "b", "c"]}
    search = ScreenedEDA(space, direction="minimize", max_evals=60, batch_size=2, **parts)
    found = [search.set_params(random_state=seed).fit(mixed_loss).best_value_ for seed in range(3)]
    codec = Space(space)
    random = [min(map(mixed_loss, codec.decode(codec.sample(60, seed)))) for seed in range(30)]
    assert np.median(found) < np.median(random) / 2


def test_its_parts_are_obeyed():
    class Backwards(GaussianProcess):
        def predict(self, X, return_std=False):
            mean, std = super().predict(X, return_std=True)
            return -mean, 0 * std

    class Corner:
        def fit(self, X):
            pass

        def sample(self, n, random_state):
            return 1 - 0.01 * np.random.default_rng(random_state).random((n, 3))

    def later_values(**parts):
        search = ScreenedEDA(Real(0, 1, 3), max_evals=20, random_state=0, **parts)
        return np.median(search.fit(sum).results_["value"][8:])

    assert later_values(surrogate=Backwards()) < 1 < 2.5 < later_values()
    assert later_values(model=Corner(), n_candidates=4) > 2.97
    with pytest.raises(UnsupportedSpaceError, match="needs reals"):
        ScreenedEDA(Binary(3), model=Gaussian()).ask()


@pytest.mark.parametrize("batch_size", [1, 7])
@pytest.mark.parametrize(
    ("space", "size"),
    [
        (Binary(6), 64),
        ([{"a": [1, 2, 4], "b": Integer(1, 9, log=True)}, {"a": [4, 8]}, {"a": [8]}], 29),
    ],
)
def test_a_finite_space_is_searched_once(space, size, batch_size):
    seen = []
    search = ScreenedEDA(space, batch_size=batch_size, random_state=0)
    search.fit(lambda x: seen.append(repr(x)) or len(seen) % 5)
    assert (len(seen), len(set(seen)), search.stop_reason_) == (size, size, "exhausted")


def test_points_that_were_never_told_come_back_only_at_the_end():
    search = ScreenedEDA(Integer(0, 19), random_state=0)
    lost, rest = search.ask(3), search.ask(17)
    assert sorted([*lost[:, 0], *rest[:, 0]]) == list(range(20))
    assert not search.tell(rest, rest[:, 0]).should_stop()
    assert set(search.ask(3)[:, 0]) == set(lost[:, 0])


def test_random_draws_find_the_last_points():
    table, rng = Table(Space(Integer(1, 2000, log=True))), np.random.default_rng(0)
    assert len(np.unique([draw_new(table, 10, rng) for _ in range(200)])) == 2000


def test_pending_points_keep_new_ones_apart():
    def spread(seed, forget):
        search = ScreenedEDA(Real(0, 1, 2), max_evals=12, random_state=seed).fit(
            lambda x: np.sin(7 * x).sum()
        )
        points = []
        for _ in range(6):
            points.append(search.ask(1)[0])
            if forget:
                search.table_.overdue_below = search.table_.pending_numbers()[-1] + 1
        return pdist(points).min()

    for seed in range(3):
        assert spread(seed, forget=False) > 2 * spread(seed, forget=True)


def test_it_learns_to_avoid_failures():
    failed = []

    def objective(x):
        failed.append(x[0] > 0.4)
        return np.nan if failed[-1] else -((x - 0.2) ** 2).sum()

    assert (
        ScreenedEDA(Real(0, 1, 3), max_evals=80, random_state=0).fit(objective).best_value_ > -1e-3
    )
    assert np.mean(failed[20:]) < 0.2  # random points fail 60% of the time


def test_it_uses_the_order_of_numeric_choices():
    choices = np.random.default_rng(0).permutation(100).tolist()
    search = ScreenedEDA(dict.fromkeys("abc", choices), max_evals=60, random_state=0)
    assert search.fit(lambda x: -sum(abs(v - 30) for v in x.values())).best_value_ >= -4


def test_a_pipeline_keeps_the_seed_and_the_uncertainty():
    def points(surrogate):
        search = ScreenedEDA(Real(0, 1, 2), surrogate=surrogate, max_evals=14, random_state=0)
        return search.fit(lambda x: np.sin(5 * x).sum()).results_["x[0]"].tolist()

    class Forwarding(GaussianProcess):
        def fit(self, X, y, **keywords):
            return super().fit(X, y, **keywords)

    for surrogate in (RandomForestRegressor(5), GaussianProcessRegressor(Matern(), optimizer=None)):
        assert points(make_pipeline(FunctionTransformer(), surrogate)) == points(surrogate)
    assert points(Forwarding()) == points(None)
