"""Tune an optimizer's own parameters with scikit-learn's `GridSearchCV`. The samples are seeds."""

from sklearn.model_selection import GridSearchCV

from skeda import UMDA
from skeda.model_selection import Benchmark
from skeda.problems import OneMax

benchmark = Benchmark(UMDA(max_evals=900, batched=True), OneMax(200))
grid = {"optimizer__selector__fraction": [0.1, 0.3, 0.5], "optimizer__population_size": [20, 60]}
results = GridSearchCV(benchmark, grid).fit(range(10)).cv_results_
for params, score in zip(results["params"], results["mean_test_score"], strict=True):
    print(f"{score:.1f}", params)
