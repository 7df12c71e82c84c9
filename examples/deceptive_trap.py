"""BOA finds the hidden blocks of a deceptive function, and its optimum. UMDA is deceived."""

from collections import Counter

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from skeda import BOA, UMDA
from skeda.problems import Trap

trap = Trap(50, k=5, shuffle=True, mask=True, random_state=0)

# Each network also has edges that fit noise; the real ones come back in every generation.
boa, seen = BOA(trap.space, random_state=0), Counter()
while not boa.should_stop():
    X = boa.ask()
    boa.tell(X, trap(X))
    seen.update(map(tuple, np.sort(boa.model_.edges_).tolist()))
lasting = np.array([edge for edge, count in seen.items() if count > 0.6 * (boa.n_iter_ + 1)])
graph = coo_array((np.ones(len(lasting)), lasting.T), shape=(trap.n, trap.n))
n_blocks, labels = connected_components(graph, directed=False)

true_blocks = [sorted(term) for term in trap.terms]
for label in range(n_blocks):
    block = np.flatnonzero(labels == label).tolist()
    print(block, "is a true block" if block in true_blocks else "is not a true block")

umda = UMDA(population_size=boa.population_size_, batched=True, random_state=0).fit(trap)
for optimizer in (boa, umda):
    print(
        f"{type(optimizer).__name__}: {optimizer.best_value_:g} of {trap.optimum:g} "
        f"after {optimizer.n_evals_:,} evaluations"
    )
