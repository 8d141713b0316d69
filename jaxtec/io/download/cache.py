"""Downloaded files by date, without the network: the `cache:START..END` form of a path."""

import logging
import os
import re
from pathlib import Path
from typing import Literal

from jaxtec.errors import JaxtecError
from jaxtec.io.download.products import DRIVER_PRODUCTS, current_time, items_of
from jaxtec.io.paths import PathLike, Paths, cache_folder
from jaxtec.times import DAY, Period, parse_time

logger = logging.getLogger(__name__)

Content = Literal["maps", "drivers"]
_SPELLING = re.compile(r"\s*cache:(?:([a-z][a-z0-9-]*)(?::|$))?(.*)", re.IGNORECASE)
_LEAD_IN = 3 * DAY  # the drivers known at a time were measured before it


def resolve(paths: Paths, content: Content) -> list[PathLike]:
    """The paths, with each `cache:[PRODUCT:][START..END]` replaced by its downloaded files."""
    resolved: list[PathLike] = []
    for path in [paths] if isinstance(paths, str | os.PathLike) else paths:
        if match := _SPELLING.fullmatch(os.fspath(path)):
            period = Period.parse(match[2]) if match[2].strip() else None
            resolved += cached_files(period, content, match[1] and match[1].lower())
        else:
            resolved.append(path)
    return resolved


def cached_files(period: Period | None, content: Content, product: str | None = None) -> list[Path]:
    """The best downloaded file for each part of a period, or of all time.

    Maps are observed ones, final before rapid, unless `product` names others.
    """
    start, end = parse_time("1957-01-01"), current_time() + 366 * DAY
    if period:
        start, end = period.start - (content == "drivers") * _LEAD_IN, min(end, period.end)
    names = (product,) if product else DRIVER_PRODUCTS if content == "drivers" else ("observed",)
    items = items_of(names, Period(start, end))
    if product and (product in DRIVER_PRODUCTS) != (content == "drivers"):
        raise JaxtecError(f"cache:{product} does not hold {content}. Use cache:START..END.")

    files = [file for item in items if (file := item.cached())]
    dates = "--start START --end END"
    if period:
        dates = f"--start {str(period.start)[:10]} --end {str(period.end)[:10]}"
    remedy = f"Run: jaxtec download {dates}" + (f" --product {product}" if product else "")
    if not files:
        raise JaxtecError(f"The cache in {cache_folder()} has no such {content}. {remedy}")
    if period and content == "maps" and len(files) < len(items):
        logger.warning("The cache has maps for %d of %d days. %s", len(files), len(items), remedy)
    return files
