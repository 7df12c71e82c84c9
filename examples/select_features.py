"""Select features inside a pipeline, from real measurements and twenty columns of noise."""

import numpy as np
from sklearn.datasets import load_wine
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skeda.feature_selection import EDAFeatureSelector

wine = load_wine()
X = np.hstack([wine.data, np.random.default_rng(0).normal(size=(len(wine.data), 20))])
names = [*wine.feature_names, *(f"noise_{i}" for i in range(20))]
X, X_test, y, y_test = train_test_split(X, wine.target, test_size=0.4, random_state=0)

selector = EDAFeatureSelector(KNeighborsClassifier(), cv=3, max_evals=200, random_state=0)
selecting = make_pipeline(StandardScaler(), selector, KNeighborsClassifier()).fit(X, y)
plain = make_pipeline(StandardScaler(), KNeighborsClassifier()).fit(X, y)
print("selected:", *selecting[:-1].get_feature_names_out(names))
print(
    f"held out: {selecting.score(X_test, y_test):.3f}; with all {plain.score(X_test, y_test):.3f}"
)
