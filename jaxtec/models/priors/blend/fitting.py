"""Fitting the blend. Blocks of consecutive windows are left out in turn to choose its settings."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from tqdm import tqdm

from jaxtec.errors import JaxtecError
from jaxtec.models.priors import waves
from jaxtec.models.priors.blend import linear
from jaxtec.models.priors.blend.gate_fitting import Points, fit_gates
from jaxtec.models.priors.blend.geometry import Geometry
from jaxtec.models.priors.blend.noise import as_if_rapid
from jaxtec.models.priors.blend.signals import DRIVERS, Signals
from jaxtec.models.priors.blend.week import WEEK, Week
from jaxtec.models.priors.simple import Fitted
from jaxtec.series.examples import Examples
from jaxtec.series.samples import Array, Inputs

if TYPE_CHECKING:
    from jaxtec.models.priors.blend import BlendPrior

log = logging.getLogger(__name__)

_BLOCKS = 4
_HOURS_APART = 4  # closer windows add time and little else
_ROWS_APART = 2
_RIDGE_STRENGTHS = (0.3, 1.0, 3.0, 10.0, 100.0, 1000.0)
_MOST_POINTS = 600_000  # for each day of leads
_MOST_POINTS_PER_WINDOW = 512
_NOISY_SHARE = 0.25
_DRIVER_DROPOUT = 0.35


class Window(NamedTuple):
    inputs: Inputs  # without a batch axis
    targets: Array  # (day, 24, lat, lon)


def fit_blend(prior: "BlendPrior", start: Fitted, examples: Examples) -> Fitted:
    """The blend's arrays, pulled towards those in `start` if there are any."""
    _require_enough(examples)
    whole_days = examples.shape.horizon + -examples.shape.horizon % 24
    examples = replace(examples, shape=replace(examples.shape, horizon=whole_days))
    random = np.random.default_rng(0)
    names, grid = examples.shape.drivers, examples.series.grid
    columns = [names.index(name) if name in names else len(names) for name in DRIVERS]
    setting = Geometry.arrays(grid) | {"driver_columns": np.array(columns, np.int32)}
    count = min(prior.waves, len(grid.lon) // 2 + 1)

    ordinary = _spaced(examples, random).thinned(prior.windows)
    blocks = [ordinary.select(part) for part in np.array_split(np.arange(len(ordinary)), _BLOCKS)]
    issued = examples.issued().thinned(prior.windows // 6)
    block_of = np.searchsorted([block.origins[0] for block in blocks[1:]], issued.origins, "right")
    total = 2 * len(ordinary) + len(issued)
    per_window = min(_MOST_POINTS_PER_WINDOW, _MOST_POINTS // (len(ordinary) + len(issued)))

    with tqdm(desc="Fitting", total=total, unit="window", disable=None, leave=False) as bar:
        products = [_products(setting, _windows(block, bar), count) for block in blocks]
        weights, left_out, strength = _fit_linear(np.stack(products), start.get("linear"))
        # The gates must learn the linear forecast's errors on windows that it has not seen.
        points = []
        for index, block in enumerate(blocks):
            windows = chain(_windows(block, bar), _windows(issued.select(block_of == index), bar))
            points.append(_points(setting, left_out[index], windows, per_window, random))
    gates, trusts = fit_gates(points, start.get("gates"), prior.hidden, prior.steps, random)
    log.info(f"Left-out blocks chose a ridge strength of {strength:g} and gate strengths {trusts}.")
    chosen = {"ridge": np.array([strength], np.float32), "gates": np.array(trusts, np.float32)}
    return {"setting": setting, "linear": weights, "gates": gates, "chosen": chosen}


def _require_enough(examples: Examples) -> None:
    if examples.shape.history < 48 or examples.shape.context < WEEK:
        raise JaxtecError(
            f"The blend prior needs data.history of at least 48 and data.context of at least "
            f"{WEEK}. Set them, or start from --config=shipped."
        )
    if len(np.unique(_slots(examples))) < _BLOCKS:
        raise JaxtecError(
            f"The blend prior needs training windows over {_BLOCKS * _HOURS_APART} h or more, and "
            f"there are only {len(examples)} windows. Add maps to the training split."
        )


def _slots(examples: Examples) -> np.ndarray:
    return examples.origins.astype("datetime64[h]").astype(np.int64) // _HOURS_APART


def _spaced(examples: Examples, random: np.random.Generator) -> Examples:
    """One window from each few hours, so that hourly and 2-hourly days count alike."""
    _, first, counts = np.unique(_slots(examples), return_index=True, return_counts=True)
    return examples.select(first + random.integers(counts))


def _windows(examples: Examples, bar: tqdm) -> Iterator[Window]:
    for batch in examples.batches(1):
        targets = waves.hourly_targets(batch, examples.series.grid)[0]
        inputs = Inputs(*(part[0] for part in batch.inputs))
        yield Window(inputs, targets.reshape(-1, 24, *targets.shape[1:]))
        bar.update()


def _products(setting: Fitted, windows: Iterator[Window], count: int) -> np.ndarray:
    total, rows = np.zeros(()), []
    for index, window in enumerate(windows):
        real, imaginary = np.moveaxis(np.asarray(_regression_rows(setting, window, count)), 2, 0)
        chosen = np.s_[:, index % _ROWS_APART :: _ROWS_APART]
        rows.append(real[chosen] + 1j * imaginary[chosen])
        if len(rows) == 16:
            total, rows = total + _summed(rows), []
    return total + _summed(rows) if rows else total


def _summed(rows: list[np.ndarray]) -> np.ndarray:
    return waves.daily_products(*np.split(np.concatenate(rows, 1), [linear.REGRESSORS], -1))


@partial(jax.jit, static_argnums=2)
def _regression_rows(setting: Fitted, window: Window, count: int) -> Array:
    week = Week.of(setting, window.inputs)
    anomaly = (window.targets - week.usual) / week.unit(week.usual)
    future = linear.to_waves(anomaly.reshape(-1, *week.usual.shape[1:]), count)
    # A storm that nothing foretold counts by its error rather than by the square of it.
    weight = (jnp.nan_to_num(jnp.nanmean(anomaly[0] ** 2)) + 0.01) ** -0.25
    return weight * jnp.concatenate([linear.regressors(week, count), future], -1)


def _fit_linear(
    products: np.ndarray, start: np.ndarray | None
) -> tuple[np.ndarray, list[np.ndarray], float]:
    """Weights from all blocks, weights without each block, and the ridge strength for them."""
    total = products.sum(0)
    if start is None:
        waves.require_every_day(total)
        start = np.zeros((*total.shape[:2], 2, linear.REGRESSORS, 48))
    trusting, wary = np.split(start[:, :, 0] + 1j * start[:, :, 1], 2, -1)

    def first_day_error(strength: float) -> float:
        return sum(
            linear.squared_error(
                block, linear.solve(total[0] - block, strength, trusting[0], False)
            )
            for block in products[:, 0]
        )

    def weights(sums: np.ndarray) -> np.ndarray:
        both = linear.solve(sums, best, trusting, False), linear.solve(sums, best, wary, True)
        return waves.real_parts(np.concatenate(both, -1))

    best = min(_RIDGE_STRENGTHS, key=first_day_error)
    return weights(total), [weights(total - block) for block in products], best


def _points(
    setting: Fitted,
    weights: np.ndarray,
    windows: Iterator[Window],
    count: int,
    random: np.random.Generator,
) -> Points:
    """Random cells and leads of each window, some with a noisier history or without drivers."""
    arrays, parts = jax.device_put((setting, weights)), []
    for inputs, targets in windows:
        if random.random() < _NOISY_SHARE:
            inputs = as_if_rapid(inputs, random)
        dropped = random.random(inputs.drivers.shape[1]) < _DRIVER_DROPOUT
        inputs = inputs._replace(drivers=np.where(dropped, np.nan, inputs.drivers))
        places = np.divmod(random.integers(targets[0].size, size=count), targets[0, 0].size)
        parts.append(jax.device_get(_sampled(*arrays, Window(inputs, targets), *places)))
    return jax.tree.map(lambda *arrays: np.concatenate(arrays, -1), *parts)


@jax.jit
def _sampled(setting: Fitted, weights: Array, window: Window, hours: Array, cells: Array) -> Points:
    week = Week.of(setting, window.inputs)
    signals = Signals.of(week, window.inputs, setting["driver_columns"])

    def pick(field: Array) -> Array:
        return field[..., hours, *jnp.divmod(cells, field.shape[-1])]

    def of_day(anomalies: Array, targets: Array) -> Points:
        terms = signals.at(anomalies, pick, cells)
        terms = terms._replace(indices=jnp.repeat(terms.indices, len(cells), 1))
        return Points(terms, (targets - terms.base) / terms.unit, terms.unit / (0.2 * week.level))

    return jax.vmap(of_day)(pick(linear.forecast(weights, week)), pick(window.targets))
