"""Fit the four rates of a predator-prey model to noisy counts, with no starting guess."""

import numpy as np
from scipy.integrate import odeint

import skeda
from skeda.space import Real

TRUTH = {"birth": 1.1, "predation": 0.4, "death": 0.4, "growth": 0.1}
YEARS = np.linspace(0, 25, 40)


def log_counts(rates):
    def slope(logs, _):
        prey, predators = np.exp(logs)
        return rates["birth"] - rates["predation"] * predators, rates["growth"] * prey - rates[
            "death"
        ]

    return odeint(slope, np.log([10, 5]), YEARS, rtol=1e-6, mxstep=5000)


def misfit(rates, observed):
    return np.mean((log_counts(rates) - observed) ** 2)


observed = log_counts(TRUTH) + np.random.default_rng(0).normal(0, 0.1, (len(YEARS), 2))
space = dict.fromkeys(TRUTH, Real(0.02, 3, log=True))
result = skeda.minimize(misfit, space, args=(observed,), max_evals=1500, random_state=0)
print(f"misfit {result.fun:.4f}; that of the true rates is {misfit(TRUTH, observed):.4f}")
for name, rate in result.x.items():
    print(f"{name}: {rate:.3f} (true {TRUTH[name]})")
