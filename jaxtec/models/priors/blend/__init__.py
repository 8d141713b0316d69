"""The shipped model: a linear forecast from the past week, corrected by a small gating network."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxtec.models.priors.blend import gates, linear
from jaxtec.models.priors.blend.signals import Signals
from jaxtec.models.priors.blend.week import WEEK, Week
from jaxtec.models.priors.simple import Fitted, Forecast, Prior
from jaxtec.series.examples import Examples
from jaxtec.series.samples import Inputs


@dataclass(frozen=True)
class BlendPrior(Prior):
    """The week's usual day, plus a linear forecast of the anomaly, plus gated patterns.

    Each day of leads has its own weights. Fitting chooses the ridge and the strength of the
    gates on blocks of training windows that it leaves out in turn.
    """

    context = WEEK

    waves: int = 20  # shorter waves than these come from the usual day alone
    hidden: int = 32
    steps: int = 2500  # of the gates' optimiser
    windows: int = 6000  # bounds the time and memory that years of maps take

    def fit(self, examples: Examples) -> Fitted:
        return self.refit({}, examples)

    def refit(self, fitted: Fitted, examples: Examples) -> Fitted:
        """Moves from `fitted` towards these examples, as far as left-out blocks reward it."""
        from jaxtec.models.priors.blend.fitting import fit_blend

        return fit_blend(self, fitted, examples)

    def __call__(self, fitted: Fitted, inputs: Inputs, hours: int) -> Forecast:
        days = -(-hours // 24)
        needed = jax.tree.map(lambda part: part[:days], (fitted["linear"], fitted["gates"]))

        def forecast(window: Inputs) -> Float[Array, "lead lat lon"]:
            week = Week.of(fitted["setting"], window)
            signals = Signals.of(week, window, fitted["setting"]["driver_columns"])
            anomalies = linear.forecast(needed[0], week)

            def at(lead: Array) -> Float[Array, " cell"]:
                day, hour = lead // 24, lead % 24
                terms = signals.at(anomalies[day, :, hour], lambda field: field[hour])
                weights = jax.tree.map(lambda part: jnp.asarray(part)[day], needed[1])
                return terms.base + terms.unit * gates.correction(weights, terms)

            # One lead at a time, so that the network's activations stay in the cache.
            return jax.lax.map(at, jnp.arange(hours)).reshape(hours, *window.maps.shape[1:])

        with jax.default_matmul_precision("highest"):
            return jax.lax.map(forecast, inputs)
