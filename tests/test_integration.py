import pickle
import subprocess
import sys

import numpy as np
import optuna
import pytest
from optuna.testing import pytest_samplers
from scipy.optimize import Bounds, minimize, rosen

from skeda import AutoEDA
from skeda.integration import EDASampler, scipy_method


class TestOptunasOwnCases(
    pytest_samplers.BasicSamplerTestCase,
    pytest_samplers.RelativeSamplerTestCase,
    pytest_samplers.SingleOnlySamplerTestCase,
):
    @pytest.fixture
    def sampler(self):
        return EDASampler


@pytest.mark.parametrize(("optimizer", "n_trials"), [(None, 50), (AutoEDA(), 300)])
def test_the_sampler_learns_and_survives_pickling(optimizer, n_trials):
    def objective(trial):
        x, n = trial.suggest_float("x", 1e-3, 10, log=True), trial.suggest_int("n", 0, 40, step=4)
        return (
            -(np.log10(x) ** 2)
            - abs(n - 12) / 10
            - (trial.suggest_categorical("c", [None, 1, "a"]) != "a")
        )

    study = optuna.create_study(direction="maximize", sampler=EDASampler(0, optimizer=optimizer))
    study.optimize(objective, n_trials // 2)
    study = pickle.loads(pickle.dumps(study))
    study.optimize(objective, n_trials // 2)
    assert study.best_value > -1e-3


def test_scipys_arguments_against_slsqp():
    points = []
    common = {
        "args": (2,),
        "bounds": Bounds(-2, 2),
        "constraints": {"type": "ineq", "fun": lambda x: 1 - x @ x},
    }

    def fun(x, scale):
        points.append(x)
        return scale * rosen(x)

    found = minimize(
        fun, [0.1, 0.2], method=scipy_method, options={"rng": 0, "maxfev": 3000}, **common
    )
    assert points[0].tolist() == [0.1, 0.2] and found.nfev == 3000 and found.success
    assert found.fun == pytest.approx(
        minimize(fun, [0.1, 0.2], method="SLSQP", **common).fun, abs=1e-5
    )


def test_scipys_tol_and_both_kinds_of_callback():
    def run(**keywords):
        return minimize(
            rosen, [0, 0], method=scipy_method, bounds=[(-2, 2)] * 2, options={"rng": 0}, **keywords
        )

    def stop(intermediate_result):
        if intermediate_result.fun < 1e-3:
            raise StopIteration

    points = []
    loose = run(tol=1e-3, callback=points.append)
    assert loose.success and loose.nfev < 1000 and (points[-1] == loose.x).all()
    assert not run(callback=stop).success
    with pytest.raises(ValueError, match="bounds"):
        minimize(rosen, [0, 0], method=scipy_method)


def test_extras_are_imported_late_and_name_their_install_command():
    code = """
import sys, pytest
sys.modules.update(optuna=None, matplotlib=None)
import skeda.integration, skeda.plot
with pytest.raises(ImportError, match="pip install optuna"):
    skeda.integration.EDASampler
with pytest.raises(ImportError, match="pip install matplotlib"):
    skeda.plot.StructureDisplay([], names=["a"]).plot()
"""
    subprocess.run([sys.executable, "-c", code], check=True)
