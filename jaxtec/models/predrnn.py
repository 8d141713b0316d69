"""PredRNN-v2: spatiotemporal LSTMs with decoupled memories, and reverse scheduled sampling."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float

from jaxtec.errors import JaxtecError
from jaxtec.models.layers import extended, head_init, patches, unpatched
from jaxtec.models.network import Correction, Network, NetworkInputs
from jaxtec.ops.repeated import repeated_conv

# Shares of the run. The authors count 25,000, 50,000 and 5,000 of their 80,000 steps.
_SAMPLING_START, _SAMPLING_END, _SAMPLING_DECAY = 0.3125, 0.625, 0.0625


class Cell(NamedTuple):
    """The spatiotemporal LSTM: a cell state C that moves through time, and a memory M."""

    temporal: Callable[[Array], Array]  # (X, H) to C's three gates and the output gate
    spatial: Callable[[Array], Array]  # (X, M) to M's three gates
    output: Callable[[Array], Array]  # (C, M) to the rest of the output gate
    fusion: Array

    def __call__(self, x: Array, hidden: Array, cell: Array, memory: Array) -> tuple[Array, ...]:
        """The new H, C and M, and what was added to C and to M. C and M are float32."""
        *gates, show = jnp.split(self.temporal(_joined(x.dtype, x, hidden)), 4, -1)
        cell, to_cell = _updated(cell, *gates)
        gates = jnp.split(self.spatial(_joined(x.dtype, x, memory)), 3, -1)
        memory, to_memory = _updated(memory, *gates)
        both = _joined(x.dtype, cell, memory)
        hidden = nn.sigmoid(show + self.output(both)) * jnp.tanh(both @ self.fusion.astype(x.dtype))
        return hidden, cell, memory, to_cell, to_memory


class Layer(nn.Module):
    """Holds one cell's parameters."""

    width: int
    kernel_size: int
    wrap: bool

    @nn.compact
    def __call__(self, inputs: int, grid: tuple[int, ...]) -> Cell:
        start, width = nn.initializers.lecun_normal(), self.width

        def conv(name: str, *channels: int) -> Callable[[Array], Array]:
            kernel = self.param(name, start, (self.kernel_size, self.kernel_size, *channels))
            return repeated_conv(kernel, grid, wrap=self.wrap)

        return Cell(
            conv("temporal", inputs + width, 4 * width),
            conv("spatial", inputs + width, 3 * width),
            conv("output", 2 * width, width),
            self.param("fusion", start, (2 * width, width)),
        )


class PredRNN(Network):
    """Reads a frame and estimates the next, through the history and then the forecast.

    The defaults are the authors' size.
    """

    layers: int = 4
    width: int = 128
    kernel_size: int = 5
    patch: int = 2
    decoupling_weight: float = 0.1
    zero_head: bool = False  # start as the prior alone

    @nn.compact
    def __call__(self, inputs: NetworkInputs, train: bool = False) -> Correction:
        if self.kernel_size % 2 == 0:
            raise JaxtecError(f"network.kernel_size must be odd, not {self.kernel_size}.")
        frames, shown, bases = self._sequence(inputs)
        _, batch, *grid, values = frames.shape
        cells = [
            Layer(self.width, self.kernel_size, self.grid.wraps, name=f"layer_{index}")(
                self.width if index else values, tuple(grid)
            )
            for index in range(self.layers)
        ]
        adapter = self.param("adapter", nn.initializers.lecun_normal(), (self.width, self.width))
        readout = self.param("readout", head_init(self.zero_head), (self.width, values))

        def step(carry: tuple, given: tuple) -> tuple[tuple, tuple]:
            (states, memory, estimate), (frame, shown, base) = carry, given
            x = jnp.where(shown, frame, estimate).astype(self.dtype)
            new_states, overlaps = [], []
            # The zigzag: M climbs through the layers, and enters the next step at the bottom.
            for cell, (hidden, cell_state) in zip(cells, states, strict=True):
                x, cell_state, memory, *increments = cell(x, hidden, cell_state, memory)
                new_states.append((x, cell_state))
                if inputs.lesson:
                    overlaps.append(overlap(*(each @ adapter for each in increments)))
            correction = x @ readout
            return (new_states, memory, base + correction), (correction, overlaps)

        zeros = jnp.zeros((batch, *grid, self.width))
        start = [(zeros.astype(self.dtype), zeros)] * self.layers, zeros, frames[0]
        step = jax.checkpoint(step, prevent_cse=False)
        _, (corrections, overlaps) = lax.scan(step, start, (frames, shown, bases))
        if inputs.lesson:
            self.sow("losses", "decoupling", self.decoupling_weight * jnp.stack(overlaps).mean())
        maps = unpatched(corrections[-self.horizon :].swapaxes(0, 1), self.patch)
        rows, columns = self.grid.shape
        return maps[:, :, :rows, :columns].reshape(inputs.prior.shape)

    def _sequence(self, inputs: NetworkInputs) -> Sequence[Array]:
        """For each step: the true frame, where it is shown, and the prior of the next frame.

        Within the history the prior is the forecast's own, repeated backwards.
        """
        history = self.recent(inputs)
        shape = (len(history), self.horizon, *history.shape[2:])
        future, known = jnp.zeros(shape), jnp.zeros(shape, bool)
        if inputs.lesson:
            future, known = (x.reshape(shape) for x in inputs.lesson[:2])
        frames = jnp.concatenate([history, future], 1)[:, :-1]
        shown = jnp.concatenate([jnp.ones(history.shape, bool), known], 1)[:, :-1]
        if inputs.lesson:
            draws, progress = inputs.lesson.uniform(frames.shape[1]), inputs.lesson.progress
            shown &= sampled_steps(draws, progress, self.history)[..., None, None, None]
        parts = frames, shown, inputs.prior.reshape(shape)
        whole = (extended(x, self.patch, self.grid.wraps, time=frames.shape[1]) for x in parts)
        return [patches(x, self.patch).swapaxes(0, 1) for x in whole]


def sampled_steps(
    uniform: Float[Array, "batch step"], progress: Float[Array, ""], history: int
) -> Bool[Array, "batch step"]:
    """Which steps see the truth. Half do at first; in the end all of the history and no lead."""
    since = jnp.maximum(progress - _SAMPLING_START, 0)
    past = jnp.where(progress < _SAMPLING_END, 1 - jnp.exp(-since / _SAMPLING_DECAY) / 2, 1)
    future = (1 - since / (_SAMPLING_END - _SAMPLING_START)) / 2
    steps = jnp.arange(uniform.shape[1])
    chances = jnp.where(steps == 0, 1, jnp.where(steps < history, past, future))
    return uniform < chances


def overlap(
    one: Float[Array, "batch lat lon feature"], other: Float[Array, "batch lat lon feature"]
) -> Float[Array, ""]:
    """The decoupling loss: each channel's absolute cosine between two maps, averaged."""
    product, first, second = (x.sum((1, 2)) for x in (one * other, one**2, other**2))
    return jnp.abs(product * lax.rsqrt(first * second + 1e-16)).mean()


def _updated(state: Array, admit: Array, keep: Array, candidate: Array) -> tuple[Array, Array]:
    increment = (nn.sigmoid(admit) * jnp.tanh(candidate)).astype(state.dtype)
    return nn.sigmoid(keep + 1) * state + increment, increment


def _joined(dtype: jnp.dtype, *maps: Array) -> Array:
    return jnp.concatenate(maps, -1, dtype=dtype)
