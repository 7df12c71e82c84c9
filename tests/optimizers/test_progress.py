import numpy as np
from sklearn.callback import ProgressBar

from skeda import UMDA
from skeda.optimizers._minimize import _Reporter
from skeda.space import Binary
from skeda.testing._subject import outcome


def make(**params):
    return UMDA(Binary(40), population_size=20, max_evals=200, random_state=0, **params)


def test_the_bar_changes_nothing_and_goes_to_stderr(capsys):
    shown = make(verbose=1).fit(np.sum)
    out, err = capsys.readouterr()
    assert not out and " left" in err
    assert f"[{'#' * 20}] 200 evaluations, best {shown.best_value_:g}, stopped: max_evals" in err
    assert outcome(shown) == outcome(make().fit(np.sum))


class StopAtThree(_Reporter):
    def __init__(self):
        self.tasks = []

    def on_fit_task_end(self, estimator, context, *, fitted_estimator=None):
        self.tasks.append((context.task_name, fitted_estimator.n_evals_))
        return len(self.tasks) == 3


def test_a_callback_stops_the_run_and_a_warm_start_goes_on():
    callback = StopAtThree()
    umda = make().set_callbacks(callback).fit(np.sum)
    assert callback.tasks == [
        ("generation", 20),
        ("generation", 40),
        ("generation", 60),
        ("fit", 60),
    ]
    assert umda.stop_reason_ == "callback"
    assert outcome(umda.set_params(warm_start=True).fit(np.sum)) == outcome(make().fit(np.sum))


def test_scikit_learns_progress_bar(capsys):
    make(max_iter=3).set_callbacks(ProgressBar()).fit(np.sum)
    assert "100%" in capsys.readouterr().out
