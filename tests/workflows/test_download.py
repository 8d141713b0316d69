import gzip
import json
import socket
import threading
import zlib
from email.utils import formatdate
from pathlib import Path

import ncompress
import numpy as np
import pytest
import xarray as xr

import jaxtec
from jaxtec.cli import main
from jaxtec.io.download.addresses import base_addresses
from tests.workflows.loopback import (
    CODE,
    OMNI2,
    drip,
    ionex,
    long_name,
    omni2,
    reply,
    serving,
    stall,
    tec_at,
)

DAY = "2024-03-05"
LOGIN = b"<!DOCTYPE html>\n<html><title>Earthdata Login</title></html>"


@pytest.fixture(autouse=True)
def server(monkeypatch, tmp_path):
    with serving(monkeypatch, tmp_path) as server:
        yield server


@pytest.fixture
def download(capsys):
    def run(product="observed", start=DAY, end=None, *options):
        words = ["download", "--start", start, "--end", end or start, "--json", *options]
        code = main(words + (["--product", product] if product else []))
        out, err = capsys.readouterr()
        report = json.loads(out or "{}")
        return code, [Path(file).name for file in report.get("new", [])], err

    return run


def cached(folder):
    return sorted(file.name for file in (folder / "downloads").rglob("*") if file.is_file())


def test_finals_of_both_naming_eras_open_by_date(server, download):
    server.files[f"{CODE}/2022/CODG3300.22I.Z"] = ncompress.compress(ionex("2022-11-26"))
    server.publish("FIN", "2022-11-27")
    names = ["CODG3300.22I.Z", "COD0OPSFIN_20223310000_01D_01H_GIM.INX.gz"]
    assert download("final", "2022-11-26", "2022-11-27") == (0, names, "")
    assert jaxtec.open_maps("cache:2022-11-26..2022-11-27").sizes["time"] == 49
    maps = jaxtec.open_maps("cache:2022-11-27")
    np.testing.assert_allclose(maps[5], tec_at("2022-11-27T05"), atol=1e-4)

    server.asked.clear()
    assert download("final", "2022-11-26", "2022-11-27") == (0, [], "")
    assert not server.asked


@pytest.mark.parametrize(
    ("product", "day", "path"),
    [
        ("rapid", "2019-04-05", "CORG0950.19I"),
        ("rapid", DAY, "COD0OPSRAP_20240650000_01D_01H_GIM.INX.gz"),
        ("predicted", "2019-04-05", "COPG0950.19I"),
        ("predicted", DAY, "IONO/PRD/COD0OPSPRD_20240650000_01D_01H_GIM.INX.gz"),
        ("predicted", "2026-10-01", "IONO/PRD/COD0OPSP1D_20262740000_01D_01H_GIM.INX.gz"),
    ],
)
def test_rapid_and_predicted_names(server, download, product, day, path):
    server.files[f"{CODE}/{path}"] = ionex(day)
    assert download(product, day, day, "--now", "2026-10-05")[:2] == (0, [Path(path).name])
    assert jaxtec.open_maps(f"cache:{product}:{day}").sizes["time"] == 25


def test_predictions_are_not_among_the_observed_maps(server, download):
    server.publish("PRD", DAY)
    assert download("predicted")[0] == 0
    with pytest.raises(jaxtec.JaxtecError, match=f"jaxtec download --start {DAY} --end {DAY}"):
        jaxtec.open_maps(f"cache:{DAY}")


def test_a_mirror_with_daily_folders_and_gzip_named_z(server, download):
    server.files["/ionex/2019/095/codg0950.19i.Z"] = gzip.compress(ionex("2019-04-05"))
    address = f"code={server.url}/ionex/{{yyyy}}/{{ddd}}/"
    assert download("final", "2019-04-05", None, "--address", address)[:2] == (
        0,
        ["CODG0950.19I.Z"],
    )


