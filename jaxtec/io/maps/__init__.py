"""TEC maps from IONEX, NetCDF and Zarr, in any number of files."""

import xarray as xr

from jaxtec.io.maps.archive import MapArchive
from jaxtec.io.maps.finding import require_maps
from jaxtec.io.paths import Paths

__all__ = ["MapArchive", "open_archive", "open_maps"]


def open_maps(paths: Paths) -> xr.DataArray:
    """TEC in TECU on (time, lat, lon), on the files' epochs and grid, NaN where missing.

    A path is a file, a folder or a glob; `only:PRODUCT:PATH` picks one product from it. Where
    files share an epoch, final beats rapid and then the file that starts later wins.
    """
    return open_archive(paths).maps


def open_archive(paths: Paths) -> MapArchive:
    """Like `open_maps`, but with the RMS maps, the replaced 24:00 maps and the files."""
    return MapArchive.of(require_maps(paths))
