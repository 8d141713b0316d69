"""One file over HTTP, with time-outs, bounded retries and a message for each way to fail."""

import fnmatch
import re
import threading
import time
from collections import Counter
from dataclasses import dataclass, field
from email.utils import formatdate, mktime_tz, parsedate_tz
from typing import NamedTuple
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

import urllib3
from urllib3 import exceptions

from jaxtec import __version__
from jaxtec.errors import JaxtecError, NetworkError

PARALLEL = 4
MAX_BYTES = 200_000_000
_MAX_REDIRECTS = 5
_MAX_WAIT = 60  # seconds that a busy server may ask us to wait
_SLOWEST = 20  # time-outs that a whole transfer may last
_GIVE_UP_AFTER = 2 * PARALLEL  # failed files in a row, so that a dead server costs minutes


@dataclass(frozen=True)
class Connection:
    """Where to find the archives, and how long to keep trying."""

    addresses: dict[str, str] = field(default_factory=dict)  # by archive
    timeout: float = 30.0  # seconds of silence
    retries: int = 2
    pause: float = 2.0  # seconds before the first retry; it doubles

    def __post_init__(self) -> None:
        if not (0 < self.timeout <= 3600 and 0 <= self.retries <= 10):
            raise JaxtecError("Give a --timeout of up to 3600 seconds and 0 to 10 --retries.")


class Reply(NamedTuple):
    content: bytes
    modified: float | None  # by the server's clock


class AbsentError(NetworkError):
    """The server has no such file."""


class _PassingError(NetworkError):
    """A failure that another try may cure."""

    def __init__(self, problem: str, wait: float = 0) -> None:
        super().__init__(problem)
        self.wait = wait


class Client:
    """Shares connections between threads, and stops asking a server that keeps failing."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._pools: dict[str | None, urllib3.PoolManager] = {}
        self._failures: Counter[str] = Counter()
        self._lock = threading.Lock()
        self.stopped = threading.Event()

    def close(self) -> None:
        for pool in self._pools.values():
            pool.clear()

    def get(self, archive: str, url: str, newer_than: float | None = None) -> Reply | None:
        """The file, or None if it has not changed since `newer_than`."""
        if "*" in url.rpartition("/")[2]:
            url = self._newest_version(archive, url)
        if self._failures[archive] >= _GIVE_UP_AFTER:
            raise NetworkError(f"{url}: not tried, because this server keeps failing")
        tries = 0
        while True:
            tries += 1
            try:
                reply = self._get_once(url, newer_than)
            except _PassingError as error:
                wait = max(error.wait, min(self._connection.pause * 2 ** (tries - 1), _MAX_WAIT))
                if tries > self._connection.retries or wait > _MAX_WAIT or self.stopped.wait(wait):
                    self._failures[archive] += 1
                    raise NetworkError(f"{url}: {error} (tries: {tries})") from None
            else:
                self._failures[archive] = 0
                return reply

    def _newest_version(self, archive: str, url: str) -> str:
        folder, _, pattern = url.rpartition("/")
        index = self.get(archive, f"{folder}/")
        words = re.findall(r"[\w.-]+", index.content.decode("latin-1") if index else "")
        names = fnmatch.filter(words, pattern)
        if not names:
            raise AbsentError(f"{url}: not in the folder's index")
        return f"{folder}/" + max(names, key=lambda name: [*map(int, re.findall(r"\d+", name))])

    def _pool(self, url: str) -> urllib3.PoolManager:
        parts = urlsplit(url)
        proxy = None if proxy_bypass(parts.netloc) else getproxies().get(parts.scheme)
        with self._lock:
            if proxy not in self._pools:
                self._pools[proxy] = _new_pool(proxy)
            return self._pools[proxy]

    def _get_once(self, url: str, newer_than: float | None) -> Reply | None:
        headers = {"User-Agent": f"jaxtec/{__version__}"}
        if newer_than is not None:
            headers["If-Modified-Since"] = formatdate(newer_than, usegmt=True)
        only_redirects = urllib3.Retry(
            None, 0, 0, _MAX_REDIRECTS, other=0, respect_retry_after_header=False
        )
        try:
            response = self._pool(url).request(
                "GET",
                url,
                headers=headers,
                retries=only_redirects,
                timeout=self._connection.timeout,
                preload_content=False,
            )
            with response:
                if response.status == 304 and newer_than is not None:
                    return None
                _require_success(url, response)
                modified = parsedate_tz(response.headers.get("Last-Modified", ""))
                return Reply(self._read(url, response), mktime_tz(modified) if modified else None)
        except exceptions.HTTPError as error:
            raise _PassingError(self._explain(getattr(error, "reason", None) or error)) from None

    def _read(self, url: str, response: urllib3.BaseHTTPResponse) -> bytes:
        deadline = time.monotonic() + _SLOWEST * self._connection.timeout
        content = bytearray()
        while chunk := response.read1(1 << 18):
            content += chunk
            if len(content) > MAX_BYTES:
                raise NetworkError(f"{url}: larger than the limit of {MAX_BYTES // 10**6} MB")
            if time.monotonic() > deadline or self.stopped.is_set():
                raise _PassingError("the transfer was too slow; a longer --timeout allows more")
        return bytes(content)

    def _explain(self, error: Exception) -> str:
        match error:
            case exceptions.NameResolutionError():
                return "the server's name was not found"
            case exceptions.NewConnectionError():
                return "could not connect to the server"
            case exceptions.TimeoutError():
                return f"the server stalled: timed out after {self._connection.timeout:g} s"
            case exceptions.ProtocolError():
                return "the transfer was cut short"
        return str(error)


def _new_pool(proxy: str | None) -> urllib3.PoolManager:
    if proxy is None:
        return urllib3.PoolManager(maxsize=PARALLEL)
    parts = urllib3.util.parse_url(proxy if "://" in proxy else f"http://{proxy}")
    login = urllib3.make_headers(proxy_basic_auth=parts.auth and unquote(parts.auth))
    return urllib3.ProxyManager(parts.url, proxy_headers=login, maxsize=PARALLEL)


def _require_success(url: str, response: urllib3.BaseHTTPResponse) -> None:
    status = response.status
    if status in (403, 404, 410):  # object stores and Kyoto answer 403 for a missing file
        raise AbsentError(f"{url}: {'refused' if status == 403 else 'not found'} (HTTP {status})")
    if status == 429 or status >= 500:
        asked = response.headers.get("Retry-After", "")
        problem = "too many requests" if status == 429 else "the server failed"
        raise _PassingError(f"{problem} (HTTP {status})", int(asked) if asked.isdecimal() else 0)
    if status != 200:
        problem = "the server wants a login" if status == 401 else "unexpected answer"
        raise NetworkError(f"{url}: {problem} (HTTP {status})")
