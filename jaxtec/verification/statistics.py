"""What is summed over cells, and the metrics that follow from those sums.

Maps are flattened to (map, cell), so that a neighbour is a fixed offset away and every
operation runs over contiguous memory.
"""

from collections.abc import Mapping

import numpy as np

from jaxtec.grid import Grid

# The first three of each are the moments that a correlation needs.
OF_TRUTH = ("weight", "truth", "truth_squared", "ssim_weight", "gradient_weight")
OF_FORECAST = (
    *("error", "error_squared", "error_times_truth", "error_size", "ssim", "gradient_squared"),
    *("rms_squared", "within_1_rms", "within_2_rms"),
)
MOMENTS = 3
UNITS = {
    "rmse": "TECU",
    "mae": "TECU",
    "bias": "TECU",
    "skill": "1",
    "r2": "1",
    "ssim": "1",
    "correlation": "1",
    "gradient_rmse": "TECU per cell",
    "spread_ratio": "1",
    "within_1_rms": "1",
    "within_2_rms": "1",
}
Sums = Mapping[str, np.ndarray]

_WINDOW = 7  # with the two constants below, scikit-image's defaults
_LUMINANCE, _CONTRAST = 0.01, 0.03
_LEAST_RANGE = 0.1  # TECU: keeps the SSIM of a flat map defined
_LEAST_RELATIVE_VARIANCE = 1e-6  # below this, a cell's variance is float32 rounding


class Truth:
    """The observed maps after one origin, with all that every model's score shares."""

    def __init__(self, maps: np.ndarray, grid: Grid) -> None:
        self.grid = grid
        flat = maps.reshape(len(maps), -1)
        self.missing = np.flatnonzero(np.isnan(flat))
        self.fields = np.empty((len(OF_TRUTH), *flat.shape), np.float32)
        weight, self.values, squared, self.ssim_weight, self.gradient_weight = self.fields
        weight[:], self.values[:] = 1, flat
        weight.flat[self.missing] = self.values.flat[self.missing] = 0
        np.square(self.values, out=squared)

        # A window or a gradient counts only if all of its cells were observed.
        complete, margin = not len(self.missing), _WINDOW // 2
        inside = np.zeros(grid.shape, np.float32)
        inside[margin:-margin, margin:-margin] = 1
        whole = complete or self._window_mean(weight) > 1 - 0.5 / _WINDOW**2
        self.ssim_weight[:] = inside.ravel() * whole
        self.gradient_weight[:] = np.isfinite(self._slope(flat[:1] if complete else flat, np.nan))
        self.slope = self._slope(self.values)

        # SSIM's terms, halved. Taking the level off first keeps float32 variances exact.
        low, high = (extreme.reduce(flat, 1, keepdims=True) for extreme in (np.fmin, np.fmax))
        span_squared, level = np.maximum(high - low, _LEAST_RANGE) ** 2, (low + high) / 2
        self.centred = self.values - level
        self.centred_mean = self._window_mean(self.centred)
        self.local_mean = self.centred_mean + level
        self.luminance = self.local_mean**2 + _LUMINANCE**2 / 2 * span_squared
        self.structure = self._window_mean(self.centred**2) - self.centred_mean**2
        self.structure += _CONTRAST**2 / 2 * (1 - 1 / _WINDOW**2) * span_squared  # sample variance

    def against(self, tec: np.ndarray, rms: np.ndarray) -> np.ndarray:
        """The fields of `OF_FORECAST` for one forecast, zero wherever there is no truth."""
        fields = np.empty((len(OF_FORECAST), *self.values.shape), np.float32)
        error, squared, product, size, ssim, gradient, variance, within_1, within_2 = fields
        tec, rms = tec.reshape(error.shape), rms.reshape(error.shape)
        if len(self.missing):
            tec = np.where(self.fields[0], tec, np.float32(0))
        np.subtract(tec, self.values, out=error)
        np.square(error, out=squared)
        np.multiply(error, self.values, out=product)
        np.abs(error, out=size)
        np.multiply(self._ssim(error, squared), self.ssim_weight, out=ssim)
        np.subtract(self._slope(tec), self.slope, out=gradient)
        gradient *= gradient
        gradient *= self.gradient_weight
        np.square(rms, out=variance)
        np.less_equal(size, rms, out=within_1)
        np.less_equal(size, 2 * rms, out=within_2)
        fields.reshape(len(fields), -1)[:, self.missing] = 0
        return fields

    def _ssim(self, error: np.ndarray, squared_error: np.ndarray) -> np.ndarray:
        """For truth y and forecast x = y + e, var x + var y is 2 (var y + cov(e, y)) + var e."""
        bias = self._window_mean(error)
        luminance = self.luminance + bias * self.local_mean
        structure = self._window_mean(error * self.centred) + self.structure
        structure -= bias * self.centred_mean
        bias *= bias
        variance = self._window_mean(squared_error) - bias
        return luminance * structure / ((luminance + bias / 2) * (structure + variance / 2))

    def _window_mean(self, maps: np.ndarray) -> np.ndarray:
        """Means of 7 x 7 cells. Within three cells of an edge they mix rows, and are not used."""
        means, sums = np.zeros_like(maps), maps.ravel()
        if min(self.grid.shape) >= _WINDOW:
            for step in (1, len(self.grid.lon)):
                pairs = sums[:-step] + sums[step:]
                sums = sums[6 * step :] + pairs[: -5 * step]
                sums += pairs[2 * step : -3 * step]
                sums += pairs[4 * step : -step]
            corner = (means.size - sums.size) // 2
            np.multiply(sums, 1 / _WINDOW**2, out=means.ravel()[corner:-corner])
        return means

    def _slope(self, maps: np.ndarray, edge: float = 0) -> np.ndarray:
        """The length of the step to the next cell east and south; `edge` where there is none."""
        steps = np.empty((2, len(maps), *self.grid.shape), np.float32)
        (east, south), flat, columns = steps, maps.ravel(), len(self.grid.lon)
        np.subtract(flat[1:], flat[:-1], out=east.ravel()[:-1])
        np.subtract(flat[columns:], flat[:-columns], out=south.ravel()[:-columns])
        seam = maps[:, ::columns] - maps[:, columns - 1 :: columns]
        east[..., -1], south[:, -1] = seam if self.grid.wraps else edge, edge
        steps *= steps
        east += south
        return np.sqrt(east, out=east).reshape(maps.shape)


