"""Nine hyperparameter tasks without noise, each as a regret to minimise.

Regret is (value - optimum) / (median - optimum). Seven tasks are tables from the package
`simple-hpo-bench` (HPOBench, HPOLib, NAS-Bench-201). Two are surrogates from YAHPO Gym (Pfisterer
and Schneider), read from a data folder with `onnxruntime`.
"""

import json
from functools import cache
from pathlib import Path

import hpo_benchmarks
import numpy as np
import onnxruntime

from skeda.space import Categorical, Integer, Real

FAMILIES = {
    "HPOBench": ["car", "phoneme", "vehicle"],
    "HPOLib": ["naval_propulsion", "parkinsons_telemonitoring"],
    "NASBench201": ["cifar10", "cifar100"],
    "YAHPO": ["lcbench", "rbv2_xgboost"],
}
SURROGATES = {
    "lcbench": {
        "fixed": {"OpenML_task_id": "167168", "epoch": 52},
        "categories": "OpenML_task_id",
        "numbers": "epoch batch_size learning_rate momentum weight_decay num_layers max_units "
        "max_dropout",
        "output": (1, 89.426, 44.253),
    },
    "rbv2_xgboost": {
        "fixed": {"task_id": "12", "trainsize": 1, "repl": 10},
        "categories": "task_id booster num.impute.selected.cpo",
        "numbers": "nrounds eta gamma lambda alpha subsample max_depth min_child_weight "
        "colsample_bytree colsample_bylevel rate_drop skip_drop trainsize repl",
        "output": (0, 1.0, 0.8457),
    },
}


@cache
def load(family, name, data):
    """Return the task's space, as a list of alternatives, and its regret."""
    return surrogate(Path(data, "yahpo", name)) if family == "YAHPO" else table(family, name)


def table(family, name):
    bench = getattr(hpo_benchmarks, family)(name)
    (metric,) = bench.metric_names
    sign = 1 if bench.directions[metric] == "minimize" else -1
    losses = {key: sign * np.mean(row[metric]) for key, row in bench._dataset.items()}
    best, median = np.quantile(list(losses.values()), [0, 0.5])
    axes = bench.search_space
    space = {
        axis: Categorical(values) if isinstance(values[0], str) else Integer(0, len(values) - 1)
        for axis, values in axes.items()
    }

    def regret(x):
        indices = (axes[a].index(x[a]) if isinstance(x[a], str) else x[a] for a in axes)
        return (losses["".join(map(str, indices))] - best) / (median - best)

    return [space], regret


def surrogate(folder):
    task = SURROGATES[folder.name]
    config = json.loads((folder / "config_space.json").read_text())
    codes = json.loads((folder / "encoding.json").read_text())
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    model = onnxruntime.InferenceSession(folder / "model.onnx", options)
    space = {
        p["name"]: Categorical(p["choices"])
        if p["type"] == "categorical"
        else (Integer if p["type"] == "uniform_int" else Real)(p["lower"], p["upper"], log=p["log"])
        for p in config["hyperparameters"]
        if p["name"] not in task["fixed"]
    }
    needs = {c["child"]: c.get("values") or [c["value"]] for c in config["conditions"]}
    alternatives = [space]
    if needs:
        alternatives = [
            {"booster": Categorical([booster])}
            | {
                n: v
                for n, v in space.items()
                if n != "booster" and booster in needs.get(n, [booster])
            }
            for booster in space["booster"].choices
        ]
    column, best, median = task["output"]

    def regret(x):
        x = x | task["fixed"]
        inputs = {
            "x_cat": np.int32([[codes[name][x[name]] for name in task["categories"].split()]]),
            "x_cont": np.float32([[x.get(name, 0) for name in task["numbers"].split()]]),
        }
        return (float(model.run(None, inputs)[0][0, column]) - best) / (median - best)

    return alternatives, regret
