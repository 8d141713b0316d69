"""What the archives hold: file names by date, and when each file appears."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np

from jaxtec.errors import unknown_choice
from jaxtec.io.paths import cache_folder
from jaxtec.times import DAY, HOUR, Period

Kind = Literal["observed", "predicted", "drivers"]
LONG_NAMES_FROM = date(2022, 11, 27)  # GPS week 2238


@dataclass(frozen=True)
class Source:
    """One file of an archive."""

    archive: str
    path: str  # below the base address; `*` stands for a version found in the folder's index
    cached_as: str
    changes: bool = True  # whether the archive rewrites it
    mirrored_as: tuple[str, ...] = ()  # its names on mirrors that have a folder for each day

    @property
    def file(self) -> Path:
        return cache_folder() / "downloads" / "v1" / self.cached_as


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
            return [f"{base}/{source.path}"]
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
    unit: str = "D"  # a file holds a day, month or year
    since: str = "1998-03-28"
    appears: int = 0  # days from a file's start until it can exist
    due: int | None = None  # days from its end until it must exist
    by_default: float = 0  # how many of the latest days a plain download fetches
    drivers: tuple[str, ...] = ()
    feeds: tuple[tuple[Source, tuple[str, ...]], ...] = ()  # undated files, with their drivers

    def items(self, period: Period) -> Iterator[Item]:
        for source, drivers in self.feeds:
            yield Item(self, (source,), drivers=drivers)
        if self.sources:
            unit = f"datetime64[{self.unit}]"
            first = max(period.start, np.datetime64(self.since)).astype(unit)
            for start in np.arange(first, period.end.astype(unit) + 1):
                begins, ends = np.array([start, start + 1], "datetime64[s]")
                sources = tuple(self.sources(begins.item().date()))
                yield Item(self, sources, Period(begins, ends - HOUR), self.drivers)


def _long_name(solution: str, day: date) -> str:
    return f"COD0OPS{solution}_{day:%Y%j}0000_01D_01H_GIM.INX.gz"


def _code(kind: str, folder: str, name: str, day: date, *short_names: str) -> Source:
    mirrored = tuple(f"{short}{day:%j}0.{day:%y}i.Z" for short in short_names) or (name,)
    return Source("code", folder + name, f"{kind}/{day:%Y}/{name}", kind == "predicted", mirrored)


def _final(day: date) -> list[Source]:
    if day >= LONG_NAMES_FROM:
        return [_code("final", f"{day:%Y}/", _long_name("FIN", day), day)]
    return [_code("final", f"{day:%Y}/", f"CODG{day:%j}0.{day:%y}I.Z", day, "codg")]


def _rapid(day: date) -> list[Source]:
    if day >= LONG_NAMES_FROM:
        return [_code("rapid", "", _long_name("RAP", day), day)]
    return [_code("rapid", "", f"CORG{day:%j}0.{day:%y}I", day, "corg")]


def _observed(day: date) -> list[Source]:
    return _final(day) + _rapid(day)


def _predicted(day: date) -> list[Source]:
    short = _code("predicted", "", f"COPG{day:%j}0.{day:%y}I", day, "c1pg", "c2pg")
    solutions = ("P0D", "P1D", "P4D", "PRD") if day >= LONG_NAMES_FROM else ()
    # Mirrors kept the short names of predictions after the change.
    return [*(_code("predicted", "IONO/PRD/", _long_name(s, day), day) for s in solutions), short]


def _plain(archive: str, path: str) -> Source:
    return Source(archive, path, f"{archive}/{path.rpartition('/')[2]}")


def _omni2(year: date) -> list[Source]:
    return [_plain("omni2", f"omni2_{year:%Y}.dat")]


def _kyoto(month: date) -> list[Source]:
    name = f"dst{month:%y%m}.for.request"
    return [
        Source("kyoto", f"dst_{state}/{month:%Y%m}/{name}", f"kyoto/{state}/{month:%Y}/{name}")
        for state in ("final", "provisional", "realtime")
    ]


def _solar_data(quarter: str, year: date) -> list[Source]:
    return [_plain("dsd", f"{year:%Y}{quarter}_DSD.txt")]


def _goes(year: date) -> list[Source]:
    return [
        Source(
            "goes",
            f"goes{satellite}/l2/data/xrsf-l2-avg1m_science/{stem}_v*.nc",
            f"goes/{stem}.nc",
        )
        for satellite in ((16,) if year.year < 2025 else (18, 19))
        for stem in [f"sci_xrsf-l2-avg1m_g{satellite}_y{year:%Y}"]
    ]


_GFZ = ("kp", "ap", "ssn", "f107")
_GFZ_NOWCAST = ((_plain("gfz", "Kp_ap_Ap_SN_F107_nowcast.txt"), _GFZ),)
_GFZ_ARCHIVE = ((_plain("gfz", "Kp_ap_Ap_SN_F107_since_1932.txt"), _GFZ),)
_SWPC = (
    (_plain("swpc", "products/kyoto-dst.json"), ("dst",)),
    (_plain("swpc", "products/noaa-planetary-k-index.json"), ("kp", "ap")),
    (_plain("swpc", "products/10cm-flux-30-day.json"), ("f107",)),
    (_plain("swpc", "text/daily-solar-indices.txt"), ("c_flares", "m_flares", "x_flares")),
    (_plain("swpc", "json/goes/primary/xrays-7-day.json"), ("xray",)),
)
_ALWAYS = np.inf
PRODUCTS = (
    Product("observed", "observed", _observed, appears=1, due=2, by_default=_ALWAYS),
    Product("final", "observed", _final, appears=1, due=7),
    Product("rapid", "observed", _rapid, appears=1, due=2),
    Product("predicted", "predicted", _predicted, appears=-5, due=0, by_default=2),
    Product("omni2", "drivers", _omni2, "Y", "1963", due=60, by_default=_ALWAYS),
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
    Product("goes", "drivers", _goes, "Y", "2017", due=60),
)
PRODUCT_NAMES = tuple(dict.fromkeys(product.name for product in PRODUCTS))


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
        days = int(min(product.by_default, (now - period.start) / DAY + 1))
        start = max(period.start, now - days * DAY)
        if product.by_default and start <= period.end:
            items += product.items(Period(start, period.end))
    return items
