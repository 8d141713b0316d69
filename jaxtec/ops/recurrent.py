"""The recurrence of stacked ConvLSTM layers."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from jaxtec.ops.dense import conv


class Gates(NamedTuple):
    """One layer's convolution from (input, state) to the input, forget, cell and output gates."""

    kernel: Array  # (3, 3, input + state, 4 * state)
    bias: Array


def conv_lstm(
    fields: Float[Array, "batch time lat lon channel"], layers: Sequence[Gates], *, wrap: bool
) -> Float[Array, "batch lat lon feature"]:
    """The last layer's final state. Cells are float32, whatever the dtype of `fields`."""

    @jax.checkpoint
    def step(states: list, below: Array) -> tuple[list, None]:
        new = []
        for layer, (state, cell) in zip(layers, states, strict=True):
            gates = conv(jnp.concatenate([below, state], -1), layer.kernel, wrap=wrap)
            below, cell = _update(gates + layer.bias, cell)
            below = below.astype(fields.dtype)
            new.append((below, cell))
        return new, None

    shapes = [(len(fields), *fields.shape[2:4], len(layer.bias) // 4) for layer in layers]
    start = [(jnp.zeros(shape, fields.dtype), jnp.zeros(shape)) for shape in shapes]
    return lax.scan(step, start, fields.swapaxes(0, 1))[0][-1][0]


def _update(gates: Array, cell: Array) -> tuple[Array, Array]:
    admit, keep, candidate, show = jnp.split(gates, 4, -1)
    cell = jax.nn.sigmoid(keep) * cell + jax.nn.sigmoid(admit) * jnp.tanh(candidate)
    return jax.nn.sigmoid(show) * jnp.tanh(cell), cell
