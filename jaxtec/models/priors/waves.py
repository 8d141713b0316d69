"""Regression between the zonal waves of past and future maps."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxtec.errors import JaxtecError
from jaxtec.grid import Grid
from jaxtec.series.examples import Batch
from jaxtec.series.filling import LONGEST_FILLED_GAP, between


def fourier_basis(columns: int, waves: int) -> tuple[np.ndarray, np.ndarray]:
    """Matrices (part, column, wave) to and from the first waves' real and imaginary parts.

    At this size XLA multiplies by them faster than it takes an FFT.
    """
    wave = np.arange(waves)
    angle = 2 * np.pi * np.arange(columns)[:, None] * wave / columns
    forward = np.stack([np.cos(angle), -np.sin(angle)])
    inverse = forward * np.where(2 * wave % columns, 2, 1) / columns
    return forward.astype(np.float32), inverse.astype(np.float32)


def complex_product(
    past: Float[Array, "*group row 2 time"], weights: Float[Array, "*group 2 time lead"]
) -> Float[Array, "*group row 2 lead"]:
    """A product of complex matrices as one real product, which leaves the weights in place."""
    *group, _, time, leads = weights.shape
    rows = jnp.stack([past * np.array([[1], [-1]], np.float32), past[..., ::-1, :]], -3)
    matrix = weights.reshape(*group, 2 * time, leads)
    product = jnp.matmul(rows.reshape(*group, -1, 2 * time), matrix, precision="highest")
    return product.reshape(*past.shape[:-1], leads)


def real_parts(weights: np.ndarray) -> np.ndarray:
    """Complex (..., time, lead) as the real (..., part, time, lead) that a model file holds."""
    return np.stack([weights.real, weights.imag], -3).astype(np.float32)


def hourly_targets(batch: Batch, grid: Grid) -> np.ndarray:
    """Targets with short gaps filled as they are in a history.

    Otherwise odd leads would be learnt from the hourly products alone, and overfit them.
    """
    maps = np.concatenate([batch.inputs.maps[:, -1:], batch.targets], 1)
    for window in maps:
        seen = np.flatnonzero(np.isfinite(window).any((1, 2)))
        for gap in range(2, LONGEST_FILLED_GAP + 2):
            before = seen[:-1][np.diff(seen) == gap]
            for since in range(1, gap if len(before) else 0):
                ends = window[before], window[before + gap]
                window[before + since] = between(*ends, since, gap - since, grid)
    return maps[:, 1:]


def daily_products(past: np.ndarray, future: np.ndarray) -> np.ndarray:
    """Sums of products of (..., row, time) waves, for each day of leads: (day, ..., n, n).

    A row counts for a day only if none of that day's leads is missing.
    """
    padding = [(0, 0)] * (future.ndim - 1) + [(0, -future.shape[-1] % 24)]
    products = []
    for day in np.split(np.pad(future, padding), -(-future.shape[-1] // 24), -1):
        whole = np.isfinite(day).all(-1, keepdims=True)
        rows = np.where(whole, np.concatenate([past, day], -1), 0)
        products.append(rows.conj().swapaxes(-1, -2) @ rows)
    return np.stack(products).astype(complex)


def require_every_day(products: np.ndarray) -> None:
    """Refuses sums from `daily_products` in which some day of leads has no rows."""
    for day, sums in enumerate(products):
        if not sums.any():
            raise JaxtecError(
                f"No training window has whole rows of maps for day {day + 1} after its origin. "
                "Add longer stretches of maps, or lower data.horizon."
            )