def test_a_final_supersedes_the_rapid_which_is_kept(server, download):
    rapid = server.publish("RAP", DAY, closing=5)
    assert download()[:2] == (0, [long_name("RAP", DAY)])
    assert download()[:2] == (0, [])
    del server.files[rapid]
    server.publish("FIN", DAY)
    assert download()[:2] == (0, [long_name("FIN", DAY)])
    best, kept = (jaxtec.open_maps(f"cache:{name}{DAY}")[-1] for name in ("", "rapid:"))
    np.testing.assert_allclose(kept - best, 5, atol=1e-4)


def test_a_changed_driver_file_is_refreshed_and_an_unchanged_one_is_not_sent(server, download):
    path = f"{OMNI2}/omni2_2024.dat"
    server.files[path] = omni2(2024)
    assert download("omni2")[:2] == (0, ["omni2_2024.dat"])
    assert download("omni2")[:2] == (0, [])
    assert server.sent == [path]
    server.files[path] = omni2(2024, dst=-75)
    assert download("omni2")[:2] == (0, ["omni2_2024.dat"])
    assert jaxtec.open_drivers("cache:2024-01-02").dst[0] == -75


@pytest.mark.parametrize(("age", "trusted"), [(3600, True), (0, False)])
def test_a_date_is_trusted_only_once_the_file_has_settled(server, download, age, trusted):
    modified, conditions = formatdate(np.datetime64("now").astype(int) - age, usegmt=True), []

    def answer(request):
        conditions.append(request.headers["If-Modified-Since"])
        reply(200, omni2(2024), Last_Modified=modified)(request)

    server.files[f"{OMNI2}/omni2_2024.dat"] = answer
    assert [download("omni2")[:2] for _ in range(2)] == [(0, ["omni2_2024.dat"]), (0, [])]
    assert conditions == [None, modified if trusted else None]


@pytest.mark.parametrize("fault", [reply(200, LOGIN), reply(200, omni2(2024, 20), 0), reply(404)])
def test_a_failed_refresh_keeps_the_cached_copy(server, download, fault):
    path = f"{OMNI2}/omni2_2024.dat"
    server.files[path] = omni2(2024)
    download("omni2")
    server.files[path] = fault
    code, new, message = download("omni2")
    assert (code, new) == (4, []) and server.url + path in message and "copy stays" in message
    assert jaxtec.open_drivers("cache:2024-01-02").dst.count() == 48


def test_a_cut_between_rows_is_not_taken_for_the_servers_version(server, download):
    path = f"{OMNI2}/omni2_2024.dat"
    whole = server.files[path] = omni2(2024)
    server.first[path] = [reply(200, omni2(2024, 20), 0, ETag=f'"{zlib.crc32(whole)}"')]
    assert [download("omni2")[1] for _ in range(2)] == [["omni2_2024.dat"]] * 2


WHOLE = gzip.compress(ionex(DAY))
FAULTS = {
    "cut short": reply(200, WHOLE[:500], len(WHOLE)),
    "cut short or damaged": reply(200, WHOLE[:500], 0),
    "not a usable file": reply(200, ncompress.compress(ionex(DAY))[:3000]),
    "web page": reply(200, LOGIN),
    "a login": reply(302, Location="/login"),
    "wants a login": reply(401),
    "HTTP 404": reply(404),
    "HTTP 429": reply(429),
    "pause of 3600 s": reply(429, Retry_After="3600"),
    "HTTP 503": reply(503, Retry_After="soon"),
    "stalled": stall,
    "too slow": drip,
    "too many redirects": reply(302, Location=long_name("FIN", DAY)),
    "2024-03-06 00:00 to 2024-03-07 00:00": reply(200, ionex("2024-03-06")),
    "2024-03-05 00:00 to 2024-03-05 11:00": reply(200, ionex(DAY, range(12))),
    "empty": reply(200),
    "Invalid IPv6": reply(302, Location="http://["),
}


@pytest.mark.parametrize("words", FAULTS)
def test_a_fault_is_explained_caches_nothing_and_heals(
    server, download, tmp_path, monkeypatch, words
):
    monkeypatch.setattr("jaxtec.io.download.transfer.SLOWEST", 0.02 if words == "too slow" else 20)
    path = server.publish("FIN", DAY)
    server.files |= {path: FAULTS[words], "/login": LOGIN}
    timeout = "0.1" if words == "stalled" else "5"
    code, _, message = download("final", DAY, DAY, "--timeout", timeout, "--retries", "1")
    assert code == 4 and words in message and server.url + path in message
    assert str(tmp_path) not in message and not cached(tmp_path)
    assert server.asked.count(path) <= (12 if "redirects" in words else 2)
    server.publish("FIN", DAY)
    assert download("final") == (0, [long_name("FIN", DAY)], "")


