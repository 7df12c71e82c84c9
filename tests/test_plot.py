import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose

from skeda import FDA, UMDA, AutoEDA, discover
from skeda.models import Marginals
from skeda.plot import ConvergenceDisplay, MarginalsDisplay, StructureDisplay
from skeda.problems import OneMax, Trap
from skeda.selection import Truncation
from skeda.space import Binary
from skeda.theory import InfiniteEDA


def test_convergence_with_a_theory_on_given_axes():
    umda = UMDA(max_iter=3, random_state=0).fit(OneMax(12))
    theory = InfiniteEDA(selector=Truncation(), model=Marginals(), max_iter=9, batched=True).fit(
        OneMax(12)
    )
    ax = plt.subplots()[1]
    display = ConvergenceDisplay.from_estimator(umda, theory=theory, ax=ax)
    expected = [umda.history_["mean"], umda.history_["best"], theory.history_["mean"][:4]]
    assert display.ax_ is ax
    assert_allclose([line.get_ydata() for line in display.lines_], expected)


def test_marginals_are_thinned_and_names_stay_text():
    umda = UMDA({r"$\oops$": Binary(2)}, max_iter=300, convergence=None, random_state=0).fit(len)
    display = MarginalsDisplay.from_estimator(umda)
    display.figure_.canvas.draw()
    assert display.generations.tolist() == list(range(0, 301, 4))
    assert_allclose(
        display.marginals[-1], np.mean([[*p.values()] for p in umda.population_], axis=0)[0]
    )
    with pytest.raises(ValueError, match="population"):
        MarginalsDisplay.from_estimator(AutoEDA(max_evals=5).fit(OneMax(3)))


def test_blocks_lie_along_the_diagonal():
    trap = Trap(20, shuffle=True, random_state=0)
    for source in (FDA(max_iter=0).fit(trap), discover(trap, random_state=0)):
        image = StructureDisplay.from_estimator(source).image_.get_array()
        assert ((image > 0) == np.kron(np.eye(4), np.ones((5, 5)))).all()
    with pytest.raises(ValueError, match="edges_"):
        StructureDisplay.from_estimator(UMDA(max_iter=0).fit(trap))
