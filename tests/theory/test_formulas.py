import numpy as np
import pytest
from scipy import stats
from scipy.integrate import quad
from sklearn.base import BaseEstimator

from skeda import UMDA, theory
from skeda.problems import Deceptive3, OneMax
from skeda.replacement import Generational
from skeda.selection import Boltzmann, Proportional, Rank, Tournament, Truncation


def test_block_statistics():
    assert theory.block_statistics(Deceptive3(3).tables[0]) == pytest.approx((3, 0.17734375, 0.1))
    with pytest.raises(ValueError, match="not all equal"):
        theory.block_statistics([1, 1])


def test_each_size_gives_the_error_rate_that_it_was_derived_from():
    m, k, variance, gap, alpha = 20, 5, 1.4, 0.5, 0.02
    copies = theory.block_supply(theory.decision_population_size(m, k, variance, gap, alpha), k)
    assert stats.norm.sf(gap / np.sqrt(2 * (m - 1) * variance / copies)) == pytest.approx(alpha)
    copies = theory.block_supply(
        theory.gamblers_ruin_population_size(m, k, variance, gap, alpha), k
    )
    win = stats.norm.cdf(gap / np.sqrt(2 * (m - 1) * variance))
    assert ((1 - win) / win) ** copies == pytest.approx(alpha, rel=0.01)
    rng, std = np.random.default_rng(0), np.sqrt(2 * m * variance)
    size = round(theory.mean_accuracy_population_size(m, variance, 0.7, alpha))
    assert np.mean(rng.normal(0, std, (10_000, size)).mean(axis=1) > 0.7) == pytest.approx(
        alpha, abs=0.005
    )
    size = round(theory.variance_accuracy_population_size(m, variance, 0.7, alpha))
    assert np.mean(
        rng.normal(0, std, (10_000, size)).std(axis=1, ddof=1) > std + 0.7
    ) == pytest.approx(alpha, abs=0.005)


@pytest.mark.parametrize(
    ("selector", "expected"),
    [
        (Truncation(0.2), stats.norm.pdf(stats.norm.ppf(0.2)) / 0.2),
        (Tournament(2), np.pi**-0.5),
        (Tournament(3), 1.5 * np.pi**-0.5),
        (Rank(1.5), 0.5 * np.pi**-0.5),
        (Boltzmann(), 1),
    ],
)
def test_intensities_against_closed_forms(selector, expected):
    assert theory.selection_intensity(selector) == pytest.approx(expected, abs=1e-6)


def test_proportional_selection_has_no_intensity():
    with pytest.raises(ValueError, match="observed_intensity"):
        theory.selection_intensity(Proportional())


def test_eq_5_integrates_the_response_to_selection():
    time = quad(lambda p: 1 / (0.8 * np.sqrt(p * (1 - p) / 100)), 0.3, 1)[0]
    assert theory.convergence_time(100, 0.8, 0.3) == pytest.approx(time)


@pytest.mark.parametrize("noise", [0, 10])
def test_the_first_response_of_a_real_run(noise):
    umda = UMDA(
        population_size=20_000, max_iter=1, replacement=Generational(), batched=True, random_state=0
    )
    umda.fit(OneMax(100, noise=noise, random_state=0))
    slowdown = theory.convergence_time(100, 0.798, noise=noise) / theory.convergence_time(
        100, 0.798
    )
    assert np.diff(umda.history_["mean"])[0] == pytest.approx(0.798 * 5 / slowdown, abs=0.3)
    if not noise:
        assert theory.observed_intensity(umda)[0] == pytest.approx(0.798, abs=0.03)


class Threshold(BaseEstimator):
    def __init__(self, population_size=0, random_state=None):
        self.population_size, self.random_state = population_size, random_state

    def fit(self, objective):
        self.n_iter_, self.n_evals_ = 2, 3 * self.population_size
        return self


@pytest.mark.parametrize("needed", [2, 11, 777])
def test_bisection_finds_a_known_threshold(needed):
    options = {"success": lambda run: run.population_size >= needed, "tolerance": 1e-9}
    assert theory.minimal_population_size(Threshold(), None, **options) == (needed, 2, 3 * needed)


def test_bisection_gives_up():
    with pytest.raises(RuntimeError, match="max_size"):
        theory.minimal_population_size(Threshold(), None, success=lambda run: False)