def test_passing_faults_and_redirects_are_ridden_out(server, download):
    path = server.publish("FIN", DAY)
    server.files |= {"/bucket": server.files[path], "/hop": reply(307, Location="/bucket")}
    server.files[path] = reply(301, Location=f"{server.url}/hop")
    server.first[path] = [reply(429, Retry_After="0"), FAULTS["cut short"]]
    assert download("final") == (0, [long_name("FIN", DAY)], "")


def test_one_bad_day_does_not_stop_the_others(server, download):
    paths = [server.publish("FIN", f"2024-03-0{day}") for day in range(1, 6)]
    server.files[paths[1]] = reply(500)
    code, new, message = download("observed", "2024-03-01", DAY)
    assert code == 4 and len(new) == 4 and message.count("http://") == 1


def test_an_oversized_file_is_refused(server, download, monkeypatch):
    monkeypatch.setattr("jaxtec.io.download.transfer.MAX_BYTES", 1000)
    server.publish("FIN", DAY)
    code, _, message = download("final")
    assert code == 4 and "larger than the limit" in message


def test_a_failing_server_is_left_alone(server, download):
    for day in np.arange("2024-01-01", "2024-03-01", dtype="datetime64[D]"):
        server.files[f"{CODE}/2024/{long_name('FIN', day)}"] = reply(500)
    code, _, message = download("final", "2024-01-01", "2024-02-29", "--retries", "0")
    assert code == 4 and len(server.asked) <= 12 and "and 52 more" in message


def test_a_refused_connection(download):
    with socket.socket() as silent:  # ours, and not listening
        silent.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{silent.getsockname()[1]}"
        code, _, message = download("final", DAY, DAY, "--mirror", address)
    assert code == 4 and "could not connect" in message and address in message


def test_the_users_proxy_is_used(server, download, monkeypatch):
    monkeypatch.setenv("http_proxy", server.url)
    path = server.publish("FIN", DAY)
    server.files[server.url + path] = server.files.pop(path)  # a proxy is asked for whole URLs
    assert download("final") == (0, [long_name("FIN", DAY)], "")


def test_files_come_in_parallel(server, download):
    together = threading.Barrier(4, timeout=20)

    def waiting(content):
        return lambda request: (together.wait(), reply(200, content)(request))

    for day in range(1, 5):
        path = server.publish("FIN", f"2024-03-0{day}")
        server.files[path] = waiting(server.files[path])
    assert download("final", "2024-03-01", "2024-03-04", "--retries", "0")[0] == 0


def test_a_file_damaged_in_the_cache_is_fetched_again(server, download, tmp_path):
    server.publish("FIN", DAY)
    download()
    next(tmp_path.rglob("COD*.gz")).write_bytes(WHOLE[:100])
    assert download()[:2] == (0, [long_name("FIN", DAY)])


def test_the_progress_bar_shows_on_a_terminal(server, download, monkeypatch):
    server.publish("FIN", DAY)
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    assert "Downloading" in download()[2]


def test_a_plain_download_tells_unpublished_from_missing(server, download):
    server.publish("RAP", "2024-03-04")
    server.publish("PRD", "2024-03-06")
    server.files[f"{OMNI2}/omni2_2024.dat"] = omni2(2024)
    now = ("--now", "2024-03-06T00:30")
    code, new, message = download(None, "2024-03-04", "2024-03-31", *now)
    assert code == 0 and len(new) == 3
    assert f"Not published yet:\n  observed {DAY}" in message and "kyoto-dst.json" in message
    code, _, message = download(None, "2024-03-01", "2024-03-31", *now)
    assert code == 4 and "Could not download:\n  observed 2024-03-01" in message


