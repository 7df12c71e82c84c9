import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils.estimator_checks import parametrize_with_checks

from skeda._sklearn import api_checks
from skeda.problems import NK
from skeda.structure import TooLargeError
from skeda.surrogates import Additive, GaussianProcess, LocalQuadratics, Quadratic
from skeda.surrogates._matern import Features, loss, prior_for
from tests.models.test_densities import grid


@parametrize_with_checks([GaussianProcess(), Quadratic("diagonal"), LocalQuadratics()])
def test_they_are_scikit_learn_regressors(estimator, check):
    check(estimator)


def test_the_additive_model_is_an_estimator():
    for check in api_checks():
        check("Additive", Additive())


def test_the_gradient_is_that_of_the_loss():
    rng = np.random.default_rng(0)
    features = Features(rng.random((30, 2)), rng.integers(3, size=(30, 1)))
    data = features, rng.normal(size=30), prior_for(features)
    theta = data[2].mean + rng.normal(size=5)
    numeric = approx_fprime(theta, lambda t: loss(t, *data)[0], 1e-7)
    assert_allclose(loss(theta, *data)[1], numeric, rtol=1e-4, atol=1e-4)


def test_the_posterior_against_scikit_learns_process():
    def one_hot(X):
        return np.hstack([np.eye(3)[X[:, 0].astype(int)] / np.sqrt(2), X[:, 1:]])

    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(3, size=40), rng.random(40), 50 * rng.random(40)])
    y = 7 + 3 * np.sin(3 * X[:, 1]) + X[:, 0] + 0.1 * rng.normal(size=40)
    process = GaussianProcess().fit(X[:30], y[:30], categorical=[True, False, False])
    kernel = np.exp(process._theta[-2]) * Matern(process.length_scales_[[0, 0, 0, 1, 2]], nu=2.5)
    noise = (process.noise_std_ / y[:30].std()) ** 2
    peer = GaussianProcessRegressor(kernel, alpha=noise, optimizer=None, normalize_y=True)
    expected = peer.fit(one_hot(X[:30]), y[:30]).predict(one_hot(X[30:]), return_std=True)
    assert_allclose(process.predict(X[30:], return_std=True), expected, rtol=1e-6)
    assert 0.05 < process.noise_std_ < 0.2


def test_the_quadratic_against_scikit_learns_polynomial():
    rng = np.random.default_rng(0)
    X, y, weights = rng.normal(size=(60, 4)), rng.normal(size=60), rng.random(60)
    peer = make_pipeline(PolynomialFeatures(2), LinearRegression())
    peer.fit(X, y, linearregression__sample_weight=weights)
    assert_allclose(Quadratic().fit(X, y, weights).predict(X), peer.predict(X), atol=1e-9)
    assert Quadratic().fit(X, (X**2).sum(axis=1)).summit() is None


def test_the_additive_model_recovers_known_terms_from_a_sample():
    problem, everything = NK(10, 2, random_state=0), grid([2] * 10)
    X = np.random.default_rng(0).permutation(everything)[:150]
    model = Additive(problem.terms).fit(X, problem(X))
    assert_allclose(model.predict(everything), problem(everything), atol=1e-9)
    assert problem(model.exact_maximum()) == problem.optimum
    with pytest.raises(ValueError, match="whole codes"):
        model.predict([[2] * 10])
    with pytest.raises(TooLargeError):
        Additive([range(11)]).fit(np.eye(11, dtype=int), range(11))
