import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import KernelDensity

from skeda import BOA, EDA, UMDA
from skeda.models import Histogram
from skeda.problems import OneMax, Trap
from skeda.search._parts import resample
from skeda.selection import Proportional, Truncation
from skeda.space import Binary, Categorical, Integer, Real, UnsupportedSpaceError
from skeda.testing._subject import outcome


class Spy:
    """A user's model, with the fewest methods and keywords."""

    def fit(self, X):
        self.parents = X

    def sample(self, n_samples):
        return np.resize(self.parents, (n_samples, self.parents.shape[1])) * 3 - 1


@pytest.mark.parametrize("fraction", [0.1, 0.3, 0.5, 0.7, 1.0])
def test_truncation_gives_exactly_the_best_share(fraction):
    eda = EDA(Integer(0, 199), population_size=100, model=Spy(), selector=Truncation(fraction))
    values = np.random.default_rng(0).permutation(100)
    parents = eda.tell(values[:, None], values).model_.parents
    assert sorted(parents[:, 0]) == list(range(100 - round(100 * fraction), 100))
    assert parents.dtype == np.int64
    assert eda.ask().max() == 199  # clipped


@given(st.lists(st.floats(0, 1), min_size=1).filter(any), st.integers(1, 200), st.integers(0, 99))
def test_resampling_is_within_one_of_the_expected_count(weights, n, seed):
    weights = np.array(weights) / sum(weights)
    counts = np.bincount(resample(weights, n, np.random.default_rng(seed)), minlength=len(weights))
    assert counts.sum() == n and not counts[weights == 0].any()
    assert (np.abs(counts - n * weights) < 1 + 1e-9).all()


class Worst:
    def weights(self, values, mass=None, *, t=0):
        return values <= np.median(values)


def test_a_users_selector_is_obeyed():
    eda = EDA(Binary(20), selector=Worst(), max_iter=15, random_state=0).fit(np.sum)
    assert eda.history_["mean"][-1] < 2


def test_failed_points_are_never_parents():
    eda = EDA(Integer(0, 99), population_size=40, model=Spy(), selector=Truncation(1.0))
    eda.tell(np.arange(40)[:, None], np.where(np.arange(40) % 2, np.nan, -np.inf))
    assert sorted(eda.model_.parents[:, 0]) == list(range(0, 40, 2))


def test_a_generation_of_failures_does_not_undo_the_search():
    umda = UMDA(Binary(40), max_iter=5, random_state=0).fit(np.sum)
    before, X = umda.population_, umda.ask()
    assert (umda.tell(X, [np.nan] * len(X)).population_ == before).all()


def test_it_finds_a_small_region_that_works():
    def objective(x):
        return -((x - 0.05) ** 2).sum() if x.max() < 0.2 else np.nan

    assert UMDA([(0, 1)] * 3, random_state=0).fit(objective).best_value_ > -1e-4


def test_surplus_results_compete_in_one_generation():
    umda = UMDA(Integer(0, 99), population_size=10).tell(
        np.arange(100)[::-1, None], range(100, 0, -1)
    )
    assert sorted(umda.population_[:, 0]) == list(range(90, 100))


@pytest.mark.parametrize("n", [1, 10])
def test_proportional_refuses_negative_values_and_tell_changes_nothing(n):
    umda = UMDA(Binary(5), population_size=10, selector=Proportional())
    X = umda.ask(n)
    before = pickle.dumps(umda)
    with pytest.raises(ValueError, match='offset="worst"'):
        umda.tell(X, [-1] * n)
    assert pickle.dumps(umda) == before


class Fragile(Spy):
    broken = False
    calls = 0

    def partial_fit(self, X):
        self.calls += 1
        if Fragile.broken:
            raise MemoryError
        self.fit(X)


