"""What driver files hold, for `jaxtec info`."""

import numpy as np
import xarray as xr

from jaxtec.io.drivers.catalogue import CATALOGUE
from jaxtec.times import show

_HEADINGS = ("driver", "unit", "first", "last", "filled", "real time", "sources")


def summarize(drivers: xr.Dataset) -> str:
    """A line for each driver: its first and last value, the share between them, its sources."""
    rows = [_HEADINGS, *(_row(str(name), drivers[name]) for name in drivers.data_vars)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _row(name: str, driver: xr.DataArray) -> tuple[str, ...]:
    (present,) = np.nonzero(~np.isnan(driver.values))
    extent = ["-", "-", "0 %"]
    if present.size:
        share = 100 * present.size // (np.ptp(present) + 1)
        extent = [*map(show, driver["time"].values[present[[0, -1]]]), f"{share} %"]
    known = CATALOGUE.get(name)
    unit, live = (known.unit, "yes" if known.live else "no") if known else ("-", "-")
    return name, unit, *extent, live, driver.attrs.get("sources", "")
