"""A server on this machine, laid out like the archives, and made-up files to put on it."""

import gzip
import os
import threading
import time
import zlib
from contextlib import contextmanager, suppress
from datetime import date, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

CODE = "/download/CODE"
OMNI2 = "/pub/data/omni/low_res_omni"
LAT, LON = np.arange(87.5, -88, -17.5), np.arange(-180, 181, 30.0)
RMS = 1.7


def tec_at(time, lat=LAT, lon=LON):
    """A crest that follows the Sun and grows from day to day, in whole tenths of a TECU."""
    hours = (np.datetime64(time, "h") - np.datetime64("2000-01-01T00")).astype(int)
    sun = 1 - np.cos(np.radians(lon + 15 * (hours % 24)))
    return np.round(np.outer(np.cos(np.radians(lat)), sun) * (10 + hours // 24 % 7), 1)


def ionex(day, hours=range(25), closing=0.0, lat=LAT, lon=LON):
    """One day of `tec_at`, with `closing` TECU more in its last map."""

    def record(text, label):
        return f"{text:60}{label:20}"

    def epoch(moment):
        return "".join(f"{part:6d}" for part in moment.timetuple()[:6])

    times = [datetime.fromisoformat(str(day)) + timedelta(hours=hour) for hour in hours]
    columns = f"{lon[0]:6.1f}{lon[-1]:6.1f}{lon[1] - lon[0]:6.1f}"
    lines = [
        record("     1.0            IONOSPHERE MAPS     GNSS", "IONEX VERSION / TYPE"),
        record("ADDNEQ2 V5.5        AIUB", "PGM / RUN BY / DATE"),
        record(epoch(times[0]), "EPOCH OF FIRST MAP"),
        record(epoch(times[-1]), "EPOCH OF LAST MAP"),
        record(f"{(times[1] - times[0]).seconds:6d}", "INTERVAL"),
        record(f"{len(times):6d}", "# OF MAPS IN FILE"),
        record("  6371.0", "BASE RADIUS"),
        record("     2", "MAP DIMENSION"),
        record("   450.0 450.0   0.0", "HGT1 / HGT2 / DHGT"),
        record(f"  {lat[0]:6.1f}{lat[-1]:6.1f}{lat[1] - lat[0]:6.1f}", "LAT1 / LAT2 / DLAT"),
        record(f"  {columns}", "LON1 / LON2 / DLON"),
        record("    -1", "EXPONENT"),
        record("", "END OF HEADER"),
    ]
    for kind in ("TEC", "RMS"):
        for number, moment in enumerate(times, 1):
            values = tec_at(moment, lat, lon) + closing * (moment == times[-1])
            tenths = np.rint(10 * (values if kind == "TEC" else values * 0 + RMS)).astype(int)
            lines += [record(f"{number:6d}", f"START OF {kind} MAP")]
            lines += [record(epoch(moment), "EPOCH OF CURRENT MAP")]
            for latitude, row in zip(lat, tenths.tolist(), strict=True):
                lines += [record(f"  {latitude:6.1f}{columns} 450.0", "LAT/LON1/LON2/DLON/H")]
                text = "%5d" * len(row) % tuple(row)
                lines += [text[start : start + 80] for start in range(0, len(text), 80)]
            lines += [record(f"{number:6d}", f"END OF {kind} MAP")]
    return "\n".join([*lines, record("", "END OF FILE"), ""]).encode()


def long_name(solution, day):
    return f"COD0OPS{solution}_{date.fromisoformat(str(day)):%Y%j}0000_01D_01H_GIM.INX.gz"


def omni2(year, hours=48, dst=-20):
    rows = (
        [year, 1 + hour // 24, hour % 24, *[1] * 37, dst, *[1] * 9, 150.0, *[1] * 4]
        for hour in range(hours)
    )
    return "".join(" ".join(map(str, row)) + "\n" for row in rows).encode()


def reply(status, body=b"", length=None, **headers):
    """A way to answer a request. A `length` of 0 leaves out Content-Length."""

    def answer(request):
        request.send_response(status)
        for name, value in headers.items():
            request.send_header(name.replace("_", "-"), value)
        if length != 0:
            request.send_header("Content-Length", str(length or len(body)))
        request.end_headers()
        request.wfile.write(body)

    return answer


def stall(request):
    request.server.closing.wait(10)


def drip(request):
    reply(200, length=10**6)(request)
    while not request.server.closing.is_set():
        request.wfile.write(b" ")
        time.sleep(0.005)


class Archives(ThreadingHTTPServer):
    """`files` holds bytes or an answer by path; `first` holds answers to give once, before it."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Request)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.first, self.asked, self.sent = {}, {}, [], []
        self.closing = threading.Event()

    def publish(self, solution, day, **options):
        folder = {"FIN": f"{str(day)[:4]}/", "RAP": ""}.get(solution, "IONO/PRD/")
        path = f"{CODE}/{folder}{long_name(solution, day)}"
        self.files[path] = gzip.compress(ionex(day, **options), 1, mtime=0)
        return path


class _Request(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.asked.append(self.path)
        once = server.first.get(self.path)
        answer = once.pop(0) if once else server.files.get(self.path, reply(404))
        if isinstance(answer, bytes):
            tag = f'"{zlib.crc32(answer)}"'
            if self.headers["If-None-Match"] == tag:
                answer = reply(304)
            else:
                server.sent.append(self.path)
                answer = reply(200, answer, ETag=tag)
        with suppress(ConnectionError):
            answer(self)

    def log_message(self, *_):
        pass


@contextmanager
def serving(monkeypatch, cache):
    """Runs a server that stands in for every archive, with an empty cache."""
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or (name.startswith("JAXTEC_") and "URL" in name):
            monkeypatch.delenv(name)
    with Archives() as server:
        monkeypatch.setenv("JAXTEC_MIRROR_URL", server.url)
        monkeypatch.setenv("JAXTEC_CACHE", str(cache))
        monkeypatch.setattr("jaxtec.io.download.transfer.FIRST_PAUSE", 0.001)
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
