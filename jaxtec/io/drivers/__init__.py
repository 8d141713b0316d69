"""Solar and geomagnetic drivers, from any mix of sources to one hourly Dataset."""

from typing import TYPE_CHECKING

from jaxtec.io.paths import Paths

if TYPE_CHECKING:
    import xarray as xr


def open_drivers(paths: Paths) -> "xr.Dataset":
    """Reads driver files, folders or globs, recognising each file by its content.

    The row at hour h describes the interval that starts at h; 3-hourly and daily values repeat
    over their rows, and missing values are NaN. The order of the paths does not matter.
    """
    # Imported here so that the catalogue can be read without loading pandas and xarray.
    from jaxtec.io.drivers.forms import read_files
    from jaxtec.io.drivers.merging import merge

    return merge(read_files(paths))
