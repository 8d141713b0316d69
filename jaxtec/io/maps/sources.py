"""Any map file, in one form."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from jaxtec.errors import JaxtecError
from jaxtec.io import limits
from jaxtec.io.ionex.provenance import SIMULATED, Provenance
from jaxtec.io.ionex.reading import is_ionex, parse_ionex
from jaxtec.io.maps import stores
from jaxtec.io.maps.contents import Contents, Fields, NotMapsError
from jaxtec.io.maps.products import identify, is_named_like_maps, own_forecast
from jaxtec.io.packing import read_start, read_unpacked
from jaxtec.io.shell import Shell


@contextmanager
def opened(path: Path, rms: bool = True) -> Iterator[tuple[Contents, Fields]]:
    """Tells the format by content. Any fault in the file becomes an error that names it."""
    try:
        start = b"" if path.is_dir() else read_start(path)
        if engine := stores.engine_for(path, start):
            with stores.opened(path, engine) as store:
                yield store
        elif is_ionex(start):
            yield _read_ionex(path, rms)
        elif is_named_like_maps(path.name):
            problem = "starts like neither IONEX nor NetCDF 3 or 4" if start else "is empty"
            raise JaxtecError(f"it {problem}. Download or copy it again")
        else:
            raise NotMapsError("it is not IONEX, NetCDF or Zarr. Give files of TEC maps")
    except MemoryError:
        raise JaxtecError(
            f"{path} does not fit in memory. Split it into shorter periods."
        ) from None
    except JaxtecError as error:
        if str(error).startswith(str(path)):
            raise
        raise type(error)(f"Cannot read {path}: {error}.") from None


def _read_ionex(path: Path, rms: bool) -> tuple[Contents, Fields]:
    ionex = parse_ionex(read_unpacked(path), rms)
    limits.require_years(ionex.times)
    provenance = Provenance.from_remarks(ionex.remarks)
    product = identify(path.name, ionex.agency, ionex.remarks)
    contents = Contents(
        own_forecast(provenance.simulated) if provenance else product,
        ionex.times,
        (tuple(ionex.lat.tolist()), tuple(ionex.lon.tolist())),
        Shell(ionex.height_km, ionex.radius_km),
        provenance,
        SIMULATED in ionex.remarks,
        ionex.created,
    )
    return contents, {"tec": ionex.tec} | ({} if ionex.rms is None else {"rms": ionex.rms})
