"""What the archives hold: file names by date, and when each file appears."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np

from jaxtec.errors import unknown_choice
from jaxtec.io.paths import cache_folder
from jaxtec.times import DAY, HOUR, Period, parse_time

Kind = Literal["observed", "predicted", "drivers"]
LONG_NAMES_FROM = date(2022, 11, 27)  # GPS week 2238


def downloads_folder() -> Path:
    return cache_folder() / "downloads" / "v1"


def current_time() -> np.datetime64:
    return parse_time(datetime.now(UTC))


@dataclass(frozen=True)
class Source:
    """One file of an archive."""

    archive: str
    paths: tuple[str, ...]  # to try below the base address; `*` is a version in the folder's index
    cached_as: str
    changes: bool = True  # whether the archive rewrites it
    mirrored_as: tuple[str, ...] = ()  # its names on mirrors that have a folder for each day

    @property
    def file(self) -> Path:
        return downloads_folder() / self.cached_as


@dataclass(frozen=True)
class Item:
    """A stretch of one product, and the files that can supply it, best first."""

    product: "Product"
    sources: tuple[Source, ...]
    period: Period | None = None  # None for a file that always runs up to the present
    drivers: tuple[str, ...] = ()  # what it gives a live forecast

    def cached(self) -> Path | None:
        return next((file for source in self.sources if (file := source.file).exists()), None)

    def addresses(self, source: Source, base: str) -> list[str]:
        if not (self.period and source.mirrored_as and "{ddd}" in base):
            return [f"{base}/{path}" for path in source.paths]
        day = self.period.start.item()
        folder = base.replace("{yyyy}", f"{day:%Y}").replace("{ddd}", f"{day:%j}")
        return [f"{folder}/{name}" for name in source.mirrored_as]

    def can_exist(self, now: np.datetime64) -> bool:
        return not self.period or bool(now >= self.period.start + self.product.appears * DAY)

    def is_due(self, now: np.datetime64) -> bool:
        """Whether the archive should have all of it by now, so that its absence is a fault."""
        if not self.period:
            return True
        due = self.product.due
        return due is not None and bool(now > self.period.end + due * DAY)

    def __str__(self) -> str:
        if not self.period:
            return self.sources[0].cached_as
        return f"{self.product.name} {self.period.start.astype(f'datetime64[{self.product.unit}]')}"


@dataclass(frozen=True)
class Product:
    name: str
    kind: Kind
    sources: Callable[[date], list[Source]] | None = None  # for the file that starts that day
    unit: Literal["D", "M", "Y"] = "D"  # a file holds a day, month or year
    since: str = "1998-03-28"
    appears: int = 0  # days from a file's start until it can exist
    due: int | None = None  # days from its end until it must exist
    by_default: int = 0  # how many of the latest days a plain download fetches
    essential: bool = False  # whether a plain download fails if the archive lacks it
    drivers: tuple[str, ...] = ()
    feeds: tuple[tuple[Source, tuple[str, ...]], ...] = ()  # undated files, with their drivers

    def items(self, period: Period) -> Iterator[Item]:
        for source, drivers in self.feeds:
            yield Item(self, (source,), drivers=drivers)
        if self.sources:
            unit, step = f"datetime64[{self.unit}]", np.timedelta64(1, self.unit)
            first = max(period.start, np.datetime64(self.since)).astype(unit)
            for start in np.arange(first, period.end.astype(unit) + step, step):
                begins, ends = np.array([start, start + step], "datetime64[s]")
                sources = tuple(self.sources(begins.item().date()))
                yield Item(self, sources, Period(begins, ends - HOUR), self.drivers)


def _long_name(solution: str, day: date) -> str:
    return f"COD0OPS{solution}_{day:%Y%j}0000_01D_01H_GIM.INX.gz"


def _short_name(prefix: str, day: date) -> str:
    return f"{prefix}{day:%j}0.{day:%y}I"


def _code(kind: str, day: date, paths: list[str], *mirrored_prefixes: str) -> Source:
    name = paths[0].rpartition("/")[2]
    mirrored = tuple(_short_name(prefix, day).lower() + ".Z" for prefix in mirrored_prefixes)
    cached_as = f"{kind}/{day:%Y}/{name}"
    return Source("code", tuple(paths), cached_as, kind == "predicted", mirrored or (name,))


def _final(day: date) -> list[Source]:
    if day >= LONG_NAMES_FROM:
        return [_code("final", day, [f"{day:%Y}/{_long_name('FIN', day)}"])]
    return [_code("final", day, [f"{day:%Y}/{_short_name('CODG', day)}.Z"], "codg")]


def _rapid(day: date) -> list[Source]:
    if day >= LONG_NAMES_FROM:
        return [_code("rapid", day, [_long_name("RAP", day)])]
    name = _short_name("CORG", day)
    return [_code("rapid", day, [name, f"{name}.Z"], "corg")]


def _observed(day: date) -> list[Source]:
    return _final(day) + _rapid(day)


def _predicted(day: date) -> list[Source]:
    """The shortest lead first. Mirrors kept the short names after the change."""
    solutions = ("P0D", "P1D", "P4D", "PRD") if day >= LONG_NAMES_FROM else ()
    names = [_long_name(solution, day) for solution in solutions]
    short = _short_name("COPG", day)
    return [
        *(_code("predicted", day, [f"IONO/PRD/{name}", name]) for name in names),
        _code("predicted", day, [short, f"{short}.Z", f"IONO/PRD/{short}"], "c1pg", "c2pg"),
    ]


def _plain(archive: str, path: str) -> Source:
    return Source(archive, (path,), f"{archive}/{path.rpartition('/')[2]}")


def _omni2(year: date) -> list[Source]:
    return [_plain("omni2", f"omni2_{year:%Y}.dat")]


def _kyoto(month: date) -> list[Source]:
    name = f"dst{month:%y%m}.for.request"
    return [
        Source("kyoto", (f"dst_{state}/{month:%Y%m}/{name}",), f"kyoto/{state}/{month:%Y}/{name}")
        for state in ("final", "provisional", "realtime")
    ]


def _solar_data(quarter: str, year: date) -> list[Source]:
    return [_plain("dsd", f"{year:%Y}{quarter}_DSD.txt")]


def _goes(year: date) -> list[Source]:
    return [
        Source(
            "goes",
            (f"goes{satellite}/l2/data/xrsf-l2-avg1m_science/{stem}_v*.nc",),
            f"goes/{stem}.nc",
        )
        for satellite in ((16,) if year.year < 2025 else (18, 19))
        for stem in [f"sci_xrsf-l2-avg1m_g{satellite}_y{year:%Y}"]
    ]


_GFZ = ("kp", "ap", "ssn", "f107")
_GFZ_NOWCAST = ((_plain("gfz", "Kp_ap_Ap_SN_F107_nowcast.txt"), _GFZ),)
_GFZ_ARCHIVE = ((_plain("gfz", "Kp_ap_Ap_SN_F107_since_1932.txt"), _GFZ),)
_SUNSPOTS_AND_FLARES = (
    "ssn_swpc", "sunspot_area", "new_regions", "c_flares", "m_flares", "x_flares",
)  # fmt: skip
_SWPC = (
    (_plain("swpc", "products/kyoto-dst.json"), ("dst",)),
    (_plain("swpc", "products/noaa-planetary-k-index.json"), ("kp", "ap")),
    (_plain("swpc", "products/10cm-flux-30-day.json"), ("f107",)),
    (_plain("swpc", "text/daily-solar-indices.txt"), _SUNSPOTS_AND_FLARES),
    (_plain("swpc", "json/goes/primary/xrays-7-day.json"), ("xray",)),
    (_plain("swpc", "json/rtsw/rtsw_wind_1m.json"), ("speed", "density", "temperature")),
    (_plain("swpc", "json/rtsw/rtsw_mag_1m.json"), ("b", "bx", "by", "bz")),
)
_ALWAYS = 100_000
PRODUCTS = (
    Product(
        "observed", "observed", _observed, appears=1, due=2, by_default=_ALWAYS, essential=True
    ),
    Product("final", "observed", _final, appears=1, due=7),
    Product("rapid", "observed", _rapid, appears=1, due=2),
    Product("predicted", "predicted", _predicted, appears=-5, due=0, by_default=2),
    Product("omni2", "drivers", _omni2, "Y", "1963", due=60, by_default=_ALWAYS, essential=True),
    Product("dsd", "drivers", partial(_solar_data, ""), "Y", "1997", due=365, by_default=_ALWAYS),
    # The newest years may still be in quarters.
    *(
        Product("dsd", "drivers", partial(_solar_data, f"Q{n}"), "Y", "2019", by_default=365)
        for n in (1, 2, 3, 4)
    ),
    Product("gfz", "drivers", feeds=_GFZ_NOWCAST, by_default=30),
    Product("gfz-archive", "drivers", feeds=_GFZ_ARCHIVE),
    Product("kyoto", "drivers", _kyoto, "M", "1957", due=2, by_default=90, drivers=("dst",)),
    Product("swpc", "drivers", feeds=_SWPC, by_default=30),
    Product("goes", "drivers", _goes, "Y", "2017", due=60, by_default=_ALWAYS),
)
PRODUCT_NAMES = tuple(dict.fromkeys(product.name for product in PRODUCTS))
DRIVER_PRODUCTS = tuple(product.name for product in PRODUCTS if product.kind == "drivers")


def items_of(names: tuple[str, ...], period: Period) -> list[Item]:
    """What the products with these names hold for a period."""
    for name in names:
        if name not in PRODUCT_NAMES:
            raise unknown_choice("product", name, PRODUCT_NAMES)
    return [item for product in PRODUCTS if product.name in names for item in product.items(period)]


def usual_items(period: Period, now: np.datetime64) -> list[Item]:
    """Observed maps and yearly drivers, and for recent days the predictions and live drivers."""
    items: list[Item] = []
    for product in PRODUCTS:
        start = max(period.start, now - product.by_default * DAY)
        if product.by_default and start <= period.end:
            items += product.items(Period(start, period.end))
    return items
