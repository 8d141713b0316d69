"""Which file supplies each epoch, and which files may not be joined at all."""

import logging
from collections import Counter
from typing import NamedTuple, Self

import numpy as np

from jaxtec.errors import JaxtecError
from jaxtec.io.maps.cache import MapFile
from jaxtec.io.maps.finding import listed
from jaxtec.io.maps.products import KINDS
from jaxtec.times import DAY

log = logging.getLogger(__name__)


class Picks(NamedTuple):
    """Some maps, each as its epoch, the number of its file, and its row there."""

    times: np.ndarray
    files: np.ndarray
    rows: np.ndarray

    def take(self, which: np.ndarray | slice) -> Self:
        return type(self)(*(column[which] for column in self))

    def best(self) -> Self:
        """In order of time, with each epoch taken from the file with the lowest number."""
        order = np.lexsort((self.files, self.times))
        return self.take(order[np.unique(self.times[order], return_index=True)[1]])


def ranked(files: list[MapFile]) -> list[MapFile]:
    """Best first: final before rapid, the newer forecast, the later start, the longer file."""

    def rank(file: MapFile) -> tuple[int, int, int, int, str]:
        product, times, made = file.contents.product, file.contents.times, file.contents.provenance
        origin = made.origin.astype(int) if made else 0
        start = times.min().astype(int)
        return KINDS.index(product.kind), -origin, -start, -len(times), file.path.name

    return sorted(files, key=rank)


def choose(files: list[MapFile]) -> tuple[Picks, Picks]:
    """From ranked files, the map of each epoch, and the 24:00 maps that lost to the next day's."""
    epochs = [file.contents.times for file in files]
    numbers = np.repeat(np.arange(len(files)), [len(times) for times in epochs])
    rows = np.concatenate([np.arange(len(times)) for times in epochs])
    every = Picks(np.concatenate(epochs), numbers, rows)
    starts, ends = np.array([(times.min(), times.max()) for times in epochs]).T

    # Hourly rapid maps must not slip in between a day's 2-hourly final ones.
    final = np.array([file.contents.product.kind == "final" for file in files])
    spans = final & (starts < ends) & (ends - starts <= DAY)
    begun = np.searchsorted(np.sort(starts[spans]), every.times, "left")
    ended = np.searchsorted(np.sort(ends[spans]), every.times, "right")
    offered = every.take(final[numbers] | (begun == ended))
    chosen = offered.best()

    winners = chosen.take(np.searchsorted(chosen.times, offered.times))
    closes = (offered.times == ends[offered.files]) & (starts < ends)[offered.files]
    _note_rivals(files, offered.take(~closes), winners.take(~closes))
    midnight = offered.times == offered.times.astype("datetime64[D]")
    return chosen, offered.take(closes & midnight & (starts[winners.files] == offered.times)).best()


def require_one_product_a_day(files: list[MapFile]) -> None:
    families = {file.contents.product.family: file for file in files}
    if len(families) == 1:
        return
    observed = [file for file in families.values() if file.contents.product.observed]
    others = [file for file in families.values() if file not in observed]
    if observed and others:
        raise JaxtecError(
            f"{_named(others[0])} is not an observation, and {_named(observed[0])} is. "
            f"{_remedy('observed', others[0].contents.product.family)}"
        )
    owners: dict[int, MapFile] = {}
    for file in files:
        for day in _days_of(file).tolist():
            owner = owners.setdefault(day, file)
            pair = owner.contents.product.family, file.contents.product.family
            if pair[0] != pair[1]:
                raise JaxtecError(
                    f"Two products cover {day}: {_named(owner)} and {_named(file)}. "
                    + _remedy(*pair)
                )


def note_mixtures(files: list[MapFile], chosen: Picks) -> None:
    counts: Counter[str] = Counter()
    for file, count in zip(files, np.bincount(chosen.files).tolist(), strict=False):
        counts[str(file.contents.product)] += count
    if len(+counts) > 1:
        shares = ", ".join(f"{count:,} {name}" for name, count in (+counts).items())
        log.warning(f"The maps come from more than one product: {shares}.")
    elif len({file.contents.product for file in files}) > 1:
        log.info("Final maps replace the rapid ones.")


def _note_rivals(files: list[MapFile], offered: Picks, winners: Picks) -> None:
    """Two versions of one product, or two products that nothing tells apart."""
    lost = offered.files != winners.files
    pairs = zip(*offered.take(lost)[1:], *winners.take(lost)[1:], strict=True)
    rivals = {
        f"{files[best].path} over {files[other].path}"
        for other, other_row, best, best_row in pairs
        if files[best].checksums[best_row] != files[other].checksums[other_row]
        and files[best].contents.product == files[other].contents.product
        and not files[best].contents.provenance
    }
    if rivals:
        log.warning(f"Files differ on the same epochs. Preferring {listed(sorted(rivals))}.")


def _days_of(file: MapFile) -> np.ndarray:
    """The UT days that a file covers. A closing 24:00 map belongs to the day that it ends."""
    times = file.contents.times
    closing = (times == times.max()) & (len(times) > 1)
    return np.unique((times - closing * np.timedelta64(1, "s")).astype("datetime64[D]"))


def _named(file: MapFile) -> str:
    return f"{file.path} ({file.contents.product})"


def _remedy(one: str, other: str) -> str:
    return f"Choose by writing the path as only:{one}:PATH or only:{other}:PATH."
