"""Training the gates on sampled points."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from jaxtec.models.priors.blend import gates
from jaxtec.models.priors.blend.signals import Terms
from jaxtec.models.priors.simple import Fitted
from jaxtec.series.samples import Array

_BATCH = 512
_SCORED_POINTS = 32_768
_LEARNING_RATE = 4e-3
_FINE_TUNING_RATE = 1e-3
_WEIGHT_DECAY = 0.4
_TRUSTS = (0.0, 0.25, 0.5, 0.75, 1.0)


class Points(NamedTuple):
    """Every array ends in an axis of points."""

    terms: Terms
    error: Array  # truth minus the linear forecast, in the terms' unit; NaN if not observed
    weight: Array  # from that unit to one that is the same all over a map


def fit_gates(
    blocks: list[Points], start: Fitted | None, hidden: int, steps: int, random: np.random.Generator
) -> tuple[Fitted, list[float]]:
    """Gates for each day of leads, and how far each was let move from its start."""
    labels = np.concatenate([np.full(b.error.shape[-1], i) for i, b in enumerate(blocks)])
    days = []
    for day in range(len(blocks[0].error)):
        points = jax.tree.map(
            lambda *parts, day=day: np.concatenate([p[day] for p in parts], -1), *blocks
        )
        known = start and {name: layers[day] for name, layers in start.items()}
        first = known or gates.initial(points.terms, hidden, random)
        days.append(_fit_day(points, labels, first, bool(known), steps, random))
    weights, trusts = zip(*days, strict=True)
    return jax.tree.map(lambda *layers: np.stack(layers), *weights), list(trusts)


def _fit_day(
    points: Points,
    blocks: np.ndarray,
    first: Fitted,
    fine_tuning: bool,
    steps: int,
    random: np.random.Generator,
) -> tuple[Fitted, float]:
    observed = np.isfinite(points.error)
    if not observed.any():
        return first, 0.0
    # Points first, so that drawing one reads neighbouring memory.
    table = jax.device_put(jax.tree.map(lambda part: np.ascontiguousarray(part.T), points))
    rate = _FINE_TUNING_RATE if fine_tuning else _LEARNING_RATE

    def candidates(usable: np.ndarray) -> list[Fitted]:
        """From the start, or from no correction at all, to the trained weights."""
        rows = random.choice(np.flatnonzero(usable), (steps, _BATCH))
        trained = jax.device_get(_trained(first, table, rows, rate))
        moving = trained if fine_tuning else gates.OUTPUT_LAYERS
        return [
            trained | {name: first[name] + trust * (trained[name] - first[name]) for name in moving}
            for trust in _TRUSTS
        ]

    losses = np.zeros(len(_TRUSTS))
    for block in np.unique(blocks[observed]):
        inside, outside = observed & (blocks == block), observed & (blocks != block)
        if outside.any():
            rows = random.choice(np.flatnonzero(inside), _SCORED_POINTS)
            losses += [float(_loss(weights, table, rows)) for weights in candidates(outside)]
    best = int(losses.argmin())
    return candidates(observed)[best], _TRUSTS[best]


@jax.jit
def _loss(weights: Fitted, table: Points, rows: Array) -> Array:
    """Squared for ordinary errors, and linear for those of a storm's onset."""
    terms, error, weight = jax.tree.map(lambda part: part[rows].T, table)
    return jnp.sqrt(4 + (weight * (error - gates.correction(weights, terms))) ** 2).mean()


@partial(jax.jit, static_argnums=3)
def _trained(weights: Fitted, table: Points, batches: Array, rate: float) -> Fitted:
    steps = len(batches)
    schedule = optax.warmup_cosine_decay_schedule(0, rate, steps // 40, steps)
    optimiser = optax.adamw(schedule, weight_decay=_WEIGHT_DECAY)

    def step(carry: tuple[Fitted, optax.OptState], rows: Array) -> tuple[tuple, None]:
        weights, state = carry
        updates, state = optimiser.update(jax.grad(_loss)(weights, table, rows), state, weights)
        return (optax.apply_updates(weights, updates), state), None

    return jax.lax.scan(step, (weights, optimiser.init(weights)), batches)[0][0]
