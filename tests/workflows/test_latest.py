import json
from dataclasses import replace

import numpy as np
import pytest

import jaxtec
from jaxtec.cli import main
from jaxtec.workflows import latest
from tests.workflows.loopback import CODE, reply, serving, tec_at

DST = "/products/kyoto-dst.json"


@pytest.fixture(autouse=True)
def server(monkeypatch, tmp_path):
    """On the morning of 10 March, before the rapid map of the 9th is out."""
    with serving(monkeypatch, tmp_path / "cache") as server:
        for day in range(1, 9):
            server.publish("FIN" if day < 6 else "RAP", f"2024-03-0{day}", closing=day // 6)
        yield server


@pytest.fixture
def run(capsys, tmp_path):
    def run(now, model="persistence"):
        words = ["forecast", "--latest", "--out", str(tmp_path / "out"), "--json", "--no-pictures"]
        code = main([*words, "--model", model, "--retries", "0", "--now", f"2024-03-{now}"])
        out, err = capsys.readouterr()
        report = json.loads(out)
        assert report["exit_code"] == code and "\r" not in err
        return report | {"notes": err, "days": [int(day[-2:]) for day in report.get("days", [])]}

    return run


def use_model(monkeypatch, **window):
    model = jaxtec.load("persistence")
    predictor = replace(model.predictor, shape=replace(model.shape, **window))
    monkeypatch.setattr(latest, "load", lambda _: replace(model, predictor=predictor))


def break_down(server):
    server.files = dict.fromkeys([*server.files, *server.asked], reply(503))


def test_a_day_of_runs(server, run, tmp_path):
    night = run("10T00:30")
    assert (night["origin"], night["data_age_hours"]) == ("2024-03-09T00:00:00Z", 24.5)
    assert (night["days"], night["hours"], night["exit_code"]) == ([9, 10, 11], 72, 0)
    assert "2024-03-09 00:00 UT, 24 h ago" in night["notes"] and night["complete"]
    assert all(path.startswith(CODE) for path in server.asked)

    newest = server.publish("RAP", "2024-03-09", closing=2)
    server.sent.clear()
    for now, age in [("10T07:00", 7), ("10T23:30", 23.5)]:
        report = run(now)
        assert (report["origin"], report["data_age_hours"]) == ("2024-03-10T00:00:00Z", age)
        assert (report["days"], report["hours"], report["exit_code"]) == ([10, 11], 48, 0)
    assert server.sent == [newest]
    tomorrow = jaxtec.open_maps(tmp_path / "out" / "jaxg0710.24i")
    np.testing.assert_allclose(tomorrow[12], np.maximum(tec_at("2024-03-09T12"), 0.1), atol=1e-4)
    np.testing.assert_allclose(tomorrow[24], tec_at("2024-03-10T00") + 2, atol=1e-4)
    assert len(run("10T00:30+01:00")["kept"]) == 2  # the 9th again, but not the 10th


def test_the_shipped_model_reaches_tomorrow_from_the_oldest_usual_maps(run):
    report = run("10T00:30", "shipped")
    assert report["days"] == [9, 10, 11] and report["exit_code"] == 0


def test_the_real_clock_is_the_default(server, capsys, tmp_path):
    today = np.datetime64("now").astype("datetime64[D]")
    for age in (1, 2, 3):
        server.publish("RAP", today - np.timedelta64(age, "D"))
    words = ["--out", str(tmp_path / "out"), "--model", "persistence", "--no-pictures"]
    assert main(["forecast", "--latest", *words]) == 0
    assert f"from {today} 00:00 UT" in capsys.readouterr().out


def test_maps_a_day_late_still_give_today(run):
    report = run("11T07:00")
    assert (report["exit_code"], report["days"], report["complete"]) == (3, [9, 10, 11], False)
    assert "55 h ago" in report["error"] and "stale" in report["error"]


@pytest.mark.parametrize(("now", "words"), [("12T00:30", "72 h ago"), ("30T07:00", "no 48 h")])
def test_stale_maps_give_nothing(server, run, tmp_path, now, words):
    report = run(now)
    assert report["exit_code"] == 3 and words in report["error"] and server.url in report["error"]
    assert not report["files"] and not (tmp_path / "out").exists()


def test_a_map_behind_a_gap_is_no_origin(server, run):
    server.publish("RAP", "2024-03-10")
    report = run("11T07:00")
    assert (report["exit_code"], report["origin"]) == (3, "2024-03-09T00:00:00Z")


def test_a_failing_archive_and_an_empty_cache(server, run):
    break_down(server)
    report = run("10T07:00")
    assert report["exit_code"] == 4 and server.url in report["error"] and not report["files"]


def test_a_failing_archive_matters_only_if_it_may_have_newer_maps(server, run):
    run("10T00:30")
    break_down(server)
    report = run("10T07:00")
    assert (report["exit_code"], report["days"]) == (4, [9, 10, 11])
    report = run("09T23:30")
    assert (report["exit_code"], report["days"]) == (0, [9, 10]) and "HTTP 503" in report["notes"]


def test_a_model_that_cannot_reach_tomorrow_says_so(run, monkeypatch):
    use_model(monkeypatch, horizon=24)
    report = run("09T07:00")
    assert (report["exit_code"], report["days"], report["complete"]) == (0, [9], False)
    assert "cannot reach midnight at the end of 2024-03-10" in report["notes"]


def test_a_driver_whose_server_is_down_is_left_out(server, run, monkeypatch):
    use_model(monkeypatch, drivers=("dst", "kp"))
    hours = np.arange("2024-03-05", "2024-03-10", dtype="datetime64[h]").astype("datetime64[s]")
    server.files[DST] = json.dumps([{"time_tag": str(hour), "dst": -9} for hour in hours]).encode()
    kp = "/app/files/Kp_ap_Ap_SN_F107_nowcast.txt"
    server.files[kp] = reply(503)
    report = run("10T00:30")
    assert (report["exit_code"], report["missing_drivers"], report["complete"]) == (0, ["kp"], True)
    assert server.url + kp in report["notes"] and "count as missing" in report["notes"]
    assert not any("omni2" in path or "xrays" in path for path in server.asked)

    server.files[DST] = reply(503)
    assert run("10T00:30")["missing_drivers"] == ["kp"]  # the cached Dst reaches the origin
    server.publish("RAP", "2024-03-09")
    server.publish("RAP", "2024-03-10")
    assert run("11T07:00")["missing_drivers"] == ["dst", "kp"]


@pytest.mark.parametrize("options", [["--latest", "--hours", "6"], []])
def test_latest_takes_no_hours_and_is_never_implied(server, capsys, tmp_path, options):
    assert main(["forecast", "--out", str(tmp_path), *options]) == 1
    assert "--latest" in capsys.readouterr().err and not server.asked
