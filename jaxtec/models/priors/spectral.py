"""A linear forecast of each zonal wave, fitted in closed form."""

from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from scipy.fft import rfft

from jaxtec.models.priors.simple import Fitted, Forecast, Prior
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
        history, horizon = examples.shape.history, examples.shape.horizon
        moments = self._moments(examples.thinned(_MOST_EXAMPLES))
        waves = len(examples.series.grid.lon) // 2 + 1
        weights = np.zeros((self.bands, waves, history, horizon), np.complex64)
        # A lead is fitted on the windows that observe it: on 2-hourly ones only if it is even.
        leads_by_steps: dict[tuple[int, ...], list[int]] = {}
        for lead in range(horizon):
            steps = tuple(step for step in moments if (lead + 1) % step == 0)
            leads_by_steps.setdefault(steps, []).append(lead)
        leads_by_steps.pop((), None)
        for steps, leads in leads_by_steps.items():
            gram, cross = np.split(np.sum([moments[step] for step in steps], 0), [history], -1)
            diagonal = np.trace(gram, axis1=-2, axis2=-1).real[..., None, None] / history
            ridge = (self.ridge * diagonal + 1e-12) * np.eye(history)
            weights[..., leads] = np.linalg.solve(gram + ridge, cross[..., leads])
        return {"real": weights.real.copy(), "imaginary": weights.imag.copy()}

    def __call__(self, fitted: Fitted, inputs: Inputs, hours: int) -> Forecast:
        real, imaginary = (fitted[part][..., :hours] for part in ("real", "imaginary"))
        _, _, rows, columns = inputs.maps.shape
        past = self._banded(jnp.fft.rfft(inputs.maps[:, -real.shape[2] :]))
        # One real product is far quicker than a complex one in XLA.
        future = jnp.einsum(
            "btnrk,nktl->blnrk",
            jnp.concatenate([past.real, past.imag], 1),
            jnp.block([[real, imaginary], [-imaginary, real]]),
            precision="highest",
        )
        waves = future[:, :hours] + 1j * future[:, hours:]
        return jnp.fft.irfft(waves.reshape(*waves.shape[:2], -1, waves.shape[-1]), columns)[
            :, :, :rows
        ]

    def _banded(self, waves: Array) -> Array:
        """(..., lat, wave) to (..., band, row, wave), with zero rows to fill the last band."""
        numpy = waves.__array_namespace__()
        padding = [(0, 0), (0, 0), (0, -waves.shape[2] % self.bands), (0, 0)]
        return numpy.pad(waves, padding).reshape(*waves.shape[:2], self.bands, -1, waves.shape[3])

    def _moments(self, examples: Examples) -> dict[int, np.ndarray]:
        """Sums of past times (past, future) products, by the step between observed leads."""
        history = examples.shape.history
        leads = np.arange(1, examples.shape.horizon + 1)
        moments: dict[int, np.ndarray] = {}
        for inputs, targets in examples.batches(32):
            past, observed = inputs.maps[:, -history:], np.isfinite(targets)
            steps = np.gcd.reduce(leads * observed.any((2, 3)), axis=1)
            # Dividing by the level lets solar minimum count as much as maximum.
            levels = np.maximum(past.mean((1, 2, 3)), 1e-3)[:, None]
            for step in set(steps.tolist()) - {0}:
                chosen = steps == step
                whole_rows = observed[chosen][:, step - 1 :: step].all((1, 3))
                windows = np.concatenate([past, np.where(observed, targets, 0)], 1)[chosen]
                windows *= (whole_rows / levels[chosen])[:, None, :, None]
                waves = self._banded(rfft(windows)).transpose(2, 4, 1, 0, 3)
                waves = waves.reshape(*waves.shape[:3], -1)
                products = waves[:, :, :history].conj() @ waves.swapaxes(-1, -2)
                moments[step] = moments.get(step, 0) + products.astype(complex)
        return moments
