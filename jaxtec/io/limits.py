"""What a map file may hold. Each limit is far above any real product."""

import numpy as np

from jaxtec.errors import JaxtecError

CELLS = 7_000_000  # a global grid of 0.1 degrees has 6.5 million
IONEX_MAPS = 20_000  # in one file; a year of hourly maps has 8,761
STORE_MAPS = 3_000_000  # in one NetCDF file or Zarr store: 28 years at 5 minutes
STORE_BYTES = 64 * 2**30  # as float32
CHUNK_BYTES = 512 * 2**20  # a store's chunks are unpacked whole
FIRST_YEAR, LAST_YEAR = 1950, 2150


def require_size(maps: int, rows: int, columns: int, most_maps: int) -> None:
    if rows * columns > CELLS:
        raise JaxtecError(
            f"its grid of {rows:,} x {columns:,} is past the limit of {CELLS:,} cells. Coarsen it"
        )
    if maps > most_maps or 4 * maps * rows * columns > STORE_BYTES:
        raise JaxtecError(
            f"its {maps:,} maps are past the limit of {most_maps:,} maps or "
            f"{STORE_BYTES >> 30} GiB in one file. Split it into shorter periods"
        )


def require_chunk(size: int) -> None:
    if size > CHUNK_BYTES:
        raise JaxtecError(
            f"its chunks of {size >> 20:,} MiB are past the limit of {CHUNK_BYTES >> 20} MiB. "
            "Save it in chunks of a few maps"
        )


def require_years(times: np.ndarray) -> None:
    years = times.astype("datetime64[Y]").astype(np.int64) + 1970
    if (outside := (years < FIRST_YEAR) | (years > LAST_YEAR)).any():
        raise JaxtecError(
            f"its epoch {times[outside][0]} is past the limit of the years {FIRST_YEAR} to "
            f"{LAST_YEAR}. Correct its dates"
        )
