"""How many neurons two probes would share if neither had anything to do with the other.

The second paper draws neurons uniformly. But some are picked whatever the category, so here each is
drawn about as often as probes of other categories pick it.
"""

import numpy as np


def tails(chosen: np.ndarray, background: np.ndarray) -> np.ndarray:
    """[probe, m]: the chance that an unrelated probe has at least m of this probe's k neurons.

    Both arguments are [probe, neuron], with 1 for each of a probe's k neurons. The unrelated probe
    takes each neuron by its own rate, given that it takes k in all. With equal rates this is the
    hypergeometric distribution.
    """
    k, rates = round(chosen[0].sum()), pick_rates(chosen, background)
    inside, outside = (_count_of_picks(rates * part, k) for part in (chosen, 1 - chosen))
    ways = inside * outside[:, ::-1]
    at_least = ways[:, ::-1].cumsum(axis=1)[:, ::-1]
    return at_least / at_least[:, :1]


def pick_rates(chosen: np.ndarray, background: np.ndarray) -> np.ndarray:
    """[probe, neuron]: the posterior mean rate, with a beta prior fitted by moments.

    Under the null, the probe that is tested is one more draw, so it counts too. That keeps the test
    honest when the background has few probes.
    """
    n, counts = len(background), background.sum(axis=0, dtype=float)
    mean = counts.mean() / n
    picked_by_two = (counts * (counts - 1)).mean() / (n * (n - 1))
    correlation = (picked_by_two - mean**2) / max(mean * (1 - mean), 1e-12)
    prior_weight = 1 / np.clip(correlation, 1e-6, 0.5) - 1
    return (counts + chosen + prior_weight * mean) / (n + 1 + prior_weight)


def _count_of_picks(rates: np.ndarray, most: int) -> np.ndarray:
    """[row, count]: the Poisson binomial distribution up to `most`, one neuron at a time."""
    chances = np.zeros((most + 1, len(rates)))
    chances[0] = 1
    for rate in rates.T:
        moved = chances * rate
        chances -= moved
        chances[1:] += moved[:-1]
    return chances.T
