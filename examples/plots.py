"""Three pictures: convergence beside the theory, marginals over time, and learned structure.

Usage: python examples/plots.py [OUTPUT_FILE]
"""

import sys

import matplotlib.pyplot as plt

from skeda import BOA, UMDA
from skeda.models import Marginals
from skeda.plot import ConvergenceDisplay, MarginalsDisplay, StructureDisplay
from skeda.problems import BinaryInteger, OneMax, Trap
from skeda.selection import Tournament
from skeda.theory import InfiniteEDA

figure, axes = plt.subplots(1, 3, figsize=(13, 4), layout="constrained")
parts = {"selector": Tournament(), "model": Marginals(), "batched": True}
umda = UMDA(population_size=100, random_state=0, **parts).fit(OneMax(16))
theory = InfiniteEDA(max_iter=umda.n_iter_, **parts).fit(OneMax(16))
ConvergenceDisplay.from_estimator(umda, theory=theory, ax=axes[0])

umda = UMDA(population_size=200, random_state=0, **parts).fit(
    BinaryInteger(20, mask=True, random_state=0)
)
MarginalsDisplay.from_estimator(umda, ax=axes[1])

boa = BOA(max_iter=8, batched=True, random_state=0).set_params(model__criterion="bic")
StructureDisplay.from_estimator(boa.fit(Trap(30, shuffle=True, random_state=0)), ax=axes[2])
for ax, title in zip(axes, ["OneMax", "a binary integer, masked", "a shuffled trap"], strict=True):
    ax.set_title(title)
figure.savefig(sys.argv[1] if sys.argv[1:] else "plots.png", dpi=80)
