"""What the gates choose between, and what they choose by. Nothing here depends on TEC's scale."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxtec.grid import solar_declination
from jaxtec.models.priors.blend.geometry import gaussian_weights
from jaxtec.models.priors.blend.week import Week
from jaxtec.series.samples import Inputs

DRIVERS = ("kp", "f107")
_BELTS = np.linspace(-80, 80, 17, dtype=np.float32)  # magnetic latitudes, symmetric about zero
_ZONES = ((0, 30), (30, 60), (60, 91))
_SPANS = (slice(-3, None), slice(-12, -5), slice(-24, None))  # of hours before the origin
_TINY = 1e-8  # of the squared level: keeps ratios of variances defined on constant maps


class Terms(NamedTuple):
    """The gates' inputs at some points, each of which is a cell at a lead."""

    base: Float[Array, " point"]  # the linear forecast in TECU
    unit: Float[Array, " point"]  # TECU
    usual: Float[Array, " point"]  # in that unit, as are the patterns
    patterns: Float[Array, "pattern point"]
    cues: Float[Array, "cue point"]
    indices: Float[Array, "index point"]  # for the whole globe: storms and the Sun


class Signals(NamedTuple):
    """The fields that all leads and days of one window share."""

    week: Week
    hourly: dict[str, Array]  # each (24, lat, lon) or able to broadcast to that
    relative: Float[Array, "pattern lat lon"]  # anomalies as shares of usual TEC
    cues: Float[Array, "cue lat lon"]
    indices: Float[Array, " index"]

    @classmethod
    def of(cls, week: Week, window: Inputs, driver_columns: Array) -> "Signals":
        geometry, usual = week.geometry, week.usual
        lifted = week.lifted(usual)
        anomalies = jnp.stack([week.anomaly[span].mean(0) for span in _SPANS]) / week.level
        norms = jnp.stack([lifted[span].mean(0) for span in _SPANS])

        belts = gaussian_weights(geometry.magnetic_lat[..., None] - _BELTS, 7.0)
        by_belt = jnp.tensordot(anomalies, belts, 2) / (jnp.tensordot(norms, belts, 2) + 1e-6)
        # Storms often move the two hemispheres in opposite ways, so offer each the other's.
        zonal = jnp.einsum("rcb,sb->src", belts, jnp.concatenate([by_belt, by_belt[::2, ::-1]]))
        local = geometry.smoothed(anomalies, 7.5) / geometry.smoothed(norms, 7.5)

        steps = jnp.diff(week.anomaly, axis=0) ** 2
        lately = (week.anomaly[-6:] ** 2).mean(0), week.variance[-6:].mean(0)
        squares = jnp.stack([*lately, steps[-1], steps.mean(0)]) / week.level**2 + _TINY
        smooth = geometry.smoothed(squares, 9.0)
        activity, jump = jnp.log(smooth[::2] / smooth[1::2] + 0.05)

        size = jnp.abs(geometry.magnetic_lat)
        zones = jnp.stack([(low <= size) & (size < high) for low, high in _ZONES], -1)
        zones = zones / jnp.maximum(zones.sum((0, 1)), 1)
        storms = 2 * jnp.tanh(5 * jnp.tensordot(zonal[:3], zones, 2)).ravel()
        drivers = _driver_indices(window.drivers, driver_columns)
        indices = jnp.concatenate([drivers, storms, 2 * jnp.tensordot(activity, zones, 2)])

        cues = (
            activity,
            jump,
            jnp.log(squares[2].mean() / squares[3].mean() + 0.05),  # the newest map's noise
            jnp.log(lifted[-1]),
            size / 25 - 1.5,
            jnp.abs(geometry.dip_lat) / 25 - 1.5,
            2 * jnp.exp(-((geometry.dip_lat / 12) ** 2)),
            3 * window.present[-7 * 24 :].mean() - 2,
            *drivers[:3],
        )
        hourly = _hourly(week, window)
        relative = jnp.concatenate([local, zonal])
        return cls(week, hourly, relative, jnp.stack(jnp.broadcast_arrays(*cues)), indices)

    def at(
        self,
        anomalies: Array,
        pick: Callable[[Array], Array],
        cells: Array | slice = slice(None),
    ) -> Terms:
        """The terms at the hours that `pick` takes from a (24, lat, lon) field.

        `anomalies` are the two linear forecasts there, and `cells` indexes the flattened map.
        """
        week = self.week
        shape = week.usual.shape
        here = {
            name: pick(jnp.broadcast_to(field, shape)).ravel()
            for name, field in self.hourly.items()
        }
        trusting, wary = anomalies.reshape(2, -1)
        relative, cues = (
            part.reshape(len(part), -1)[:, cells] for part in (self.relative, self.cues)
        )
        lifted, unit = week.lifted(here["usual"]), week.unit(here["usual"])
        usual = lifted * week.level / unit
        in_tecu = ("yesterday", "day_before", "detail", "rise", "poleward")
        patterns = [trusting, wary - trusting, *(here[name] / unit for name in in_tecu)]
        hourly_cues = [
            jnp.log(lifted),
            jnp.log(here["variance"] / unit**2 + 0.01) / 2,
            *(here[name] for name in here if name not in (*in_tecu, "usual", "variance")),
        ]
        return Terms(
            base=here["usual"] + unit * trusting,
            unit=unit,
            usual=usual,
            patterns=jnp.concatenate([jnp.stack(patterns), relative * usual]),
            cues=jnp.clip(jnp.concatenate([jnp.stack(hourly_cues), cues]), -4, 4),
            indices=self.indices[:, None],
        )


