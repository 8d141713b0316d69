"""The jitted training and validation steps."""

import logging
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import lax
from jax.sharding import Mesh
from ml_collections import ConfigDict

from jaxtec import sharding
from jaxtec.models.predictor import Predictor, Variables
from jaxtec.series.examples import Batch
from jaxtec.series.samples import Array
from jaxtec.training.bundles import bundled, unbundled
from jaxtec.training.losses import masked_sum
from jaxtec.training.state import TrainState, make_optimizer

log = logging.getLogger(__name__)


def make_train_step(
    predictor: Predictor, config: ConfigDict, steps: int, mesh: Mesh
) -> Callable[[TrainState, Array, Batch], tuple[TrainState, Array]]:
    """`step(state, key, batch)` consumes the state and returns the next one with the loss."""
    assert predictor.network is not None
    settings = config.train
    shares, lanes = mesh.axis_sizes
    needed = predictor.network.least_micro_batch
    least = -(-needed // shares)  # BatchNorm spans the devices
    together = shares * _micro_batch_size(
        settings.batch_size // shares, settings.micro_batch, least
    )
    if together < needed:
        log.warning(
            f"This network's BatchNorm needs {needed} samples at a time but gets {together}, so "
            "its forecasts may be much worse than its training loss. Use train.micro_batch=0 and "
            f"a train.batch_size of at least {needed}; to save memory, use a smaller network."
        )
    optimizer = make_optimizer(settings, steps)

    def device_gradients(shared: tuple[Variables, Array, Array, Array], batch: Batch) -> Any:
        variables, key, observed, progress = shared
        samples = len(batch.targets)
        places = lax.axis_index(sharding.BATCH_AXIS) * samples + jnp.arange(samples)
        keys = jax.vmap(jax.random.fold_in, (None, 0))(key, places)
        size = _micro_batch_size(samples, settings.micro_batch, least)
        count = samples // size
        state = dict(variables["network"])
        parameters = state.pop("params")

        def loss_of(parameters: Any, state: Any, part: Batch, keys: Array) -> tuple[Array, Any]:
            network = {"network": {**state, "params": parameters}}
            output = predictor.in_training(variables | network, part, keys, progress)
            total = masked_sum(
                settings.loss, output.error, jnp.isfinite(part.targets), output.weights
            )
            loss = total / observed + output.auxiliary_loss / (count * shares)
            return loss / lanes, state | output.network_state

        def accumulate(carry: Any, keyed: tuple[Batch, Array]) -> tuple[Any, None]:
            totals, state = carry
            (loss, state), gradients = jax.value_and_grad(loss_of, has_aux=True)(
                parameters, state, *keyed
            )
            return (jax.tree.map(jnp.add, totals, (loss, bundled(gradients))), state), None

        zeros = jax.tree.map(jnp.zeros_like, (jnp.zeros(()), jax.eval_shape(bundled, parameters)))
        (totals, state), _ = lax.scan(accumulate, (zeros, state), _dealt((batch, keys), size))
        return lax.psum(totals, mesh.axis_names), lax.pmean(state, sharding.BATCH_AXIS)

    def step(state: TrainState, key: Array, batch: Batch) -> tuple[TrainState, Array]:
        dropout_key, noise_key = jax.random.split(jax.random.fold_in(key, state.step))
        batch = _with_dropped_drivers(batch, settings.driver_dropout, dropout_key)
        observed = jnp.maximum(jnp.isfinite(batch.targets).sum(dtype=jnp.float32), 1)
        (loss, gradients), network = sharding.over_batch(device_gradients, mesh, gather=False)(
            (state.variables, noise_key, observed, state.step / steps), batch
        )
        parameters = state.variables["network"]["params"]
        bundles = bundled(parameters)
        updates, optimizer_state = optimizer.update(gradients, state.optimizer, bundles)
        network["params"] = unbundled(optax.apply_updates(bundles, updates), parameters)
        variables = state.variables | {"network": network}
        return TrainState(state.step + 1, variables, optimizer_state), loss

    return sharding.jit(step, donate_argnums=0)


def make_validation_step(
    predictor: Predictor, config: ConfigDict, mesh: Mesh
) -> Callable[[Variables, Batch], Array]:
    """`step(variables, batch)` gives the sums of squared error, of loss and of observed cells."""

    def device_sums(variables: Variables, batch: Batch) -> Array:
        def sums(part: Batch) -> Array:
            tec = predictor.forecast(variables, part.inputs, predictor.shape.horizon)
            observed = jnp.isfinite(part.targets)
            error = predictor.scaled_error(variables, part, tec)
            squares = masked_sum("l2", tec - part.targets, observed)
            loss = masked_sum(config.train.loss, error, observed)
            return jnp.stack([squares, loss, observed.sum()])

        size = _micro_batch_size(len(batch.targets), config.train.micro_batch)
        parts = lax.map(sums, _dealt(batch, size))
        return lax.psum(parts.sum(0), sharding.BATCH_AXIS)

    return sharding.jit(sharding.over_batch(device_sums, mesh, gather=False))


def _micro_batch_size(samples: int, most: int, least: int = 1) -> int:
    """The size of equal parts of at most `most` samples.

    If `most` is 0 the backend chooses, and parts keep `least` samples together if there are any.
    """
    sizes = [size for size in range(1, samples + 1) if samples % size == 0]
    enough = next((size for size in sizes if size >= least), samples)
    most = most or max(sharding.default_micro_batch(), enough)
    return max(size for size in sizes if size <= most)


def _dealt(batch: Any, size: int) -> Any:
    """Parts of `size` samples along a new first axis, dealt like cards: so the same samples meet
    in a BatchNorm on any number of devices."""
    return jax.tree.map(
        lambda leaf: leaf.reshape(size, len(leaf) // size, *leaf.shape[1:]).swapaxes(0, 1), batch
    )


def _with_dropped_drivers(batch: Batch, rate: float, key: Array) -> Batch:
    """Hides each driver, and all of them together, at this rate, as a live feed may."""
    if not rate:
        return batch
    samples, _, drivers = batch.inputs.drivers.shape
    hidden = jax.random.bernoulli(key, rate, (samples, 1, drivers + 1))
    kept = jnp.where(hidden[..., 1:] | hidden[..., :1], jnp.nan, batch.inputs.drivers)
    return batch._replace(inputs=batch.inputs._replace(drivers=kept))
