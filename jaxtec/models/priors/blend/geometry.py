"""Where each cell lies on the Earth and in its magnetic field, and smoothing between cells."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxtec.grid import Grid
from jaxtec.models.priors.simple import Fitted

# Where IGRF-14's field is horizontal, 350 km up in 2020, every 15 degrees east from 180 W.
# The crests follow this line, which strays ten degrees from the dipole's equator.
_DIP_EQUATOR = (
    *(3.0, 0.6, -1.3, -3.3, -5.3, -7.7, -10.5, -11.3, -6.7, 1.7, 8.4, 11.1),
    *(11.3, 10.6, 8.8, 7.1, 6.7, 7.0, 7.3, 7.1, 7.1, 7.7, 7.5, 5.8),
)


class Geometry(NamedTuple):
    """All in degrees."""

    lat: Float[Array, " lat"]
    lon: Float[Array, " lon"]
    magnetic_lat: Float[Array, "lat lon"]
    dip_lat: Float[Array, "lat lon"]  # from the dip equator

    @staticmethod
    def arrays(grid: Grid) -> Fitted:
        lat = np.array(grid.lat)[:, None]
        equator = np.interp(grid.lon, np.arange(-180, 180, 15), _DIP_EQUATOR, period=360)
        fields = (
            grid.lat,
            grid.lon,
            grid.magnetic_latitude(),
            lat - equator * np.cos(np.radians(lat)),
        )
        return {
            name: np.asarray(field, np.float32)
            for name, field in zip(Geometry._fields, fields, strict=True)
        }

    @classmethod
    def of(cls, arrays: Fitted) -> "Geometry":
        return cls(*(jnp.asarray(arrays[name]) for name in cls._fields))

    def across_rows(self, degrees: float) -> Float[Array, "lat lat"]:
        return gaussian_weights(self.lat[:, None] - self.lat, degrees)

    def smoothed(self, maps: Array, degrees: float) -> Array:
        """Gaussian means that reach twice as far in longitude, as the cells of IONEX maps do."""
        apart = (self.lon[:, None] - self.lon + 180) % 360 - 180
        return self.across_rows(degrees) @ (maps @ gaussian_weights(apart, 2 * degrees).T)


def gaussian_weights(distance: Array, width: float) -> Array:
    """Weights that sum to one along the last axis, or to zero if nothing is near."""
    weights = jnp.exp(-0.5 * (distance / width) ** 2)
    weights = jnp.where(weights > 1e-6, weights, 0)  # subnormal products are very slow
    return weights / jnp.maximum(weights.sum(-1, keepdims=True), 1e-6)
