"""Scores of any field, in its own units and in the conventions of video prediction."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxtec.forecasting.forecaster import Forecaster
from jaxtec.series.examples import Examples
from jaxtec.verification.contenders import PERSISTENCE

_BATCH = 16


def error_sums(model: Forecaster, examples: Examples, batch_size: int | None = None) -> np.ndarray:
    """Observed cells, absolute errors and squared errors: (3, lead, channel)."""
    sums: Any = 0.0
    for inputs, targets in examples.batches(batch_size or _BATCH):
        forecast = model.predict(inputs, examples.series.grid, examples.shape.horizon).tec
        observed = np.isfinite(targets)
        error = np.where(observed, forecast - targets, 0)
        sums += np.stack([f.sum((0, 2, 3), float) for f in (observed, abs(error), error**2)])
    return sums


def summarise_fields(
    sums: Mapping[str, np.ndarray], examples: Examples, reference: str = PERSISTENCE
) -> dict[str, Any]:
    """The contents of `metrics.json`, from each model's `error_sums`."""
    channels = examples.series.source.channel.values.tolist()
    frame = len(channels) * int(np.prod(examples.series.grid.shape))

    def scores(own: np.ndarray, *index: Any) -> dict[str, float | None]:
        (count, size, square), (_, _, persistence), (_, _, rival) = (
            part[:, *index].reshape(3, -1).sum(1).tolist()
            for part in (own, sums[PERSISTENCE], sums[reference])
        )
        mae, mse, rival = (total / max(count, 1) for total in (size, square, rival))
        return {
            "rmse": mse**0.5,
            "mae": mae,
            "mse": mse,
            "skill": 1 - (square / persistence) ** 0.5 if persistence else None,
            "rmse_difference": mse**0.5 - rival**0.5,
        }

    models = {}
    for name, own in sums.items():
        overall: dict[str, Any] = scores(own, ...)
        models[name] = {
            "overall": overall | {f"frame_{key}": frame * overall[key] for key in ("mse", "mae")},
            "by_lead": {str(lead + 1): scores(own, lead) for lead in range(own.shape[1])},
            "by_channel": {label: scores(own, ..., at) for at, label in enumerate(channels)},
        }
    samples = {"origins": len(examples), "leads": examples.shape.horizon, "channels": channels}
    return {"samples": samples, "reference": reference, "models": models}
