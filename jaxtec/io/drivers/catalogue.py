"""Every driver that jaxtec knows by name. Any other column of a user's table is an extra."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Driver:
    name: str
    unit: str
    description: str
    cadence_hours: int = 1  # a value covers this long, and is known once that has passed
    live: bool = False  # published soon enough to feed a real forecast
    log_scale: float | None = None  # heavy-tailed: models see log(1 + value / log_scale)
    signed: bool = False  # otherwise a negative number is a fill value


_SOLAR = [
    Driver("f107", "sfu", "10.7 cm radio flux, adjusted to 1 AU", 24, live=True),
    Driver("ssn", "1", "International sunspot number, version 2", 24, live=True),
    Driver("ssn_swpc", "1", "SWPC's own sunspot number", 24, live=True),
    Driver("sunspot_area", "1e-6 hemisphere", "Sunspot area", 24, live=True, log_scale=100),
    Driver("new_regions", "1", "New active regions", 24, live=True),
    Driver("xray", "W/m^2", "Daily 0.1-0.8 nm X-ray background", 24, live=True, log_scale=1e-8),
    Driver("c_flares", "1", "C-class flares in the day", 24, live=True, log_scale=1),
    Driver("m_flares", "1", "M-class flares in the day", 24, live=True, log_scale=1),
    Driver("x_flares", "1", "X-class flares in the day", 24, live=True, log_scale=1),
    Driver("lyman_alpha", "W/m^2", "Lyman-alpha irradiance", 24),
]
_GEOMAGNETIC = [
    Driver("kp", "1", "Planetary K index, in thirds", 3, live=True),
    Driver("ap", "nT", "Planetary equivalent amplitude", 3, live=True, log_scale=1),
    Driver("dst", "nT", "Disturbance storm time index", live=True, signed=True),
    Driver("ae", "nT", "Auroral electrojet index"),
    Driver("al", "nT", "Lower auroral electrojet index", signed=True),
    Driver("au", "nT", "Upper auroral electrojet index", signed=True),
    Driver("pc", "mV/m", "Northern polar cap index", signed=True),
]
_FIELD = [
    Driver("b", "nT", "Mean magnitude of the interplanetary field", live=True),
    Driver("b_vector", "nT", "Magnitude of the mean field vector"),
    Driver("b_latitude", "degree", "Field latitude, GSE", signed=True),
    Driver("b_longitude", "degree", "Field longitude, GSE"),
    Driver("bx", "nT", "Bx, GSE and GSM", live=True, signed=True),
    Driver("by", "nT", "By, GSM", live=True, signed=True),
    Driver("bz", "nT", "Bz, GSM", live=True, signed=True),
    Driver("by_gse", "nT", "By, GSE", signed=True),
    Driver("bz_gse", "nT", "Bz, GSE", signed=True),
]
_PLASMA = [
    Driver("speed", "km/s", "Solar wind speed", live=True),
    Driver("density", "cm^-3", "Proton density", live=True, log_scale=1),
    Driver("temperature", "K", "Proton temperature", live=True, log_scale=1e4),
    Driver("flow_longitude", "degree", "Flow longitude", signed=True),
    Driver("flow_latitude", "degree", "Flow latitude", signed=True),
    Driver("alpha_ratio", "1", "Alpha to proton density ratio, Na/Np"),
    Driver("pressure", "nPa", "Flow pressure", log_scale=1),
    Driver("electric_field", "mV/m", "Electric field, -V Bz (GSM)", signed=True),
    Driver("beta", "1", "Plasma beta", log_scale=1),
    Driver("alfven_mach", "1", "Alfven Mach number", log_scale=1),
    Driver("magnetosonic_mach", "1", "Magnetosonic Mach number"),
    Driver("quasi_invariant", "1", "Magnetic over kinetic energy density", log_scale=0.01),
]
_SPREADS = [
    Driver(f"sigma_{driver.name}", driver.unit, f"Spread of {driver.name} within the hour")
    for driver in _FIELD + _PLASMA
    if driver.name in {"b", "b_vector", "bx", "by_gse", "bz_gse", "speed", "density"}
    or driver.name in {"temperature", "flow_longitude", "flow_latitude", "alpha_ratio"}
]
_PROTONS = [
    Driver(f"protons_{energy}mev", "1/(cm^2 s sr)", f"Protons above {energy} MeV", log_scale=0.1)
    for energy in (1, 2, 4, 10, 30, 60)
]

CATALOGUE = {
    driver.name: driver for driver in _SOLAR + _GEOMAGNETIC + _FIELD + _PLASMA + _SPREADS + _PROTONS
}


def hours_coordinate(name: str) -> str:
    """Names the coordinate that says how many hours each value of a driver covers.

    It exists only where some cover more than usual, such as daily means of ap.
    """
    return f"{name}-hours"
