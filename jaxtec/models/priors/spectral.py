"""A linear forecast of each zonal wave, fitted in closed form."""

from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np

from jaxtec.models.priors import waves
from jaxtec.models.priors.simple import Fitted, Forecast, Prior
from jaxtec.ops.lanes import across_lanes
from jaxtec.series.examples import Examples
from jaxtec.series.samples import Array, Inputs

_MOST_EXAMPLES = 4000  # neighbouring windows overlap, so more would add time and little else


@dataclass(frozen=True)
class SpectralPrior(Prior):
    """Regresses future Fourier coefficients on past ones, for each wavenumber and latitude band.

    A complex weight can turn a pattern with the Sun or hold it to the Earth.
    """

    bands: int = 9
    ridge: float = 1e-4  # of the Gram matrix's mean diagonal

    def fit(self, examples: Examples) -> Fitted:
        history = examples.shape.history
        products = self._products(examples.thinned(_MOST_EXAMPLES))
        waves.require_every_day(products)
        gram, cross = np.split(products[..., :history, :], [history], -1)
        diagonal = np.trace(gram, axis1=-2, axis2=-1).real[..., None, None] / history
        days = np.linalg.solve(gram + (self.ridge * diagonal + 1e-12) * np.eye(history), cross)
        return {
            "weights": waves.real_parts(np.concatenate(days, -1)[..., : examples.shape.horizon])
        }

    def __call__(self, fitted: Fitted, inputs: Inputs, hours: int) -> Forecast:
        weights = jnp.asarray(fitted["weights"][..., :hours])
        batch, _, rows, columns = inputs.maps.shape
        count, _, _, history, _ = weights.shape
        forward, inverse = waves.fourier_basis(columns, count)

        def forecast(maps: Array) -> Array:
            past = jnp.einsum("btnrc,pck->knbrpt", maps, forward, precision="highest")
            future = waves.complex_product(past.reshape(count, self.bands, -1, 2, history), weights)
            future = future.reshape(*past.shape[:-1], hours)
            return jnp.einsum("knbrpl,pck->blnrc", future, inverse, precision="highest")

        maps = self._banded(jnp.asarray(inputs.maps[:, -history:]))
        tec = across_lanes(forecast, maps, axis=3)
        return tec.reshape(batch, hours, -1, columns)[:, :, :rows]

    def _banded(self, maps: Array) -> Array:
        """(batch, time, lat, x) to (batch, time, band, row, x); zero rows fill the last band."""
        padding = [(0, 0), (0, 0), (0, -maps.shape[2] % self.bands), (0, 0)]
        padded = maps.__array_namespace__().pad(maps, padding)
        return padded.reshape(*maps.shape[:2], self.bands, -1, maps.shape[3])

    def _products(self, examples: Examples) -> np.ndarray:
        from scipy.fft import rfft  # several times quicker than NumPy's

        history, total = examples.shape.history, np.zeros(())
        for batch in examples.batches(16):
            past = batch.inputs.maps[:, -history:]
            windows = np.concatenate([past, waves.hourly_targets(batch, examples.series.grid)], 1)
            # Dividing by the level lets solar minimum count as much as maximum.
            windows /= np.maximum(past.mean((1, 2, 3), keepdims=True), 1e-3)
            spectra = self._banded(rfft(windows)).transpose(4, 2, 0, 3, 1)
            spectra = spectra.reshape(*spectra.shape[:2], -1, spectra.shape[-1])
            total = total + waves.daily_products(*np.split(spectra, [history], -1))
        return total