def _hourly(week: Week, window: Inputs) -> dict[str, Array]:
    geometry, usual = week.geometry, week.usual
    lead = jnp.arange(1.0, 25)[:, None, None]
    lat = jnp.radians(geometry.lat)[:, None]
    at_origin = jnp.pi / 12 * window.hour + jnp.radians(geometry.lon)
    local_time = at_origin + jnp.pi / 12 * lead
    tilt = jnp.radians(solar_declination(np.arange(367)))[window.day_of_year.astype(int)]
    height = jnp.sin(lat) * jnp.sin(tilt) - jnp.cos(lat) * jnp.cos(tilt) * jnp.cos(local_time)
    edged = jnp.pad(usual, ((0, 0), (1, 1), (0, 0)), "edge")
    return {
        "usual": usual,
        "variance": geometry.smoothed(week.variance, 3.0),
        "yesterday": week.anomaly[24:],
        "day_before": week.anomaly[:24],
        "detail": usual - geometry.smoothed(usual, 3.0),
        # These two let the gates move the usual day in time, and its crests in latitude.
        "rise": (jnp.roll(usual, -1, 0) - jnp.roll(usual, 1, 0)) / 2,
        "poleward": (edged[:, :-2] - edged[:, 2:]) / 2 * jnp.sign(geometry.dip_lat),
        "lead": lead / 12 - 1,
        "soon": 2 * jnp.exp(-lead / 3),
        "sun_height": 2 * height,
        "summer": 3 * tilt * jnp.sin(lat),
        "local_sine": jnp.sin(local_time),
        "local_cosine": jnp.cos(local_time),
        "origin_sine": jnp.sin(at_origin),
        "origin_cosine": jnp.cos(at_origin),
    }


def _driver_indices(drivers: Array, columns: Array) -> Float[Array, " index"]:
    """Zero where unknown. The first says whether Kp is known, and the first three are cues."""
    kp, flux = jnp.pad(drivers[-48:], ((0, 0), (0, 1)), constant_values=jnp.nan)[:, columns].T
    # Without the newest value, the older ones would pass for a quiet present.
    kp = jnp.where(jnp.isfinite(kp[-1]), jnp.clip(kp, 0, 9), jnp.nan)
    storm = jnp.maximum(kp - 3, 0)
    indices = (
        jnp.isfinite(kp[-1]),
        *(jnp.nanmean(kp[span]) / 2 - 1 for span in np.s_[-9:, -24:, -1:, :-24]),
        *(jnp.nanmean(storm[span]) for span in np.s_[-12:, -36:-12]),
        jnp.clip(10 * jnp.log(flux[-1] / flux[0]), -3, 3),
    )
    return jnp.nan_to_num(jnp.stack(indices))
