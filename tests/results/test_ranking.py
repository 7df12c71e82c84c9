import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skeda import UMDA, BaseOptimizer, Outcome
from skeda.space import Integer, Real

values = st.sampled_from([np.nan, -np.inf, np.inf, -1e300, 1e300, -3.0, 0.0, 2.5])
violations = st.sampled_from([-1.0, 0.0, 1e-9, 1.0, 1e9, np.inf])


@given(st.lists(st.tuples(values, violations), min_size=1, max_size=8), st.sampled_from([1, -1]))
def test_every_view_agrees_with_the_definition(results, sign):
    y, violation = np.transpose(results)
    umda = UMDA(Integer(0, 9), direction="maximize" if sign == 1 else "minimize")
    umda.tell(np.arange(len(y)), y, violation=violation)
    ranking, told = umda.ranking_, umda.table_.results()
    keys = [(0, 0, 0) if v != v else (1, -max(c, 0), sign * v) for v, c in results]
    expected = sorted(range(len(y)), key=keys.__getitem__, reverse=True)
    assert [keys[i] for i in ranking.order(told)] == [keys[i] for i in expected]
    assert umda.best_x_ == (None if np.isnan(y).all() else expected[0])
    merits, scores = ranking.merits(told), ranking.scores(told)
    assert (np.isnan(scores) == np.isnan(y)).all()
    for better, worse in itertools.pairwise(expected):
        assert merits[better] >= merits[worse] and not scores[better] < scores[worse]
        if keys[better][1] == 0 > keys[worse][1]:
            assert scores[better] > scores[worse]


class Climber(BaseOptimizer):
    """It remembers a score from one call to the next, as the manual allows."""

    def _start(self):
        self.x, self.score, self.seen = np.zeros(self.space_.n_columns), -np.inf, []

    def _batch_size(self):
        return 1

    def _propose(self, n):
        return self.x + 0.05 * self._rng.normal(size=(n, len(self.x)))

    def _learn(self, X, values):
        self.seen.append(values[0])
        if values[0] > self.score:
            self.x, self.score = X[0], values[0]
        self._close_generations_by_count(values)


def test_a_users_algorithm_gets_lasting_scores_of_a_sensible_size():
    climber = Climber(Real(0, 1, 2), max_evals=600, random_state=0)
    climber.fit(lambda x: Outcome(-1 - 10 * x.sum(), inequalities=0.6 - x))
    assert (
        climber.feasible_ and climber.best_value_ > -13.5 and climber.score == climber.best_value_
    )
    assert min(climber.seen) > -1e4 and np.nanmin(climber.history_["mean"]) > -21


@pytest.mark.parametrize("unit", [1e-16, 1, 1e12])
def test_feasibility_does_not_depend_on_units(unit):
    ratios = np.array([1000, 4 + 1e-12, 3, 4.001])
    outcomes = Outcome([9, 1, 8, 7], equalities=(ratios - 4) * unit)
    umda = UMDA(Integer(0, 9)).tell(np.arange(4), outcomes)
    assert umda.feasible_ and umda.best_x_ == 1
    assert (umda.results_["violation"] > 0).tolist() == [True, False, True, True]
