"""The two-stage low-rank temporal adapter, and its way back out to frames."""

from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

_grouped_init = nn.initializers.lecun_normal(batch_axis=0)


class TemporalAdapter(nn.Module):
    """Compresses time within each channel, mixes channels, and widens for the translator."""

    temporal_rank: int  # r_t
    channel_rank: int  # r_c
    width: int
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(
        self, frames: Float[Array, "batch time lat lon channel"]
    ) -> Float[Array, "batch lat lon feature"]:
        batch, time, rows, columns, channels = frames.shape
        kernel = self.param("temporal", _grouped_init, (channels, time, self.temporal_rank))
        modes = jnp.einsum("bthwc,ctr->bhwcr", frames, kernel.astype(self.dtype))
        mixed = nn.Dense(self.channel_rank, dtype=self.dtype, name="mix")(
            modes.reshape(batch, rows, columns, -1)
        )
        return nn.Dense(self.width, dtype=self.dtype, name="widen")(mixed)


class TemporalExpansion(nn.Module):
    """The adapter in reverse: from the translator's features to a latent frame per lead."""

    temporal_rank: int  # r_t
    channel_rank: int  # r_c
    channels: int
    horizon: int
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(
        self, features: Float[Array, "batch lat lon feature"]
    ) -> Float[Array, "batch lead lat lon channel"]:
        narrow = nn.Dense(self.channel_rank, dtype=self.dtype, name="narrow")(features)
        modes = nn.Dense(self.channels * self.temporal_rank, dtype=self.dtype, name="mix")(narrow)
        modes = modes.reshape(*features.shape[:-1], self.channels, self.temporal_rank)
        shape = (self.channels, self.temporal_rank, self.horizon)
        kernel = self.param("temporal", _cosine_modes, shape)
        return jnp.einsum("bhwcr,crt->bthwc", modes, kernel.astype(self.dtype))


def _cosine_modes(_key: Array, shape: tuple[int, int, int]) -> Array:
    """Leads start as smooth mixtures of the modes, so that neighbours learn together."""
    _, rank, horizon = shape
    phase = jnp.pi * jnp.arange(rank)[:, None] * (jnp.arange(horizon) + 0.5) / horizon
    return jnp.broadcast_to(jnp.cos(phase) / (1 + jnp.arange(rank)[:, None]) ** 0.5, shape)
