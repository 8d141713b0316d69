"""From each source's conventions to the catalogue's units."""

import re

import numpy as np

from jaxtec.errors import JaxtecError

# Operations multiplied the 0.1-0.8 nm flux of GOES 15 and earlier by this; later data are true.
OLD_GOES_SCALE = 0.7
_LAST_OLD_GOES_DAY = np.datetime64("2020-03-09")
XRAY_CLASSES = {"A": 1e-8, "B": 1e-7, "C": 1e-6, "M": 1e-5, "X": 1e-4}


def kp_in_thirds(kp: np.ndarray) -> np.ndarray:
    """Undoes the rounding of Kp to one or more decimals: 3.3 and 3.333 are both 3+."""
    thirds = np.round(3 * np.clip(kp, -99, 99)) / 3
    return np.where(np.abs(kp - thirds) < 0.04, thirds, kp)  # daily means lie anywhere


def adjust_f107(observed: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Scales the flux measured at 20 UT of each day to 1 AU."""
    since_j2000 = (times.astype("datetime64[D]") - np.datetime64("2000-01-01")).astype(int) + 1 / 3
    anomaly = np.radians(357.529 + 0.98560028 * since_j2000)
    distance = 1.00014 - 0.01671 * np.cos(anomaly) - 0.00014 * np.cos(2 * anomaly)
    return observed * distance**2


def xray_class_flux(text: str) -> float:
    """The flux in W/m^2 of a class such as B4.4."""
    match = re.fullmatch(r"([ABCMX]) ?([0-9]{1,2}(?:[.,][0-9]+)?)", text.upper())
    if not match:
        raise JaxtecError(f"{text[:40]!r} is not an X-ray class such as B4.4")
    return XRAY_CLASSES[match[1]] * float(match[2].replace(",", "."))


def true_xray(reported: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Puts fluxes from SWPC's reports on the calibration of GOES 16 onward."""
    old = times.astype("datetime64[D]") <= _LAST_OLD_GOES_DAY
    return np.where(old, reported / OLD_GOES_SCALE, reported)
