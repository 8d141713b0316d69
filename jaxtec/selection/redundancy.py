"""Step 2: which drivers say the same thing."""

from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

_MOST_POINTS = 400  # distance correlation costs their square
_LEAST_POINTS = 24


class Dependence(NamedTuple):
    spearman: float
    distance: float

    def reaches(self, threshold: float) -> bool:
        return max(abs(self.spearman), self.distance) >= threshold

    def __str__(self) -> str:
        return f"Spearman {self.spearman:.2f}, distance correlation {self.distance:.2f}"


def dependence(one: np.ndarray, other: np.ndarray) -> Dependence:
    """Both correlations, over the times at which both series are known."""
    pair = np.stack([one, other])[:, np.isfinite(one) & np.isfinite(other)]
    if pair.shape[1] < _LEAST_POINTS:
        return Dependence(0.0, 0.0)
    ranks = rankdata(pair, axis=1)
    spearman = _cosine(*(ranks - ranks.mean(1, keepdims=True)))
    points = np.random.default_rng(0).permutation(pair.shape[1])[:_MOST_POINTS]
    distance = _cosine(*map(_centred_distances, pair[:, points]))
    return Dependence(spearman, max(distance, 0) ** 0.5)


def _centred_distances(values: np.ndarray) -> np.ndarray:
    distances = np.abs(values[:, None] - values) / (np.ptp(values) or 1)
    means = distances.mean(0)
    return distances - means - (means - means.mean())[:, None]


def _cosine(one: np.ndarray, other: np.ndarray) -> float:
    return float(np.vdot(one, other) / (np.linalg.norm(one) * np.linalg.norm(other) or 1))