def test_a_model_that_raises_changes_nothing(monkeypatch):
    eda = EDA(Binary(9), population_size=10, model=Fragile(), max_iter=1, random_state=0).fit(sum)
    X = eda.ask()
    before = outcome(eda)
    monkeypatch.setattr(Fragile, "broken", True)
    with pytest.raises(MemoryError):
        eda.tell(X, [99] * 10)
    assert outcome(eda) == before and eda.model_.calls == 2


@pytest.mark.parametrize(
    "model", [GaussianMixture(2, random_state=0), KernelDensity(bandwidth=0.03)]
)
def test_scikit_learns_models_plug_in(model):
    def run():
        eda = EDA([(-1, 1)] * 2, model=model, population_size=100, max_iter=15, random_state=0)
        return eda.fit(lambda x: -((x - 0.4) ** 2).sum())

    eda = run()
    assert eda.best_value_ > -1e-3
    assert outcome(eda) == outcome(run())
    assert not np.isin(eda.ask(20), eda.ask(20)).any()


def test_unused_variables_do_not_pull_the_model_to_their_placeholder():
    space = [{"a": Binary()}, {"b": ["p", "q", "r"]}]
    umda = UMDA(space, population_size=20, selector=Truncation(1.0)).set_params(model__smoothing=0)
    umda.tell([{"a": 1}] * 18 + [{"b": "r"}] * 2, range(20))
    assert {tuple(x.values()) for x in umda.ask(300)} == {(1,), ("r",)}


@pytest.mark.parametrize("space", [Binary(2), Integer(0, 5, 2), Real(0, 1, 2)])
@pytest.mark.parametrize(("n_same", "stops"), [(18, False), (19, True)])
def test_convergence_is_a_share_at_every_position(space, n_same, stops):
    X = np.ones((20, 2))
    X[n_same:, 1] = 0
    assert UMDA(space, population_size=20).tell(X, range(20)).should_stop() == stops


def test_auto_is_linear_for_boa_and_shrinks_with_the_budget():
    def size(n, **params):
        return len(BOA(Binary(n), **params).ask())

    assert size(200) == 2 * size(100) >= 20_000
    assert size(100, max_evals=2000) <= 200


def test_refusals_come_before_any_evaluation():
    with pytest.raises(UnsupportedSpaceError, match="UMDA"):
        BOA({"x": Real(0, 1)}).ask()
    with pytest.raises(UnsupportedSpaceError, match=r"33,554,432.*max_parents"):
        BOA(Binary(100)).set_params(model__max_parents=40).ask()
    with pytest.raises(UnsupportedSpaceError, match=r"limit.*population_size"):
        BOA(Binary(3000)).ask()
    with pytest.raises(TypeError, match=r"Truncation\(\)"):
        BOA(Binary(3), selector=Truncation).ask()


@pytest.mark.parametrize(("n", "k"), [(50, 5), (60, 3), (60, 4)])
def test_boa_solves_traps(n, k):
    problem = Trap(n, k, shuffle=True, mask=True, random_state=1)
    assert BOA(batched=True, random_state=0).fit(problem).best_value_ == n


def test_umda_solves_onemax_and_is_deceived_by_traps():
    assert UMDA(batched=True, random_state=0).fit(OneMax(200)).best_value_ == 200
    umda = UMDA(population_size=5000, batched=True, random_state=0).fit(Trap(50))
    assert umda.population_.mean() < 0.05


@pytest.mark.parametrize(("model", "tolerance"), [(None, 1e-6), (Histogram(50), 0.05)])
def test_umda_on_a_mixed_space(model, tolerance):
    def loss(x):
        return (x["x"] - 0.3) ** 2 + abs(x["n"] - 4) + sum(c != "G" for c in x["dna"])

    space = {"x": Real(-2, 2), "n": Integer(0, 9), "dna": Categorical("ACGT", size=5)}
    assert (
        UMDA(space, model=model, direction="minimize", random_state=0).fit(loss).best_value_
        < tolerance
    )
