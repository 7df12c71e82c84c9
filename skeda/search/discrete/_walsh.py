"""Finding the few products of bits that explain noisy values at random points.

With bits as signs ±1, any function is a sum of products of signs, its *Walsh terms*, and at random
points they are nearly uncorrelated. So each can be tested against the residual by itself. Terms of
one subfunction differ by single variables, so candidates are grown from the terms found so far.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from skeda._typing import Array
from skeda.surrogates import Additive
from skeda.surrogates._additive import MAX_ORDER

Term = tuple[int, ...]

#: A fit has at most this many terms, and one for this many points.
MAX_TERMS = 1500
POINTS_PER_TERM = 3
#: The rounds end when so many in a row have confirmed no further term.
MAX_ROUNDS = 40
PATIENCE = 4
#: Each round adds the best candidates, up to this share of the terms there are, and at least these.
GROWTH = 0.25
FEWEST_ADDED = 16
#: A term enters at this many standard errors, and leaves below the next. Doubtful ones get their
#: chance, since a true one gains as its relatives come in.
ENTRY = 3.0
STAY = 2.5
#: False terms soak up noise, which makes further ones look real. So doubtful terms are rationed.
POINTS_PER_DOUBTFUL_TERM = 50
#: Without noise a fit may have terms for this share of the points, and adds the next share a round.
PURSUIT_SHARE = 0.4
ADDED_SHARE = 0.04
#: It ends after so many rounds, or when the misfit falls by less than this share.
MAX_PURSUIT_ROUNDS = 60
LEAST_PROGRESS = 0.02
#: A misfit below this share of the values' spread is rounding.
EXACT_SHARE = 1e-5
#: Keeps the equations regular where points are few.
RIDGE = 1e-6


class WalshFit(NamedTuple):
    terms: list[Term]
    coefficients: Array
    #: The standard deviation of what it leaves unexplained, at fresh points.
    residual_std: float

    def as_additive(self, base: Array, cardinalities: Array) -> Additive:
        """Return the same function as a model that can be tabulated and maximised."""
        sums: dict[Term, float] = {}
        signs_at_base = 2.0 * base - 1
        for term, coefficient in zip(self.terms, self.coefficients.tolist(), strict=True):
            # A sign is its value at the base, times 1 - 2 [changed].
            at_base = coefficient * float(signs_at_base[list(term)].prod())
            for size in range(len(term) + 1):
                for subset in itertools.combinations(term, size):
                    sums[subset] = sums.get(subset, 0.0) + at_base * (-2) ** size
        model = Additive().start(base, sums.pop(()), cardinalities)
        changes = dict(
            zip(model.variable_of[model.changes].tolist(), model.changes.tolist(), strict=True)
        )
        for subset, coefficient in sums.items():
            model.set_coefficient(tuple(changes[variable] for variable in subset), coefficient)
        return model


def fit_walsh(bits: Array, values: Array, free: Array, earlier: list[Term]) -> WalshFit:
    """Add and drop terms in rounds, starting from all free single bits and some earlier terms."""
    signs = np.asfortranarray(2 * bits.astype(np.float32) - 1)
    singles: list[Term] = [(), *((variable,) for variable in free.tolist())]
    terms = singles + [term for term in earlier if len(term) > 1]
    limit = min(MAX_TERMS, len(values) // POINTS_PER_TERM)
    tried = set(terms)
    n_confirmed: list[int] = []
    for _ in range(MAX_ROUNDS):
        columns, coefficients, errors, residuals = _regress(signs, values, terms)
        is_confirmed = np.abs(coefficients) > _beyond_luck(len(terms) * len(free)) * errors
        n_confirmed.append(int(np.count_nonzero(is_confirmed[len(singles) :])))
        if len(n_confirmed) - np.argmax(n_confirmed) > PATIENCE:
            break
        stays = (np.abs(coefficients) > STAY * errors) | (np.arange(len(terms)) < len(singles))
        kept = list(itertools.compress(terms, stays))
        n_doubtful = len(kept) - len(singles) - n_confirmed[-1]
        room = min(limit - len(kept), len(values) // POINTS_PER_DOUBTFUL_TERM - n_doubtful)
        n_wanted = min(max(FEWEST_ADDED, int(GROWTH * len(kept))), room)
        scores = _scores(signs[:, free], columns[:, stays], residuals)
        added = _candidates(scores, ENTRY, free, kept, n_wanted, tried)
        tried.update(added)
        terms = kept + added
        if not added:
            break

    # Of very many candidates, some pass by luck. Only what luck cannot explain is kept.
    _, coefficients, errors, _ = _regress(signs, values, terms)
    beyond_luck = _beyond_luck(len(terms) * len(free))
    stays = (np.abs(coefficients) > beyond_luck * errors) | (np.arange(len(terms)) < len(singles))
    final = list(itertools.compress(terms, stays))
    _, coefficients, _, residuals = _regress(signs, values, final)
    return WalshFit(final, coefficients, _misfit(residuals, final))


def pursue_walsh(
    bits: Array, values: Array, free: Array, earlier: list[Term], noise_std: float
) -> WalshFit:
    """Like `fit_walsh`, where noise is faint: add and drop terms until they explain everything.

    A wrong term then gives itself away, with a coefficient of 0. So many more can be tried at once.
    """
    signs = np.asfortranarray(2 * bits.astype(np.float32) - 1)
    n = len(values)
    singles: list[Term] = [(), *((variable,) for variable in free.tolist())]
    terms = singles + [term for term in earlier if len(term) > 1]
    least_error = max(noise_std, EXACT_SHARE * float(values.std()))
    misfits: list[float] = []
    for _ in range(MAX_PURSUIT_ROUNDS):
        columns, coefficients, errors, residuals = _regress(signs, values, terms)
        misfits.append(_misfit(residuals, terms))
        significances = np.abs(coefficients) / (errors + least_error / math.sqrt(n) + 1e-300)
        significances[: len(singles)] = np.inf
        stays = np.argsort(-significances, kind="stable")[: min(MAX_TERMS, int(PURSUIT_SHARE * n))]
        stays = np.sort(stays[significances[stays] > ENTRY])
        terms = [terms[place] for place in stays]
        has_stalled = min(misfits[-PATIENCE:]) > (1 - LEAST_PROGRESS) * min(
            misfits[:-PATIENCE] or [np.inf]
        )
        if misfits[-1] <= 2 * least_error or has_stalled:
            break
        scores = _scores(signs[:, free], columns[:, stays], residuals)
        terms += _candidates(scores, 0, free, terms, int(ADDED_SHARE * n) + 1, set(terms))
    _, coefficients, _, residuals = _regress(signs, values, terms)
    return WalshFit(terms, coefficients, _misfit(residuals, terms))


def _misfit(residuals: Array, terms: list[Term]) -> float:
    n = len(residuals)
    return float(np.linalg.norm(residuals)) * math.sqrt(n) / max(1, n - len(terms))


def _beyond_luck(n_candidates: int) -> float:
    """Return a number of standard errors that the luckiest of n false terms hardly ever reaches."""
    return math.sqrt(2 * math.log(n_candidates)) + 0.5


def _regress(signs: Array, values: Array, terms: list[Term]) -> tuple[Array, Array, Array, Array]:
    """Return the terms' columns, their coefficients and standard errors, and the residuals."""
    columns = np.empty((len(values), len(terms)), dtype=np.float32, order="F")
    for place, term in enumerate(terms):
        columns[:, place] = signs[:, term].prod(axis=1)
    gram = (columns.T @ columns).astype(
        float
    )  # whole numbers, which single precision holds exactly
    gram[np.diag_indices(len(terms))] += RIDGE
    inverse = lapack.dpotri(lapack.dpotrf(gram)[0])[0]
    inverse += np.triu(inverse, 1).T
    coefficients = inverse @ np.einsum("i,ij", values, columns)
    residuals = values - np.einsum("ij,j", columns, coefficients)
    variance = residuals @ residuals / max(1, len(values) - len(terms))
    return columns, coefficients, np.sqrt(variance * inverse.diagonal()), residuals


def _scores(signs: Array, columns: Array, residuals: Array) -> Array:
    """Return how well each term, times each variable, would explain the residuals, in errors."""
    standardised = (residuals / (np.linalg.norm(residuals) or 1)).astype(np.float32)
    return np.abs(columns.T @ (signs * standardised[:, None]))


def _candidates(
    scores: Array, least_score: float, free: Array, terms: list[Term], n: int, tried: set[Term]
) -> list[Term]:
    """Return up to n untried terms that look real, and differ from a present one by a variable."""
    found: dict[Term, None] = {}
    for flat in np.argsort(-scores, axis=None)[: np.count_nonzero(scores > least_score)].tolist():
        if len(found) >= n:
            break
        row, place = divmod(flat, len(free))
        term = tuple(sorted(set(terms[row]) ^ {int(free[place])}))
        if term not in tried and len(term) <= MAX_ORDER:
            found[term] = None
    return list(found)
