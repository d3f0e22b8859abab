"""Statistical tests that several analyses share."""

from bisect import bisect
from dataclasses import dataclass
from math import comb

import numpy as np

ALPHA = 0.05
_PERMUTATIONS = 999


def holm(p: np.ndarray) -> np.ndarray:
    """Holm's (1979) step-down correction for a family of p-values."""
    p = np.asarray(p, dtype=float)
    order = np.argsort(p, kind="stable")
    adjusted = np.empty_like(p)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)
    return adjusted


def rank_p(observed: np.ndarray | float, controls: np.ndarray) -> np.ndarray:
    """One-sided: (1 + controls as large) / (1 + controls). The controls run along axis 0."""
    # Rounding must not break a tie, such as that between patches which all do nothing.
    as_large = (controls >= observed - 1e-5 * (1 + np.abs(observed))).sum(axis=0)
    return (1 + as_large) / (1 + len(controls))


def overlap_p(shared: np.ndarray, k: int, width: int) -> np.ndarray:
    """The chance that two random sets of k neurons share at least this many: hypergeometric."""
    ways = [comb(k, m) * comb(width - k, k - m) for m in range(k + 1)]
    tail = [sum(ways[m:]) / comb(width, k) for m in range(k + 1)]
    return np.array(tail)[np.asarray(shared, dtype=int)]


@dataclass(frozen=True)
class MeanTest:
    mean: np.ndarray
    low: np.ndarray  # the 95% interval
    high: np.ndarray
    p: np.ndarray  # two-sided, against zero


def clustered_mean(values: np.ndarray, clusters: np.ndarray) -> MeanTest:
    """The mean over axis 0, when the items of one cluster may depend on each other.

    The variance is the bias-reduced sandwich (CR2) with Bell and McCaffrey's (2002) degrees of
    freedom, which keeps its level with few or unequal clusters. One cluster gives NaN.
    """
    from scipy.special import stdtr, stdtrit

    values = np.asarray(values, dtype=float)
    mean, n = values.mean(axis=0), len(values)
    _, member, sizes = np.unique(clusters, return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        return MeanTest(mean, *[np.full_like(mean, np.nan)] * 3)
    sums = np.zeros((len(sizes), *mean.shape))
    np.add.at(sums, member, values - mean)
    inflation = 1 / (1 - sizes / n)
    error = np.sqrt(np.tensordot(inflation, sums**2, axes=1)) / n
    cross = inflation * sizes**2 / n
    freedom = n**2 / ((sizes**2).sum() + cross.sum() ** 2 - (cross**2).sum())
    with np.errstate(divide="ignore", invalid="ignore"):
        t = np.where(mean == 0, 0, np.abs(mean) / error)
    margin = stdtrit(freedom, 1 - ALPHA / 2) * error
    return MeanTest(mean, mean - margin, mean + margin, 2 * stdtr(freedom, -t))


def share_low(share: float, n: int, best_of: int = 1) -> float:
    """The lower end of Clopper and Pearson's exact 95% interval for a share of n independent cases.

    For the best of several shares it is widened, by Bonferroni's correction.
    """
    fewer = np.arange(int(share * n + 1e-9))
    log_ways = np.cumsum(np.log(np.r_[1, (n - fewer) / (fewer + 1)]))[:-1]

    def chance_of_as_many(millionths: int) -> float:
        p = millionths / 10**6
        return 1 - np.exp(log_ways + fewer * np.log(p) + (n - fewer) * np.log1p(-p)).sum()

    # Searched by hand: importing scipy for it would slow down cached commands.
    return bisect(range(1, 10**6), ALPHA / 2 / best_of, key=chance_of_as_many) / 10**6


def jackknife_margin(left_out: np.ndarray) -> np.ndarray:
    """Half the 95% interval, from the estimates with one unit left out each (axis 0)."""
    from scipy.special import stdtrit

    n = len(left_out)
    return stdtrit(n - 1, 1 - ALPHA / 2) * np.sqrt((n - 1) * left_out.var(axis=0))


def spearman_test(x: np.ndarray, y: np.ndarray, seed: int) -> tuple[float, float]:
    """Spearman's rho and its two-sided permutation p. NaN where either side is constant."""
    a, b = _standard_ranks(x), _standard_ranks(y)
    return _correlation_test(a, b, b[_orders(len(x), seed)])


def mantel(first: np.ndarray, second: np.ndarray, seed: int) -> tuple[float, float]:
    """The same for two symmetric matrices.

    Pairs that share a language are not independent, so whole languages are permuted.
    """
    i, j = np.triu_indices(len(first), 1)
    ranks, orders = np.zeros(second.shape), _orders(len(first), seed)
    ranks[i, j] = ranks[j, i] = _standard_ranks(second[i, j])
    return _correlation_test(
        _standard_ranks(first[i, j]), ranks[i, j], ranks[orders[:, i], orders[:, j]]
    )


def complete_rows(matrix: np.ndarray) -> np.ndarray:
    """Rows of a symmetric matrix among which nothing is missing. Those that miss most go first."""
    kept = np.arange(len(matrix))
    while (missing := np.isnan(matrix[np.ix_(kept, kept)]).sum(axis=0)).any():
        kept = np.delete(kept, missing.argmax())
    return kept


def _standard_ranks(values: np.ndarray) -> np.ndarray:
    _, place, counts = np.unique(values, return_inverse=True, return_counts=True)
    if len(counts) < 2 or np.isnan(values).any():
        return np.full(len(values), np.nan)
    ranks = (counts.cumsum() - counts / 2)[place]
    return (ranks - ranks.mean()) / ranks.std()


def _orders(n: int, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).permuted(np.tile(np.arange(n), (_PERMUTATIONS, 1)), axis=1)


def _correlation_test(a: np.ndarray, b: np.ndarray, permuted: np.ndarray) -> tuple[float, float]:
    rho = float(a @ b / len(a))
    return rho, rho if np.isnan(rho) else float(rank_p(abs(rho), np.abs(permuted @ a / len(a))))
