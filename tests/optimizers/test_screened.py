import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.optimize import approx_fprime
from scipy.spatial.distance import pdist
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern

from skeda import ScreenedEDA
from skeda.optimizers._seen import Seen, keys_of
from skeda.optimizers.screened._process import Features, GaussianProcess, Posterior
from skeda.space import Binary, Integer, Real, Space


def features(n, rng):
    return Features(rng.random((n, 2)), rng.integers(3, size=(n, 1)))


def test_the_gradient_is_that_of_the_loss():
    rng, process = np.random.default_rng(0), GaussianProcess(2, 1)
    data, theta = (features(30, rng), rng.normal(size=30)), process.theta + rng.normal(size=5)
    numeric = approx_fprime(theta, lambda t: process._loss(t, *data)[0], 1e-7)
    assert_allclose(process._loss(theta, *data)[1], numeric, rtol=1e-4, atol=1e-4)


def test_expected_improvement_against_scikit_learns_process():
    def one_hot(f):
        return np.hstack([f.positions, np.eye(3)[f.labels[:, 0]] / np.sqrt(2)])

    rng, process = np.random.default_rng(0), GaussianProcess(2, 1)
    known, new, y = features(25, rng), features(9, rng), rng.normal(size=25)
    kernel = Matern(np.exp(process.theta[[0, 1, 2, 2, 2]]), nu=2.5)
    peer = GaussianProcessRegressor(kernel, alpha=process.noise, optimizer=None)
    mean, std = peer.fit(one_hot(known), y).predict(one_hot(new), return_std=True)
    z = (mean - y.max()) / std
    expected = std * (stats.norm.pdf(z) + z * stats.norm.cdf(z))
    assert_allclose(
        np.exp(Posterior(process, known, y).score(new)), expected, rtol=1e-6, atol=1e-300
    )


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


def test_the_cache_is_bounded_and_finds_the_last_points():
    space, rng, seen = Space(Integer(1, 2000, log=True)), np.random.default_rng(0), Seen()
    assert len(np.unique([seen.draw(space, 10, rng) for _ in range(200)])) == 2000
    small = Seen(capacity=5)
    small.add(keys_of(np.arange(9)[:, None]), np.ones(9))
    assert len(small.values) == small.n_told == 5


def test_pending_points_keep_new_ones_apart():
    def spread(seed, forget):
        search = ScreenedEDA(Real(0, 1, 2), max_evals=12, random_state=seed).fit(
            lambda x: np.sin(7 * x).sum()
        )
        points = []
        for _ in range(6):
            points.append(search.ask(1)[0])
            if forget:
                search._search._pending = search._search._pending[:0]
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
