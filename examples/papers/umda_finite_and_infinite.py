"""Zhang and Mühlenbein's Fig. 1: UMDA on the mean of three reals, finite beside infinite."""

import matplotlib.pyplot as plt
import numpy as np
from common import options

from skeda import UMDA
from skeda.models import Histogram
from skeda.selection import Proportional
from skeda.space import Real
from skeda.theory import umda_linear_mean

arguments = options(__doc__)
n_runs, generations = (2, 10) if arguments.quick else (10, 100)
exact, t = umda_linear_mean(3, generations), np.arange(generations + 1)
figure, ax = plt.subplots(figsize=(6, 3.8), layout="constrained")
ax.plot(t, exact, "k", label="infinite population")
for size in (100, 1000, 10_000):
    umda = UMDA(
        Real(0, 1, 3),
        population_size=size,
        selector=Proportional(),
        resampling="independent",
        model=Histogram(100, smoothing=0),
        convergence=None,
        max_iter=generations,
        batched=True,
    )
    runs = [
        umda.set_params(random_state=s).fit(lambda X: X.mean(axis=1)).history_["mean"]
        for s in range(n_runs)
    ]
    mean, std = np.mean(runs, axis=0), np.std(runs, axis=0, ddof=1)
    print(
        f"N = {size}: ends at {mean[-1]:.3f} (s.d. {std[-1]:.3f}), E(t) at {exact[-1]:.3f};",
        end=" ",
    )
    print(f"largest gap {np.abs(mean - exact).max():.3f}")
    if size == 100:
        ax.plot(t, mean, label=f"N = M = H = 100: mean of {n_runs} runs, ± s.d.")
        ax.fill_between(t, mean - std, mean + std, alpha=0.25)
ax.set(xlabel="generation", ylabel="mean value")
ax.legend()
figure.savefig(arguments.output / "umda_finite_and_infinite.png")
