"""Bringing the cache up to date, several files at a time."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from multiprocessing.pool import ThreadPool
from pathlib import Path

from tqdm import tqdm

from jaxtec.errors import NetworkError
from jaxtec.io.download.addresses import base_addresses
from jaxtec.io.download.admission import Receipt, admit
from jaxtec.io.download.products import Item, Source
from jaxtec.io.download.transfer import PARALLEL, AbsentError, Client, Connection


@dataclass(frozen=True)
class Outcome:
    """What the cache holds of an item after an attempt to fetch it."""

    item: Item
    file: Path | None
    fresh: bool  # whether its content is new to the cache
    errors: tuple[NetworkError, ...]  # from each address that was tried before it, or in vain

    @property
    def failure(self) -> str | None:
        """What went wrong, unless the server only lacked files."""
        return next((str(e) for e in self.errors if not isinstance(e, AbsentError)), None)

    @property
    def problem(self) -> str:
        return f"{self.item}: {self.failure or '; '.join(map(str, self.errors[:2]))}"


def fetch(items: Sequence[Item], connection: Connection) -> list[Outcome]:
    """Fetches each item from its best source. A progress bar shows on a terminal only."""
    bases = base_addresses(connection.addresses, connection.mirror)
    # Unlike an executor's, these threads do not hold up Ctrl-C while a server stalls.
    with closing(Client(connection)) as client, ThreadPool(PARALLEL) as threads:
        outcomes = threads.imap(partial(_fetch_item, client, bases), items)
        bar = tqdm(outcomes, "Downloading", len(items), leave=False, unit="file", disable=None)
        return list(bar)


def _fetch_item(client: Client, bases: dict[str, str], item: Item) -> Outcome:
    errors: list[NetworkError] = []
    for source in item.sources:
        held = Receipt.of(source.file)
        if held and not source.changes:
            return Outcome(item, source.file, False, tuple(errors))
        for url in item.addresses(source, bases[source.archive]):
            try:
                fresh = _update(client, item, source, url, held)
            except NetworkError as error:
                errors.append(error)
                if not isinstance(error, AbsentError):
                    break
            else:
                return Outcome(item, source.file, fresh, tuple(errors))
        if held:
            if item.product.kind == "drivers":  # unlike predictions, these should never vanish
                errors.append(NetworkError(f"{errors.pop()}; the cached copy stays"))
            return Outcome(item, source.file, False, tuple(errors))
    return Outcome(item, None, False, tuple(errors))


def _update(client: Client, item: Item, source: Source, url: str, held: Receipt | None) -> bool:
    url = client.newest_version(source.archive, url)
    reply = client.get(source.archive, url, held.conditions if held and held.url == url else {})
    return reply is not None and admit(reply, url, item, source.file, held)
