"""Tune a pipeline: `EDASearchCV` takes the place of `RandomizedSearchCV`."""

from scipy.stats import loguniform, randint
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.model_selection import RandomizedSearchCV, train_test_split
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from skeda.model_selection import EDASearchCV

X, X_test, y, y_test = train_test_split(
    *load_digits(return_X_y=True), train_size=500, random_state=0
)
pipeline = Pipeline([("scale", "passthrough"), ("pca", PCA(random_state=0)), ("svc", SVC())])
distributions = {
    "scale": ["passthrough", StandardScaler()],
    "pca__n_components": randint(2, 64),
    "svc__C": loguniform(1e-3, 1e3),
    "svc__gamma": loguniform(1e-6, 1),
}
for Search in (RandomizedSearchCV, EDASearchCV):
    search = Search(pipeline, distributions, n_iter=32, cv=3, random_state=0).fit(X, y)
    print(
        f"{Search.__name__}: {search.best_score_:.3f}, held out {search.score(X_test, y_test):.3f}"
    )
    print("   ", search.best_params_)
