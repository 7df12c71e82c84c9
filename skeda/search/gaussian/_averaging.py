"""What a run of the Gaussian does once noise hides the differences between its points."""

from collections import deque

import numpy as np

from skeda._typing import Array
from skeda.models import AdaptiveGaussian
from skeda.results._values import HUGE
from skeda.surrogates import Quadratic
from skeda.surrogates._quadratic import count_terms

#: Noise hides the differences once so many generations spread by less than this many deviations
#: of the noise, and the later half of them is no better than the earlier by this many errors.
WINDOW = 14
HIDDEN_SPREAD = 1.5
CLEAR_PROGRESS = 1
#: A run that has stalled with less spread than this has probably been stopped by noise too.
BLURRED_SPREAD = 3
#: A generation that spreads by less than this many deviations is mostly noise. The Gaussian then
#: widens by a factor, so that selection and regression have a signal to work on.
FAINT_SPREAD = 1.3
WIDENING = 1.1
#: The regression remembers this many results, and uses those within so many typical distances.
MAX_REMEMBERED = 4000
REACH = 2
#: It needs this many results for each term, and has no more terms than these.
RESULTS_PER_TERM = 5
MAX_TERMS = 260
#: Its summit is believed within this share of a typical distance from the mean.
BELIEVED_DISTANCE = 0.7


class Averaging:
    """Follows a run's generations, and pools them to see through the noise."""

    def __init__(self, n_variables: int) -> None:
        self._means: deque[float] = deque(maxlen=WINDOW)
        self._spreads: deque[float] = deque(maxlen=WINDOW)
        self._points = np.zeros((0, n_variables))
        self._values = np.zeros(0)

    @property
    def level(self) -> float:
        """The mean value of the latest generations, which no single lucky result can move."""
        return float(np.mean(list(self._means)[-WINDOW // 2 :])) if self._means else -np.inf

    def add(self, points: Array, values: Array) -> None:
        is_usable = np.abs(values) < HUGE
        if np.count_nonzero(is_usable) > 1:
            self._means.append(float(values[is_usable].mean()))
            self._spreads.append(float(values[is_usable].std(ddof=1)))
            self._points = np.concatenate([self._points, points[is_usable]])[-MAX_REMEMBERED:]
            self._values = np.concatenate([self._values, values[is_usable]])[-MAX_REMEMBERED:]

    def begin_window(self) -> None:
        self._spreads.clear()

    def widening(self, noise_std: float) -> float:
        return WIDENING if self._spreads and self._spreads[-1] < FAINT_SPREAD * noise_std else 1.0

    def is_blurred(self, noise_std: float) -> bool:
        return bool(self._spreads and np.median(self._spreads) < BLURRED_SPREAD * noise_std)

    def is_hidden(self, noise_std: float, generation_size: int) -> bool:
        if (
            len(self._spreads) < WINDOW
            or (spread := np.median(self._spreads)) > HIDDEN_SPREAD * noise_std
        ):
            return False
        earlier, later = np.reshape(self._means, (2, -1)).mean(axis=1)
        return bool(
            later - earlier < CLEAR_PROGRESS * spread * np.sqrt(4 / (WINDOW * generation_size))
        )

    def summit(self, gaussian: AdaptiveGaussian) -> Array:
        """Return the top of a quadratic through the results nearby, or else the Gaussian's mean."""
        d = len(gaussian.mean_)
        Z = gaussian.whiten(self._points)
        is_near = np.einsum("ij,ij->i", Z, Z) <= REACH**2 * d
        n_terms = count_terms("full", d)
        if n_terms > MAX_TERMS or np.count_nonzero(is_near) < RESULTS_PER_TERM * n_terms:
            return gaussian.mean_
        values = self._values[is_near]
        quadratic = Quadratic().fit(Z[is_near], values - values.mean(), check_input=False)
        # Along axes where it finds too little curvature to trust, the mean stays where it is.
        curvatures, axes = np.linalg.eigh(-quadratic.hessian_)
        floor = max(np.median(curvatures) / 2, 0)
        if not floor:
            return gaussian.mean_
        step = axes @ (axes.T @ quadratic.gradient_ / np.maximum(curvatures, floor))
        return (
            gaussian.unwhiten(step) if step @ step <= BELIEVED_DISTANCE**2 * d else gaussian.mean_
        )
