"""Held-out accuracy of k-nearest neighbours after selection, with 2,000 fits and three folds.

Usage: python examples/benchmarks/feature_selection.py [FIRST_SEED STOP_SEED]
"""

import sys

import numpy as np
from joblib import Parallel, delayed
from sklearn.datasets import make_classification
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier

from skeda.feature_selection import EDAFeatureSelector


def parity(seed):
    X = np.random.default_rng(seed).normal(size=(800, 40))
    return X, X[:, :3].prod(axis=1) > 0, 3


def clusters(seed):
    shape = {"n_informative": 5, "n_redundant": 5, "n_clusters_per_class": 16, "class_sep": 2}
    return *make_classification(800, 100, **shape, shuffle=False, random_state=seed), 10


def run(make, seed):
    X, y, n_true = make(seed)
    order = np.random.default_rng(seed).permutation(X.shape[1])
    X, X_test, y, y_test = train_test_split(X[:, order], y, test_size=0.4, random_state=seed)
    selector = EDAFeatureSelector(KNeighborsClassifier(), cv=3, max_evals=666, random_state=seed)
    masks = selector.fit(X, y).support_, order < n_true, order >= 0
    scores = [KNeighborsClassifier().fit(X[:, m], y).score(X_test[:, m], y_test) for m in masks]
    return *scores, selector.n_features_


if __name__ == "__main__":
    seeds = range(*map(int, sys.argv[1:] or [0, 10]))
    for make in (parity, clusters):
        runs = np.array(Parallel(-1)(delayed(run)(make, seed) for seed in seeds))
        selected, true, everything, size = runs.mean(axis=0)
        print(f"{make.__name__}: selected {selected:.3f} ({size:.1f} features),", end=" ")
        print(f"true features {true:.3f}, all {everything:.3f}; by seed {runs[:, 0].round(2)}")
