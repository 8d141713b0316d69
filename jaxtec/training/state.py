"""The optimiser, and what changes from one step to the next."""

from typing import Any, NamedTuple

import jax
import numpy as np
import optax
from ml_collections import ConfigDict

from jaxtec.models.predictor import Variables
from jaxtec.series.samples import Array
from jaxtec.training.bundles import bundled, unbundled

_MOMENTS = ("mu", "nu")


class TrainState(NamedTuple):
    step: Array
    variables: Variables
    optimizer: Any  # of the `bundled` parameters


def make_optimizer(settings: ConfigDict, steps: int) -> optax.GradientTransformation:
    peak, warmup = settings.learning_rate, int(settings.warmup * steps)
    schedule = optax.warmup_cosine_decay_schedule(
        init_value=peak / (warmup + 1),
        peak_value=peak,
        warmup_steps=warmup,
        decay_steps=max(steps, warmup + 1),
        end_value=peak if settings.schedule == "constant" else peak / 100,
    )
    return optax.chain(
        optax.clip_by_global_norm(settings.clip) if settings.clip else optax.identity(),
        optax.adamw(schedule, weight_decay=settings.weight_decay),
    )


def initial_state(variables: Variables, settings: ConfigDict, step: int = 0) -> TrainState:
    """A state on the host, with the optimiser's moments at zero and its counters at `step`."""
    start = make_optimizer(settings, 1).init
    shapes = jax.eval_shape(lambda tree: start(bundled(tree)), variables["network"]["params"])
    optimizer = jax.tree.map(
        lambda leaf: np.full(leaf.shape, step if leaf.dtype.kind == "i" else 0, leaf.dtype), shapes
    )
    return TrainState(np.int32(step), variables, optimizer)


def stored(state: TrainState) -> dict[str, Any]:
    """What a checkpoint holds, by names that do not depend on how Optax nests its state."""
    network = state.variables["network"]
    return {"network": network} | {
        name: unbundled(optax.tree_utils.tree_get(state.optimizer, name), network["params"])
        for name in _MOMENTS
    }


def restored(state: TrainState, arrays: dict[str, Any]) -> TrainState:
    moments = {name: bundled(arrays[name]) for name in _MOMENTS}
    optimizer = optax.tree_utils.tree_set(state.optimizer, **moments)
    return TrainState(state.step, state.variables | {"network": arrays["network"]}, optimizer)
