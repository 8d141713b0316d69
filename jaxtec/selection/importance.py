"""Step 1: each driver's share of XGBoost's gain."""

from collections.abc import Callable, Sequence

import jax.numpy as jnp
import numpy as np

from jaxtec.grid import Grid
from jaxtec.models.convlstm import driver_features
from jaxtec.selection.sample import Fold
from jaxtec.series.examples import Batch
from jaxtec.verification.groups import MAGNETIC, ZONES, cell_weights

ZoneMean = Callable[[np.ndarray], np.ndarray]
# Each takes the zones' means, the next day's maps and those of the last day.
TARGETS: dict[str, Callable[[ZoneMean, np.ndarray, np.ndarray], np.ndarray]] = {
    "persistence-error": lambda mean, ahead, last: mean(ahead - last) / _level(mean(last)),
    "persistence-rmse": lambda mean, ahead, last: (
        np.sqrt(mean((ahead - last) ** 2)) / _level(mean(last))
    ),
    "tec": lambda mean, ahead, last: mean(ahead),
}
_TREES = 60
_BOOSTING = {
    "max_depth": 3,
    "learning_rate": 0.1,
    "subsample": 0.8,
    "colsample_bytree": 0.5,  # so that the best driver cannot hide the second best
    "max_bin": 32,
    "nthread": 1,  # the table is small
}


def target_values(target: str, batch: Batch, grid: Grid) -> np.ndarray:
    """(origin, zone), standardised so that the magnetic zones count alike."""
    zones = cell_weights(grid, by_area=False)[[ZONES.index(zone) for zone in MAGNETIC]]
    zones = zones[zones.any(1)].T

    def mean(maps: np.ndarray) -> np.ndarray:
        cells = maps.reshape(*maps.shape[:2], -1)
        return np.nansum(cells, 1) @ zones / np.maximum(np.isfinite(cells).sum(1) @ zones, 1)

    values = TARGETS[target](mean, batch.targets, batch.inputs.maps[:, -24:])
    return (values - values.mean(0)) / np.maximum(values.std(0), 1e-6)


def gain_shares(
    drivers: np.ndarray, targets: np.ndarray, folds: Sequence[Fold]
) -> tuple[np.ndarray, np.ndarray]:
    """Each fold's (driver) shares of the mean gain of a split, and its held-out R^2."""
    import xgboost

    features = np.asarray(driver_features(jnp.asarray(drivers), trends=True))
    table = features.reshape(len(features), -1)
    shares, explained = [], []
    for fitted, scored in folds:
        # Neighbouring hours are near copies, so a leaf must hold more than one event.
        settings = _BOOSTING | {"min_child_weight": len(fitted) / 25}
        booster = xgboost.train(settings, xgboost.DMatrix(table[fitted], targets[fitted]), _TREES)
        gain, splits = (
            np.reshape([scores.get(f"f{i}", 0) for i in range(table.shape[1])], features.shape[1:])
            for scores in (booster.get_score(importance_type=t) for t in ("total_gain", "weight"))
        )
        mean_gain = gain.sum(0) / np.maximum(splits.sum(0), 1)
        shares.append(mean_gain / (mean_gain.sum() or 1))
        truth = targets[scored]
        errors = booster.inplace_predict(table[scored]).reshape(truth.shape) - truth
        spread = np.square(truth - targets[fitted].mean(0)).sum()
        explained.append(1 - np.square(errors).sum() / (spread or 1))
    return np.array(shares), np.array(explained)


def count_retained(shares: np.ndarray, cut: float) -> int:
    """Of falling shares: as many as it takes to exceed `cut`, and the next one."""
    needed = np.searchsorted(np.cumsum(shares), cut * shares.sum(), "right") + 1
    return int(min(needed + 1, np.count_nonzero(shares)))


def _level(tec: np.ndarray) -> np.ndarray:
    return np.maximum(tec, 0.1)
