"""A small simulated ionosphere, for trying the package without data. It is not a physical model."""

import numpy as np
import xarray as xr
from scipy.ndimage import gaussian_filter
from scipy.signal import lfilter

from jaxtec.grid import Grid, solar_declination
from jaxtec.times import HOUR

_START = np.datetime64("2001-03-01T00", "h")
_STORM_DELAY = 12  # hours from Dst to the depletion, so that drivers tell more than maps do


def simulate(
    days: int = 60, grid: Grid | None = None, seed: int = 0
) -> tuple[xr.DataArray, xr.Dataset]:
    """Hourly maps, and the drivers that they follow."""
    grid = grid or Grid.regular()
    random = np.random.default_rng(seed)
    times = _START + np.arange(24 * days) * HOUR
    drivers = _drivers(days, random)
    tec = _quiet(times, grid) * _smoothed(drivers["f107"] / 140, 24)[:, None, None]
    tec *= np.exp(_storms(drivers["dst"], grid) + _weather(tec.shape, random))
    time = times.astype("datetime64[ns]")
    maps = xr.DataArray(
        tec.astype(np.float32),
        coords={"time": time, "lat": list(grid.lat), "lon": list(grid.lon)},
        dims=("time", "lat", "lon"),
        name="tec",
        attrs={"units": "TECU", "simulated": 1},
    )
    variables = {name: ("time", values) for name, values in drivers.items()}
    return maps, xr.Dataset(variables, coords={"time": time}, attrs={"simulated": 1})


def _drivers(days: int, random: np.random.Generator) -> dict[str, np.ndarray]:
    flux = 140 + 20 * np.sin(2 * np.pi * np.arange(days) / 27) + random.normal(0, 2, days)
    daily = {
        "f107": flux,
        "ssn": 1.2 * (flux - 65) + random.normal(0, 8, days),
        "xray": 5e-7 * np.exp((flux - 140) / 30 + random.normal(0, 0.2, days)),
        "c_flares": random.poisson(flux / 25),
        "m_flares": random.poisson(flux / 200),
        "x_flares": random.poisson(flux / 2000),
    }
    injection = np.zeros(24 * days)
    for onset in np.cumsum(random.integers(36, 84, days)):
        injection[onset : onset + 4] = random.uniform(150, 550)
    dst = -_smoothed(injection, 10) + random.normal(-5, 3, len(injection))
    ap = 5 + injection.reshape(-1, 3).mean(1) / 3 + random.exponential(3, 8 * days)
    noise = random.spawn(1)[0].standard_normal((3, len(injection)))
    hourly = {
        "dst": dst,
        "ap": np.repeat(ap, 3),
        "au": 30 + 0.4 * injection + 15 * noise[0],
        "speed": 400 + 400 * _smoothed(np.append(0, noise[1, 1:]), 48),
        "alpha_ratio": 0.04 * np.exp(0.3 * noise[2]),
    }
    return hourly | {name: np.repeat(values, 24).astype(float) for name, values in daily.items()}


def _quiet(times: np.ndarray, grid: Grid) -> np.ndarray:
    """Day and night, seasons, and afternoon crests on both sides of the magnetic equator."""
    hours = ((times - times.astype("datetime64[Y]")) // HOUR)[:, None, None]
    declination = np.radians(solar_declination(hours / 24 + 1))
    lat = np.radians(grid.lat)[:, None]
    afternoon = np.cos(np.radians(15 * (hours % 24 - 14) + np.array(grid.lon)))
    sun = np.sin(lat) * np.sin(declination) + np.cos(lat) * np.cos(declination) * afternoon
    crests = np.exp(-(((np.abs(grid.magnetic_latitude()) - 15) / 8) ** 2))
    return 4 + 9 * np.logaddexp(0, 4 * sun) + 30 * crests * ((1 + afternoon) / 2) ** 2


def _storms(dst: np.ndarray, grid: Grid) -> np.ndarray:
    """Logarithmic change: a rise near the equator, and a later depletion away from it."""
    strength = np.maximum(-dst - 15, 0) / 150
    delayed = np.concatenate([np.zeros(_STORM_DELAY), _smoothed(strength, 4)[:-_STORM_DELAY]])
    poleward = np.abs(np.sin(np.radians(grid.magnetic_latitude())))
    rise = _smoothed(strength, 8)[:, None, None] * 0.1 * (1 - poleward)
    return rise - delayed[:, None, None] * (0.3 + 0.5 * poleward)


def _weather(shape: tuple[int, ...], random: np.random.Generator) -> np.ndarray:
    """Logarithmic noise, correlated over hours and over thousands of kilometres."""
    widths = (2, shape[1] / 18, shape[2] / 18)
    noise = gaussian_filter(
        random.standard_normal(shape, np.float32), widths, mode=("reflect", "reflect", "wrap")
    )
    return 0.05 * noise / noise.std()


def _smoothed(values: np.ndarray, hours: float) -> np.ndarray:
    """A causal exponential mean."""
    return values[0] + lfilter([1 / hours], [1, 1 / hours - 1], values - values[0])