@np.errstate(divide="ignore", invalid="ignore")
def metrics_of(sums: Sums, persistence: int) -> dict[str, np.ndarray]:
    """Every metric but the correlation, from sums whose first axis is the model. NaN if empty."""
    weight = sums["weight"]
    rmse = np.sqrt(sums["error_squared"] / weight)
    spread = np.sqrt(sums["rms_squared"] / weight)  # NaN for a model that gives no RMS
    metrics = {
        "rmse": rmse,
        "mae": sums["error_size"] / weight,
        "bias": sums["error"] / weight,
        "skill": np.where(rmse == rmse[persistence], 0.0, 1 - rmse / rmse[persistence]),
        "r2": 1 - sums["error_squared"] / _truth_scatter(sums),
        "ssim": sums["ssim"] / sums["ssim_weight"],
        "gradient_rmse": np.sqrt(sums["gradient_squared"] / sums["gradient_weight"]),
        "spread_ratio": spread / rmse,
        "within_1_rms": np.where(np.isnan(spread), np.nan, sums["within_1_rms"] / weight),
        "within_2_rms": np.where(np.isnan(spread), np.nan, sums["within_2_rms"] / weight),
    }
    return {name: np.where(np.isfinite(value), value, np.nan) for name, value in metrics.items()}


@np.errstate(divide="ignore", invalid="ignore")
def correlation_of(sums: Sums) -> np.ndarray:
    """Pearson's correlation of forecast and truth; NaN where either is constant."""
    weight, truth = sums["weight"], _truth_scatter(sums)
    cross = sums["error_times_truth"] - sums["error"] * sums["truth"] / weight
    forecast = truth + 2 * cross + sums["error_squared"] - sums["error"] ** 2 / weight
    varies = forecast > _LEAST_RELATIVE_VARIANCE * (sums["truth_squared"] + sums["error_squared"])
    return np.where(varies, np.clip((truth + cross) / np.sqrt(truth * forecast), -1, 1), np.nan)


def _truth_scatter(sums: Sums) -> np.ndarray:
    scatter = sums["truth_squared"] - sums["truth"] ** 2 / sums["weight"]
    return np.where(scatter > _LEAST_RELATIVE_VARIANCE * sums["truth_squared"], scatter, np.nan)
