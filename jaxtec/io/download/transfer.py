"""One file over HTTP, with time-outs, bounded retries and a message for each way to fail."""

import fnmatch
import re
import threading
import time
from collections import Counter
from dataclasses import dataclass, field
from email.utils import mktime_tz, parsedate_tz
from typing import NamedTuple
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

import urllib3
from urllib3 import exceptions

from jaxtec import __version__
from jaxtec.errors import JaxtecError, NetworkError

PARALLEL = 4
MAX_BYTES = 200_000_000
FIRST_PAUSE = 1.0  # seconds before the first retry; it doubles
_MAX_REDIRECTS = 5
_MAX_WAIT = 60  # seconds that a busy server may ask us to wait
SLOWEST = 20  # time-outs that a whole transfer may last
_STRIKES = 2 * PARALLEL  # failed files in a row after which a server is left alone
_SETTLED = 60  # seconds of age from which a date tells a file from its successor (RFC 9110)


@dataclass(frozen=True)
class Connection:
    """Where to find the archives, and how long to keep trying."""

    addresses: dict[str, str] = field(default_factory=dict)  # by archive
    mirror: str | None = None  # one host for all archives
    timeout: float = 20.0  # seconds of silence
    retries: int = 2

    def __post_init__(self) -> None:
        if not (0 < self.timeout <= 3600 and 0 <= self.retries <= 10):
            raise JaxtecError("Give a --timeout of up to 3600 seconds and 0 to 10 --retries.")


class Reply(NamedTuple):
    content: bytes
    conditions: dict[str, str]  # headers that ask for it again only if it has changed


class AbsentError(NetworkError):
    """The server has no such file."""


class _PassingError(NetworkError):
    """A failure that another try may cure."""

    def __init__(self, problem: str, wait: float = 0, strikes: int = 1) -> None:
        super().__init__(problem)
        self.wait, self.strikes = wait, strikes


class Client:
    """Shares connections between threads, and stops asking a server that keeps failing."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._pools: dict[str | None, urllib3.PoolManager] = {}
        self._strikes: Counter[str] = Counter()
        self._lock = threading.Lock()
        self._stopped = threading.Event()

    def close(self) -> None:
        self._stopped.set()
        for pool in self._pools.values():
            pool.clear()

    def get(self, archive: str, url: str, conditions: dict[str, str]) -> Reply | None:
        """The file, or None if it has not changed since the reply that gave these conditions."""
        if self._strikes[archive] >= _STRIKES:
            raise NetworkError(f"{url}: not tried, because this server keeps failing")
        tries = 0
        while True:
            tries += 1
            try:
                reply = self._get_once(url, conditions)
            except _PassingError as error:
                wait = max(error.wait, min(FIRST_PAUSE * 2 ** (tries - 1), _MAX_WAIT))
                hopeless = wait > _MAX_WAIT or self._strikes[archive] >= _STRIKES
                if tries > self._connection.retries or hopeless or self._stopped.wait(wait):
                    with self._lock:
                        self._strikes[archive] += error.strikes
                    raise NetworkError(f"{url}: {error} (tries: {tries})") from None
            else:
                self._strikes[archive] = 0
                return reply

    def newest_version(self, archive: str, url: str) -> str:
        """The address with any `*` in its name replaced by the highest version in its folder."""
        folder, _, pattern = url.rpartition("/")
        if "*" not in pattern:
            return url
        index = self.get(archive, f"{folder}/", {})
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

    def _get_once(self, url: str, conditions: dict[str, str]) -> Reply | None:
        only_redirects = urllib3.Retry(
            None, 0, 0, _MAX_REDIRECTS, other=0, respect_retry_after_header=False
        )
        try:
            response = self._pool(url).request(
                "GET",
                url,
                headers={"User-Agent": f"jaxtec/{__version__}", **conditions},
                retries=only_redirects,
                timeout=self._connection.timeout,
                preload_content=False,
                decode_content=False,
            )
            with response:
                if response.status == 304 and conditions:
                    return None
                _require_success(url, response)
                return Reply(self._read(url, response), _conditions(response))
        except NetworkError:
            raise
        except (exceptions.HTTPError, ValueError) as error:  # the latter from a garbled header
            raise self._explain(getattr(error, "reason", None) or error) from None

    def _read(self, url: str, response: urllib3.BaseHTTPResponse) -> bytes:
        deadline = time.monotonic() + SLOWEST * self._connection.timeout
        content = bytearray()
        while chunk := response.read1(1 << 18):
            content += chunk
            if len(content) > MAX_BYTES:
                raise NetworkError(f"{url}: larger than the limit of {MAX_BYTES // 10**6} MB")
            if time.monotonic() > deadline or self._stopped.is_set():
                raise _PassingError("the transfer was too slow; a longer --timeout allows more")
        return bytes(content)

    def _explain(self, error: Exception) -> _PassingError:
        match error:
            case exceptions.NameResolutionError():
                return _PassingError("the server's name was not found", strikes=2)
            case exceptions.NewConnectionError():
                return _PassingError("could not connect to the server", strikes=2)
            case exceptions.TimeoutError():
                silence = self._connection.timeout
                return _PassingError(
                    f"the server stalled: timed out after {silence:g} s", strikes=2
                )
            case exceptions.ProtocolError():
                return _PassingError("the transfer was cut short")
        return _PassingError(str(error))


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
        problem = f"{'too many requests' if status == 429 else 'the server failed'} (HTTP {status})"
        if (wait := _retry_after(response)) > _MAX_WAIT:
            raise _PassingError(f"{problem}; it asks for a pause of {wait:.0f} s", wait, _STRIKES)
        raise _PassingError(problem, wait)
    if status != 200:
        problem = "the server wants a login" if status == 401 else "unexpected answer"
        raise NetworkError(f"{url}: {problem} (HTTP {status})")


def _retry_after(response: urllib3.BaseHTTPResponse) -> float:
    try:
        return urllib3.Retry().get_retry_after(response) or 0
    except exceptions.InvalidHeader:
        return 0


def _conditions(response: urllib3.BaseHTTPResponse) -> dict[str, str]:
    headers = response.headers
    if "Content-Length" not in headers and "Transfer-Encoding" not in headers:
        return {}  # a cut would have gone unnoticed, so ask for all of it next time
    if "ETag" in headers:
        return {"If-None-Match": headers["ETag"]}
    modified, sent = (parsedate_tz(headers.get(name, "")) for name in ("Last-Modified", "Date"))
    if modified and sent and mktime_tz(sent) - mktime_tz(modified) >= _SETTLED:
        return {"If-Modified-Since": headers["Last-Modified"]}
    return {}
