"""The calling convention that every network follows."""

from typing import Any, ClassVar, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Shaped

from jaxtec.grid import Grid

# TEC has no channel axis; other fields have one.
Correction = Float[Array, "batch lead lat lon *channel"]


class Lesson(NamedTuple):
    """What a network's own training rule may read. A forecast never has one."""

    targets: Float[Array, "batch lead lat lon *channel"]  # scaled; the prior where unobserved
    observed: Bool[Array, "batch lead lat lon *channel"]
    progress: Float[Array, ""]  # through the run, from 0 to 1
    keys: Shaped[Array, "batch ..."]  # each sample's own, however the batch is split

    def uniform(self, count: int) -> Float[Array, "batch count"]:
        """Each sample's random numbers for this step. A second call gives the same ones."""
        return jax.vmap(lambda key: jax.random.uniform(key, (count,)))(self.keys)


class NetworkInputs(NamedTuple):
    """Scaled inputs, oldest first; the last frame is the origin's."""

    frames: Float[Array, "batch context lat lon *channel"]
    present: Bool[Array, "batch context"]
    prior: Float[Array, "batch lead lat lon *channel"]  # the forecast that the network corrects
    drivers: Float[Array, "batch time driver"]  # a typical value where unknown; there may be none
    known: Bool[Array, "batch time driver"]
    hour: Float[Array, " batch"]
    day_of_year: Float[Array, " batch"]
    lesson: Lesson | None = None


class Network(nn.Module):
    """Maps scaled inputs to a scaled correction of the prior, in float32.

    Parameters are float32 and arithmetic is in `dtype`. A network may sow auxiliary losses
    into the "losses" collection, each a mean over samples, and keep state in "batch_stats".
    What it sows into "weights" multiplies each cell's share of the main loss. It may draw from
    its lesson's keys, or from the "noise" key, whose draws change with how a batch is split.
    """

    least_micro_batch: ClassVar[int] = 1  # samples that it needs at a time in training
    uses_lanes: ClassVar[bool] = False  # most of its work goes through `ops.across_lanes`

    grid: Grid
    horizon: int
    dtype: Any = jnp.float32
    history: int = 48  # the newest frames, which always exist

    def __call__(self, inputs: NetworkInputs, train: bool = False) -> Correction:
        """A result with the shape of `inputs.prior`."""
        raise NotImplementedError

    @nn.nowrap
    def require_use_of_prior(self) -> None:
        """Raises if these settings would discard the prior. Only a new model is asked."""

    @nn.nowrap
    def recent(self, inputs: NetworkInputs) -> Float[Array, "batch time lat lon channel"]:
        """The frames of the history, always with a channel axis."""
        frames = inputs.frames[:, -self.history :]
        return frames.reshape(*frames.shape[:4], -1)
