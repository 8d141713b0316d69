"""The prior's interface, and the priors that only repeat or average the history."""

from dataclasses import dataclass
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxtec.series.examples import Examples
from jaxtec.series.samples import Inputs

Fitted = dict[str, Any]
Forecast = Float[Array, "batch lead lat lon"]


@dataclass(frozen=True)
class Prior:
    context: ClassVar[int] = 48  # hours that it is given when it runs as a built-in model

    def fit(self, examples: Examples) -> Fitted:
        """Whatever arrays the prior learns from training examples."""
        return {}

    def refit(self, fitted: Fitted, examples: Examples) -> Fitted:
        """The arrays for a run that starts from another model's. By default they are kept."""
        return fitted

    def __call__(self, fitted: Fitted, inputs: Inputs, hours: int) -> Forecast:
        raise NotImplementedError


class TrainingMean(Prior):
    """One number for each channel, for networks that forecast the maps themselves."""

    def fit(self, examples: Examples) -> Fitted:
        sums: Any = 0.0
        for _, targets in examples.thinned(512).batches(16):
            axes = (0, 1, 2, 3)
            sums += np.stack([np.nansum(targets, axes, float), np.isfinite(targets).sum(axes)])
        return {"mean": np.asarray(sums[0] / sums[1], np.float32)}

    def __call__(
        self, fitted: Fitted, inputs: Inputs, hours: int
    ) -> Float[Array, "batch lead lat lon *channel"]:
        batch, _, *cells = inputs.maps.shape
        return jnp.full((batch, hours, *cells), fitted["mean"])


class Persistence(Prior):
    """The last observed day, repeated."""

    def __call__(self, fitted: Fitted, inputs: Inputs, hours: int) -> Forecast:
        return same_hour(inputs, hours)


class RecentMean(Prior):
    """The mean of the last two days, repeated."""

    def __call__(self, fitted: Fitted, inputs: Inputs, hours: int) -> Forecast:
        return (same_hour(inputs, hours) + same_hour(inputs, hours, days_back=2)) / 2


class DualBaseline(Prior):
    """PMGC-SimVP's base: the newest map at +1 h, fading into the last day by +24 h."""

    def __call__(self, fitted: Fitted, inputs: Inputs, hours: int) -> Forecast:
        inertia = jnp.maximum(1 - jnp.arange(hours) / 23, 0)[:, None, None]  # alpha_t
        return inertia * inputs.maps[:, -1:] + (1 - inertia) * same_hour(inputs, hours)


def same_hour(inputs: Inputs, hours: int, days_back: int = 1) -> Forecast:
    """For each lead, the map at its time of day on an observed day."""
    start = inputs.maps.shape[1] - 24 * days_back
    day = inputs.maps[:, start : start + 24]
    return jnp.tile(day, (1, -(-hours // 24), 1, 1))[:, :hours]
