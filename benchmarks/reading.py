"""Reading IONEX, and delays from it.

Each file is a day of CODE's final maps where real data is given, and otherwise simulated.
"""

import itertools
import os
from collections.abc import Callable, Iterator
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.generated import write_days
from benchmarks.timing import Call, Case, Contest, Options
from jaxtec import open_maps, slant_delay
from jaxtec.io.ionex.reading import parse_ionex
from jaxtec.io.packing import read_unpacked

_SIGHTS = 20_000


def cases(options: Options) -> Iterator[Case]:
    fresh = (options.scratch / f"cache-{number}" for number in itertools.count())

    @cache
    def day() -> Path:
        real = sorted(options.data.glob("maps/code-2023-04/*")) if options.data else []
        path = options.scratch / "codg0010.01i"  # RTKLIB reads only plain files with short names
        path.write_bytes(read_unpacked((real or write_days(options.scratch / "day", 1))[0]))
        return path

    @cache
    def year() -> Path:
        write_days(options.scratch / "year", 365)
        return options.scratch / "year"

    def one_file(ours: Callable[[Path], object]) -> Contest:
        return Contest(partial(ours, day()), _rtklib(partial(_rtklib_read, day())))

    def first_time(path: Path) -> object:
        with patch.dict(os.environ, JAXTEC_CACHE=str(next(fresh))):
            return open_maps(path).values

    def again(path: Path) -> object:
        return open_maps(path).values

    def parse(path: Path) -> object:
        return parse_ionex(read_unpacked(path))

    yield Case("Parse one file, TEC and RMS", partial(one_file, parse))
    yield Case("open_maps, one file, first time", partial(one_file, first_time))
    yield Case("open_maps, one file, next time", partial(one_file, again))
    yield Case(
        "open_maps, a simulated year of .gz files, first time",
        lambda: Contest(partial(again, year()), facts={"target_s": 5.0}, once=True),
    )
    yield Case(
        "open_maps, a simulated year of .gz files, next time",
        lambda: Contest(partial(again, year()), facts={"target_s": 0.5}),
    )
    yield Case(f"{_SIGHTS:,} slant delays from one file", lambda: _delays(day()))


def _rtklib(call: Call) -> dict[str, Call]:
    return {"RTKLIB": call} if find_spec("pyrtklib") else {}


def _rtklib_read(path: Path) -> object:
    import pyrtklib

    navigation = pyrtklib.nav_t()
    pyrtklib.readtec(str(path), navigation, 0)
    return navigation


def _delays(path: Path) -> Contest:
    random = np.random.default_rng(0)
    start = open_maps(path).time.values[0].astype("datetime64[s]")
    times = start + random.integers(0, 86400, _SIGHTS).astype("m8[s]")
    angles = random.uniform([-80, -180, 0, 5], [80, 180, 360, 90], (_SIGHTS, 4))
    sights = list(zip(times.astype(int).tolist(), np.radians(angles).tolist(), strict=True))

    def theirs() -> list[float]:
        import pyrtklib

        navigation, time, delays = _rtklib_read(path), pyrtklib.gtime_t(), []
        place, direction, delay, variance = (pyrtklib.Arr1Ddouble(n) for n in (3, 2, 1, 1))
        place[2] = 0
        for second, sight in sights:
            time.time = second
            place[0], place[1], direction[0], direction[1] = sight
            pyrtklib.iontec(time, navigation, place, direction, 1, delay, variance)
            delays.append(delay[0])
        return delays

    return Contest(partial(slant_delay, path, times, *angles.T), _rtklib(theirs))