def test_goes_x_rays_are_taken_in_their_newest_version(server, download, tmp_path):
    minutes = np.arange("2022-03-01", "2022-03-04", dtype="datetime64[m]").astype("datetime64[ns]")
    flux, flag = np.full(len(minutes), 4e-7, np.float32), np.zeros(len(minutes), np.uint8)
    goes = xr.Dataset(
        {"xrsb_flux": ("time", flux), "xrsb_flag": ("time", flag)},
        {"time": minutes},
        {"platform": "g16"},
    )
    goes.time.encoding = {"units": "seconds since 2000-01-01T12:00:00", "dtype": "float64"}
    goes.to_netcdf(tmp_path / "goes.nc", engine="h5netcdf")
    folder = "/platforms/solar-space-observing-satellites/goes/goes16/l2/data/xrsf-l2-avg1m_science"
    names = [f"sci_xrsf-l2-avg1m_g16_y2022_v2-{version}.nc" for version in ("2-1", "10-0", "9-0")]
    server.files[f"{folder}/"] = "".join(f'<a href="{name}">x</a>' for name in names).encode()
    whole = server.files[f"{folder}/{names[1]}"] = (tmp_path / "goes.nc").read_bytes()
    server.first[f"{folder}/{names[1]}"] = [reply(200, whole[:9000], 0)]
    assert download("goes", "2022-03-02")[0] == 4
    assert download("goes", "2022-03-02") == (0, ["sci_xrsf-l2-avg1m_g16_y2022.nc"], "")
    xray = jaxtec.open_drivers("cache:2022-03-02").xray
    assert xray.sel(time="2022-03-02T12") == pytest.approx(4e-7)


def test_real_driver_files_reach_the_cache(server, download, data):
    dsd = "/stp/space-weather/swpc-products/annual_reports/daily_solar_indices_summaries"
    for product, day, path, file in [
        ("omni2", "2023-04-24", f"{OMNI2}/omni2_2023.dat", "omni2/omni2_2023.dat"),
        ("dsd", "2014-06-01", f"{dsd}/daily_solar_data/2014_DSD.txt", "swpc/2014_DSD.txt"),
        ("kyoto", "2021-03-09", "/dst_provisional/202103/dst2103.for.request", "kyoto/202103"),
        ("gfz", DAY, "/app/files/Kp_ap_Ap_SN_F107_nowcast.txt", "gfz/Kp_ap_Ap_SN_F107_nowcast.txt"),
    ]:
        server.files[path] = (data / "drivers" / file).read_bytes()
        assert download(product, day)[:2] == (0, [Path(path).name])
    assert jaxtec.open_drivers("cache:2023-04-24").dst.sel(time="2023-04-24T05") == -213


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("finall",), "Did you mean 'final'"),
        (("final", "05/03/2024"), "year first"),
        (("final", DAY, "2024-03-01"), "before --start"),
        (("final", "1990-01-01"), "start on 1998-03-28"),
        ((None, "9999-01-01"), "nothing from 9999"),
        (("final", DAY, DAY, "--address", "http://127.0.0.1"), "ARCHIVE=URL"),
        (("final", DAY, DAY, "--address", "cod=x"), "Did you mean 'code'"),
        (("final", DAY, DAY, "--mirror", "a/folder"), "http://"),
        (("final", DAY, DAY, "--retries", "-1"), "--retries"),
    ],
)
def test_mistakes_are_named_before_any_request(server, download, arguments, words):
    code, _, message = download(*arguments)
    assert code == 1 and words in message and not server.asked


def test_the_command_line_comes_before_the_environment(server, monkeypatch):
    monkeypatch.setenv("JAXTEC_GFZ_URL", f"{server.url}/a/")
    assert base_addresses({})["gfz"] == f"{server.url}/a"
    assert base_addresses({})["code"] == server.url + CODE
    assert base_addresses({}, f"{server.url}/b")["gfz"] == f"{server.url}/b/app/files"
    assert base_addresses({"gfz": f"{server.url}/c"}, server.url)["gfz"] == f"{server.url}/c"
    with pytest.raises(jaxtec.JaxtecError) as refusal:
        base_addresses({"gfz": server.url.replace("//", "//me:secret@")})
    assert "secret" not in str(refusal.value)
