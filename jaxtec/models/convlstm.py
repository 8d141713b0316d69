"""The ConvLSTM of the driver study: a stacked encoder, a fused driver vector and a 1x1 head."""

from itertools import pairwise

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxtec.errors import JaxtecError
from jaxtec.models.network import Correction, Network, NetworkInputs
from jaxtec.ops.recurrent import Gates, conv_lstm


class ConvLSTM(Network):
    """Reads the last day of maps and the drivers at the origin. The defaults are the study's."""

    hidden: tuple[int, ...] = (32, 32, 16)
    hours: int = 24  # of maps; a prior may read further back
    driver_width: int = 16
    earth_padding: bool = False  # otherwise the seam column is there twice, between zeros
    stride: int = 1  # the network runs on every so many cells, and its output is interpolated
    driver_trends: bool = False  # it also sees how the drivers have been changing
    zero_head: bool = False  # it starts as its prior

    @nn.compact
    def __call__(self, inputs: NetworkInputs, train: bool = False) -> Correction:
        wrap = self.earth_padding and self.grid.wraps
        rows, columns = self._interpolation()
        frames = self.recent(inputs)[:, -self.hours :]
        frames = _resized(frames, *(part.T / part.sum(1) for part in (rows, columns)))
        fields = _with_coordinates(frames, *self._axes(), inputs.hour, inputs.day_of_year)
        features = Encoder(self.hidden, wrap, name="encoder")(fields.astype(self.dtype))

        if inputs.drivers.shape[-1]:
            drivers = driver_features(inputs.drivers, self.driver_trends).reshape(len(frames), -1)
            latent = nn.Dense(self.driver_width, dtype=self.dtype, name="drivers")(drivers)
            latent = jnp.broadcast_to(latent[:, None, None], (*features.shape[:3], latent.shape[1]))
            features = jnp.concatenate([features, latent], -1)
        start = nn.initializers.zeros if self.zero_head else nn.initializers.lecun_normal()
        head = nn.Dense(self.horizon * frames.shape[-1], kernel_init=start, name="head")
        maps = head(features.astype(jnp.float32)).reshape(*features.shape[:3], self.horizon, -1)
        maps = _resized(jnp.moveaxis(maps, 3, 1), rows, columns / columns.sum(0))
        return maps.reshape(inputs.prior.shape)

    def _cells(self) -> tuple[np.ndarray, np.ndarray]:
        """The grid's rows and columns on which the network runs."""
        rows, columns = (np.arange(0, size, self.stride) for size in self.grid.shape)
        seam = self.grid.wraps and not self.earth_padding
        return rows, np.append(columns, 0) if seam else columns

    def _axes(self) -> tuple[np.ndarray, np.ndarray]:
        rows, columns = self._cells()
        return np.take(self.grid.lat, rows), np.take(self.grid.lon, columns)

    def _interpolation(self) -> tuple[np.ndarray, np.ndarray]:
        """Linear weights from the network's rows and columns to the grid's."""
        (rows, columns), (height, width) = self._cells(), self.grid.shape
        return _hats(rows, height, None), _hats(columns, width, width if self.grid.wraps else None)


class Encoder(nn.Module):
    """Stacked ConvLSTM layers, of which the last one's final state is the result."""

    hidden: tuple[int, ...]
    wrap: bool

    @nn.compact
    def __call__(
        self, fields: Float[Array, "batch time lat lon channel"]
    ) -> Float[Array, "batch lat lon feature"]:
        if not self.hidden:
            raise JaxtecError("network.hidden needs the width of each layer, such as 32,32,16.")
        widths = enumerate(pairwise((fields.shape[-1], *self.hidden)))
        layers = [Layer(below, own, name=f"layer_{number}")() for number, (below, own) in widths]
        return conv_lstm(fields, layers, wrap=self.wrap)


class Layer(nn.Module):
    """One layer's weights: a single 3x3 convolution makes all four gates."""

    inputs: int
    width: int

    @nn.compact
    def __call__(self) -> Gates:
        shape = 3, 3, self.inputs + self.width, 4 * self.width
        open_forget_gate = np.repeat(np.array([0, 1, 0, 0], np.float32), self.width)
        return Gates(
            self.param("kernel", nn.initializers.lecun_normal(), shape),
            self.param("bias", nn.initializers.constant(open_forget_gate), shape[-1:]),
        )


def driver_features(
    drivers: Float[Array, "batch time driver"], trends: bool
) -> Float[Array, "batch feature driver"]:
    """Each driver at the origin. Its trends are that value less the last day's mean, and the last
    day's mean less the mean of the day before."""
    now = drivers[:, -1]
    if not trends:
        return now[:, None]
    today, yesterday = jnp.nanmean(drivers[:, -24:], 1), jnp.nanmean(drivers[:, -48:][:, :24], 1)
    return jnp.stack([now, now - today, today - yesterday], 1)


def _with_coordinates(
    frames: Array, lat: np.ndarray, lon: np.ndarray, hour: Array, day_of_year: Array
) -> Float[Array, "batch time lat lon channel"]:
    """The frames, then the sine and cosine of latitude, longitude, hour and day."""
    hours = (hour[:, None] + jnp.arange(1 - frames.shape[1], 1))[..., None, None]
    days = day_of_year[:, None, None, None] + hours // 24
    turns = lat[:, None] / 360, lon / 360, hours / 24, days / 365.25
    waves = [wave(2 * jnp.pi * turn) for turn in turns for wave in (jnp.sin, jnp.cos)]
    return jnp.concatenate([frames, jnp.stack(jnp.broadcast_arrays(*waves), -1)], -1)


def _hats(cells: np.ndarray, size: int, period: int | None) -> np.ndarray:
    knots = np.unique(cells)
    return np.stack([np.interp(range(size), knots, knots == cell, period=period) for cell in cells])


def _resized(maps: Array, rows: np.ndarray, columns: np.ndarray) -> Array:
    # Full precision, or an accelerator would round the maps on their way through.
    weights = np.float32(rows), np.float32(columns)
    return jnp.einsum("btijc,ik,jl->btklc", maps, *weights, precision="highest")
