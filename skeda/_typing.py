"""Type aliases."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Objective = Callable[[Any], Any]
Seed = int | np.random.Generator | np.random.RandomState | None
