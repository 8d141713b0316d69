"""The ConvLSTM against its PyTorch twin, and the per-cell baselines against statsmodels."""

import warnings
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

from benchmarks.machine import HAS_TORCH
from benchmarks.subjects import Subject
from benchmarks.timing import Case, Contest, Options
from jaxtec.forecasting.loading import load
from jaxtec.grid import Grid
from jaxtec.series.simulation import simulate

# statsmodels takes half an hour for one map of SARIMA, so the contest is on this many cells.
_CELLS = {"sarima": 4, "holt-winters": 32}


def cases(options: Options) -> Iterator[Case]:
    for training, batch in [(False, 1), (False, 4), (True, 4)][options.quick :]:
        name = f"ConvLSTM paper {'training step' if training else 'inference'}, batch {batch}"
        yield Case(name, partial(_network, training, batch, options.quick))
    for name, cells in _CELLS.items():
        yield Case(f"{name}, 7 days of {cells} cells", partial(_baseline, name, cells))
        yield Case(f"{name}, 7 days of 71 x 72 cells", partial(_baseline, name, None))


def _network(training: bool, batch: int, quick: bool) -> Contest:
    subject, peers = Subject.of("convlstm:paper", batch), {}
    ours = subject.training_step() if training else subject.network()
    if HAS_TORCH:
        from benchmarks.twin import convlstm

        peers = convlstm.peers(subject, training, compile_too=not quick)
    facts = {"compile_s": ours.compile_s, "peak_memory_bytes": ours.peak_bytes}
    macs = subject.size.macs * batch * (3 if training else 1)
    return Contest(ours, peers, macs, facts, least_rounds=1 if quick else 3)


def _baseline(name: str, cells: int | None) -> Contest:
    maps, _ = simulate(days=7, grid=Grid.of(np.linspace(-60, 60, cells), [0]) if cells else None)
    ours = partial(load(name).forecast, maps)
    if not cells or not find_spec("statsmodels"):
        return Contest(ours)

    def loop() -> np.ndarray:
        with warnings.catch_warnings(action="ignore"):
            fits = (_statsmodels_fit(name, cell) for cell in maps.values[..., 0].T.astype(float))
            return np.stack([fit.forecast(24) for fit in fits], 1)

    forecast = ours().tec.values[..., 0]
    difference = float(np.linalg.norm(forecast - loop()) / np.linalg.norm(forecast))
    return Contest(ours, {"statsmodels": loop}, facts={"difference": difference})


def _statsmodels_fit(name: str, series: np.ndarray) -> Any:
    from statsmodels.tsa.holtwinters import ExponentialSmoothing
    from statsmodels.tsa.statespace.sarimax import SARIMAX

    if name == "sarima":
        return SARIMAX(series, order=(1, 0, 0), seasonal_order=(0, 1, 1, 24)).fit(disp=False)
    return ExponentialSmoothing(series, seasonal="add", seasonal_periods=24).fit()
