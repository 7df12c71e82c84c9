import os
import signal

import numpy as np
import pytest
from distributed import Client, LocalCluster
from joblib import parallel_config

from skeda import UMDA, read_journal
from skeda.space import Binary
from skeda.testing._subject import outcome


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_a_worker_is_killed_in_mid_run(tmp_path):
    marker, main = tmp_path / "killed", os.getpid()

    def objective(x):
        if x.sum() >= 23 and os.getpid() != main and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return x.sum()

    umda = UMDA(Binary(30), population_size=20, max_evals=100, random_state=0)
    expected = outcome(umda.fit(np.sum))
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster), parallel_config("dask"):
        umda.set_params(n_jobs=-1, journal=tmp_path / "run.db").fit(objective)
    assert marker.exists() and outcome(umda) == expected
    assert len(read_journal(tmp_path / "run.db")["value"]) == 100
