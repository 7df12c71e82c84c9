"""Algorithms that treat the variables as independent."""

from dataclasses import dataclass

from skeda.optimizers._loop import EDA


@dataclass(eq=False, repr=False)
class UMDA(EDA):
    """Mühlenbein's univariate marginal distribution algorithm, for every kind of space.

    It is quick where variables act independently, and is deceived where they do not. Reals get a
    Gaussian each, or a fixed-width histogram with `model=Histogram(n_bins)`.

    Parameters
    ----------
    space : variable, list of pairs, Bounds, dict or list of dicts, optional
        What to search. All parameters, and their defaults, are those of `EDA`.

    Examples
    --------
    >>> from skeda.problems import OneMax
    >>> UMDA(random_state=0).fit(OneMax(50)).best_value_
    50.0
    """
