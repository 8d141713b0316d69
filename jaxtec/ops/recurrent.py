"""The recurrence of stacked ConvLSTM layers."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.ad_checkpoint import checkpoint_name
from jaxtyping import Array, Float

from jaxtec.ops import reference
from jaxtec.ops.forms import choose
from jaxtec.ops.loops import CHUNK_VALUES, in_chunks, stored
from jaxtec.ops.winograd import Tiling

_SLOPES = np.array(
    [0.5, 0.5, 1, 0.5], np.float32
)  # a tanh(a x) + 1 - a is the sigmoid at 0.5, tanh at 1


class Gates(NamedTuple):
    """One layer's convolution from (input, state) to the input, forget, cell and output gates."""

    kernel: Array  # (3, 3, input + state, 4 * state)
    bias: Array


@jax.jit(static_argnames="wrap")
def conv_lstm(
    fields: Float[Array, "batch time lat lon channel"], layers: Sequence[Gates], *, wrap: bool
) -> Float[Array, "batch lat lon feature"]:
    """The last layer's final state. Cells are float32, whatever the dtype of `fields`."""
    return choose(
        fields, layers, reference=partial(_plain, wrap=wrap), cpu=partial(_tiled, wrap=wrap)
    )


def _plain(fields: Array, layers: Sequence[Gates], *, wrap: bool) -> Array:
    def step(states: list, below: Array) -> tuple[list, None]:
        new = []
        for (kernel, bias), (state, cell) in zip(layers, states, strict=True):
            both = jnp.concatenate([below, state], -1)
            gates = reference.conv(both, kernel.astype(both.dtype), wrap=wrap) + bias
            admit, keep, candidate, show = jnp.split(gates, 4, -1)
            cell = jax.nn.sigmoid(keep) * cell + jax.nn.sigmoid(admit) * jnp.tanh(candidate)
            below = (jax.nn.sigmoid(show) * jnp.tanh(cell)).astype(both.dtype)
            new.append((below, cell))
        return new, None

    shapes = [(len(fields), *fields.shape[2:4], len(layer.bias) // 4) for layer in layers]
    start = [(jnp.zeros(shape, fields.dtype), jnp.zeros(shape)) for shape in shapes]
    return lax.scan(jax.checkpoint(step), start, fields.swapaxes(0, 1))[0][-1][0]


def _tiled(fields: Array, layers: Sequence[Gates], *, wrap: bool) -> Array:
    """Winograd's convolution, with the kernels transformed once and the cells kept in tiles."""
    batch, hours, rows, columns, _ = fields.shape
    tiling = Tiling((rows, columns), (3, 3), wrap)
    kernels = [tiling.kernel(layer.kernel) for layer in layers]
    widths = [len(layer.bias) // 4 for layer in layers]

    # The backward pass gets the gates, which are dear, and transforms the states again.
    @partial(
        jax.checkpoint,
        prevent_cse=False,
        policy=jax.checkpoint_policies.save_only_these_names("gates"),
    )
    def step(states: list, below: Array) -> tuple[list, None]:
        new = []
        for kernel, layer, (state, cell) in zip(kernels, layers, states, strict=True):
            both = tiling.inputs(jnp.concatenate([below, state], -1))
            below, cell = _update(tiling.tiles(tiling.product(both, kernel)), layer.bias, cell)
            below = stored(tiling.untiled(below))
            new.append((below, cell))
        return new, None

    def run(chunk: Array) -> Array:
        frames = chunk.reshape(hours, rows, *chunk.shape[1:])
        tiles = jax.eval_shape(lambda x: tiling.tiles(tiling.inputs(x)), frames[0]).shape[:-1]
        start = [(jnp.zeros((*frames.shape[1:4], n)), jnp.zeros((*tiles, n))) for n in widths]
        return lax.scan(step, start, frames)[0][-1][0]

    # A few samples run through all of time before the next ones start, to stay in the cache.
    limit = CHUNK_VALUES // (rows * columns * 4 * max(widths))
    return in_chunks(run, limit, fields.reshape(batch, hours * rows, columns, -1))


def _update_and_save(gates: Array, bias: Array, before: Array) -> tuple[tuple, tuple]:
    slopes = np.repeat(_SLOPES, before.shape[-1])
    opened = jnp.tanh((gates + bias) * slopes) * slopes + (1 - slopes)
    opened, before = stored(checkpoint_name(opened, "gates")), stored(before)
    admit, keep, candidate, show = jnp.split(opened, 4, -1)
    cell = keep * before + admit * candidate
    squashed = stored(jnp.tanh(cell))
    return (show * squashed, cell), (opened, before, squashed)


def _update_gradients(saved: tuple, cotangents: tuple) -> tuple[Array, Array, Array]:
    """Written out, because autodiff keeps three times as many arrays."""
    opened, before, squashed = saved
    admit, keep, candidate, show = jnp.split(opened, 4, -1)
    of_state = stored(cotangents[0])
    of_cell = stored(cotangents[1] + of_state * show * (1 - squashed**2))
    parts = [
        of_cell * candidate * admit * (1 - admit),
        of_cell * before * keep * (1 - keep),
        of_cell * admit * (1 - candidate**2),
        of_state * squashed * show * (1 - show),
    ]
    of_gates = stored(jnp.concatenate(parts, -1))
    return of_gates, of_gates.reshape(-1, of_gates.shape[-1]).sum(0), of_cell * keep


_update = jax.custom_vjp(lambda *operands: _update_and_save(*operands)[0])
_update.defvjp(_update_and_save, _update_gradients)
