"""`jaxtec evaluate` as a user runs it, on small generated IONEX files."""

import json
import re
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from jaxtec.cli import main
from jaxtec.config import load_config
from jaxtec.forecasting.model_file import write_model
from jaxtec.grid import Grid
from jaxtec.io.ionex.writing import format_ionex
from jaxtec.report import page
from jaxtec.series.simulation import simulate
from jaxtec.times import Period
from jaxtec.workflows.evaluate import evaluate
from jaxtec.workflows.train import train

DAYS = 26
MAPS, DRIVERS = simulate(DAYS + 1, Grid.regular(20, 45))
MAPS = MAPS.round(1).drop_attrs()


def write_day(folder, code, day, created=None, change=lambda tec: tec, rms=True):
    """A CODE file for this day of March 2001, made at `created` days after that day began."""
    tec = change(MAPS[24 * (day - 1) : 24 * day + 1].copy())
    text = format_ionex(xr.Dataset({"tec": tec, "rms": xr.full_like(tec, 1.5)})).decode()
    stamp = "" if created is None else tec.time[0].values + pd.Timedelta(days=created)
    stamp = stamp and f"{stamp:%d-%b-%y %H:%M}".upper()
    text = re.sub(".*(?=PGM / RUN BY)", f"{'TEST':20}{'AIUB':20}{stamp:20}", text, count=1)
    if not rms:
        text = re.sub(r"(?s) +1 +START OF RMS MAP.*END OF RMS MAP *\n", "", text)
    folder.mkdir(exist_ok=True, parents=True)
    (folder / f"{code}g{59 + day:03d}0.01i").write_text(text)


def noisy_close(tec):
    tec[-1] += 3
    return tec


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    root = tmp_path_factory.mktemp("files")
    for day in range(1, DAYS + 1):
        write_day(root / "final", "cod", day, created=5)
        write_day(root / "rapid", "cor", day, created=1.3, change=noisy_close)
        write_day(root / "c1pg", "c1p", day, created=0.4, change=lambda tec: tec + 1, rms=False)
    DRIVERS.dst.to_dataframe().to_csv(root / "dst.csv")
    return root


@pytest.fixture(scope="module")
def trained(files):
    settings = {"model.network": "none", "model.prior": "recent-mean", "data.shares": (20, 20, 60)}
    config = load_config("pmgc", settings | {"data.maps": str(files / "final")})
    return train(config, files / "run", report=False)


@pytest.fixture
def run(files, tmp_path, monkeypatch):
    """`evaluate` in the folder of files, without the figures."""
    monkeypatch.setattr(page, "write_report", lambda *_: None)
    monkeypatch.chdir(files)
    return lambda maps, *models, **options: evaluate(maps, tmp_path, models, **options)


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.sources, self.words = [], [], []
        self.feed(text)
        self.text = " ".join(" ".join(self.words).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.words.append(data)


def test_the_command_writes_every_file_and_they_agree(files, trained, tmp_path, capsys):
    odd = "=<script>$_x^{$"
    write_model(replace(trained, name=odd), files / "odd.safetensors")
    rows = [{"step": step, "loss": 1 / (1 + step), "validation_rmse": 2.0} for step in range(5)]
    (files / "run" / "log.jsonl").write_text("\n".join(map(json.dumps, rows)) + '\n{"step": 5, "lo')
    models = [f"--model={files / name}" for name in ("run", "odd.safetensors")]
    words = [str(files / "final"), *models, f"--drivers={files / 'dst.csv'}", "--reference=pmgc"]
    assert main(["evaluate", *words, "--end=2001-03-17", "--out", str(tmp_path)]) == 0

    metrics = json.loads((tmp_path / "metrics.json").read_text())
    overall = metrics["models"]["pmgc"]["overall"]
    assert list(metrics["models"]) == ["pmgc", odd, "persistence"]
    assert metrics["verdict"]["outcome"] == "tie"
    printed = capsys.readouterr().out
    assert re.search(rf"pmgc +{overall['mae']:.3f} +{overall['rmse']:.3f} +-?\d+\.\d %", printed)
    assert "73 columns" in printed

    table = pd.read_csv(tmp_path / "scores.csv").set_index(
        ["model", "year", "level", "zone", "lead"]
    )
    assert table.index.is_unique
    assert table.rmse["pmgc", "all", "all", "all", "all"] == pytest.approx(overall["rmse"])
    assert table.rmse[f"'{odd}", "2001", "stormy", "low", "24"] > 0
    assert table.rmse.isna().equals(table.samples == 0)
    differences = pd.read_csv(tmp_path / "differences.csv").query("model == 'persistence'").iloc[0]
    worse_by = metrics["models"]["persistence"]["overall"]["rmse"] - overall["rmse"]
    assert differences.difference == pytest.approx(worse_by, rel=1e-5)
    with xr.open_dataset(tmp_path / "scores.nc", engine="h5netcdf") as stored:
        cells = stored.cell_rmse.sel(model="pmgc", level="all")
        assert float((cells**2).mean() ** 0.5) == pytest.approx(overall["rmse"], rel=1e-5)

    report = Page((tmp_path / "report.html").read_text("utf-8"))
    assert report.text.index(metrics["answer"][0]) < report.text.index("Error against lead")
    assert odd in report.text
    assert "script" not in report.tags
    assert report.tags.count("img") == 8
    assert all(source.startswith(("data:", "#")) for source in report.sources)
    assert not re.search(r"\bnan\b", report.text, re.I)


def test_a_report_of_persistence_alone_without_dst_says_what_is_empty(files, tmp_path):
    evaluate(files / "final", tmp_path, ["persistence"], start="2001-03-05T00", end="2001-03-05T00")
    text = Page((tmp_path / "report.html").read_text("utf-8")).text
    assert "from 1 origin " in text
    assert text.count("this group is empty") == 7


def test_maps_that_any_model_has_seen_are_left_out_for_all(run, trained):
    metrics = run("final", "recent-mean", "run")
    assert metrics["samples"]["first_origin"] == "2001-03-13 09:00"  # 47 h into the test split
    assert "pmgc had seen in training or validation (2001-03-01 00:00 to" in metrics["notes"][0]
    alone = run("final", "recent-mean", start="2001-03-13T09")
    assert metrics["models"]["recent-mean"]["overall"] == alone["models"]["recent-mean"]["overall"]


def test_two_models_of_one_name_are_both_kept(run, files, trained):
    write_model(replace(trained, name="persistence"), files / "impostor.safetensors")
    models = "run", "run/model.safetensors", "impostor.safetensors", "persistence", "run"
    metrics = run("final", *models, end="2001-03-13")
    assert list(metrics["models"]) == ["pmgc", "pmgc-2", "persistence-2", "persistence"]
    assert "pmgc-2: read from run/model.safetensors." in metrics["notes"]


def test_start_and_end_bound_the_origins_and_leads_reach_beyond_a_day(run):
    metrics = run("final", "persistence", start="2001-03-10", end="2001-03-11", hours=60)
    assert (metrics["samples"]["origins"], metrics["samples"]["samples"]) == (48, 48 * 60)
    error = MAPS.shift(time=72) - MAPS
    expected = (error.sel(time=slice("2001-03-12T12", "2001-03-14T11")) ** 2).mean() ** 0.5
    assert metrics["models"]["persistence"]["by_lead"]["60"]["rmse"] == pytest.approx(
        float(expected), 1e-5
    )


def test_as_issued_starts_each_day_from_the_ending_days_map(run):
    by_lead = {
        maps: run(maps, "persistence", as_issued=True)["models"]["persistence"]["by_lead"]
        for maps in ("final", "rapid")
    }
    assert by_lead["rapid"]["24"]["samples"] == DAYS - 2
    assert by_lead["rapid"]["23"]["rmse"] == by_lead["final"]["23"]["rmse"]
    # Only the very last target is a 24:00 map too.
    gain = by_lead["rapid"]["24"]["bias"] - by_lead["final"]["24"]["bias"]
    assert gain == pytest.approx(3 * (DAYS - 3) / (DAYS - 2), abs=1e-3)


def test_predictions_are_scored_at_their_own_origins_and_final_maps_make_a_hindcast(run):
    metrics = run("final", "c1pg", "recent-mean")
    theirs = metrics["models"]["c1pg"]
    assert metrics["samples"]["origins"] == DAYS - 2
    assert [theirs["overall"][name] for name in ("rmse", "bias")] == pytest.approx([1, 1], abs=1e-5)
    assert theirs["overall"]["within_1_rms"] is None
    assert [model["hindcast"] for model in metrics["models"].values()] == [False, True, True]
    assert metrics["verdict"]["winner"] is None
    assert metrics["answer"][0] == "No winner is declared."
    assert {difference["significant"] for difference in metrics["differences"]} == {None}


def test_rapid_maps_make_a_fair_comparison(run):
    metrics = run("rapid", "c1pg")
    assert not metrics["models"]["persistence"]["hindcast"]
    assert metrics["verdict"]["winner"] == "c1pg"
    assert metrics["verdict"]["margin"]["low"] > 0
    assert run("rapid", "c1pg", end="2001-03-12")["verdict"]["outcome"] == "too few blocks"


@pytest.mark.parametrize(("created", "hindcast"), [(0.29, True), (0.31, False), (None, True)])
def test_a_prediction_issued_before_the_rapid_map_makes_a_hindcast(
    run, tmp_path, created, hindcast
):
    write_day(tmp_path / "theirs", "c1p", 9, created)
    assert run("rapid", tmp_path / "theirs")["models"]["persistence"]["hindcast"] == hindcast


def test_an_unnamed_product_starts_from_the_day_on_which_it_was_made(run, tmp_path):
    write_day(tmp_path / "theirs", "lab", 9, created=-1.5)
    samples = run("final", tmp_path / "theirs")["samples"]
    assert (samples["first_origin"], samples["hours"]) == ("2001-03-07 00:00", 72)


def test_notes_say_what_a_model_lacked(run, files, trained):
    shape = replace(trained.shape, drivers=("dst", "f107"))
    predictor = replace(trained.predictor, shape=shape, grid=Grid.regular(20, 30))
    write_model(replace(trained, predictor=predictor), files / "other.safetensors")
    options = {"drivers": "dst.csv", "end": "2001-03-14"}
    notes = " ".join(run("rapid", "other.safetensors", "c1pg", **options)["notes"])
    assert "resampled from its own grid, 8 x 12" in notes
    assert "share of origins: f107 100 %." in notes
    assert "pmgc: a hindcast, because driver archives" in notes


def test_two_day_predictions_have_the_second_days_leads_and_their_gaps_are_nobodys(run, tmp_path):
    def with_a_hole(tec):
        tec[:, 0, 0] = np.nan
        return tec

    write_day(tmp_path / "c2pg", "c2p", 9, change=with_a_hole)
    metrics = run("final", tmp_path / "c2pg")
    by_lead = metrics["models"]["c2pg"]["by_lead"]
    assert metrics["samples"]["first_origin"] == "2001-03-08 00:00"
    assert [int(lead) for lead in by_lead if by_lead[lead]["samples"]] == list(range(24, 49))
    assert metrics["models"]["c2pg"]["overall"]["rmse"] == 0
    assert metrics["models"]["c2pg"]["overall"]["within_1_rms"] == 1
    with xr.open_dataset(tmp_path / "scores.nc", engine="h5netcdf") as stored:
        assert stored.cell_rmse.sel(model="persistence", level="all").isnull().sum() == 1


def test_our_own_forecast_files_score_as_their_model_does(run, files, tmp_path):
    words = [str(files / "final"), "--model=recent-mean", "--origin=2001-03-09T07", "--no-pictures"]
    assert main(["forecast", *words, "--out", str(tmp_path / "ours")]) == 0
    metrics = run("final", tmp_path / "ours", "recent-mean")
    assert (
        metrics["samples"]["first_origin"]
        == metrics["samples"]["last_origin"]
        == "2001-03-09 07:00"
    )
    assert abs(metrics["differences"][0]["value"]) < 0.01


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("final --model=persistance", "Did you mean 'persistence'"),
        ("final --model=persistence --start=2001-03-09 --end=2001-03-02", "is before --start"),
        ("final --model=persistence --start=2005-01-01", "maps run from 2001-03-01"),
        ("final --model=persistence --end=2001-03-01", "can start from 2001-03-02 23:00"),
        ("final --model=persistence --start=9/3/2001", "Put the year first"),
        ("final --model=persistence --batch-size=0", "batch size must be"),
        ("final --model=persistence --reference=pmgc", "Choose from: persistence"),
        ("final --model=persistence --hours=99999999999999999999", "1 to 168 hours"),
        ("final --model=run --hours=25", "pmgc forecasts 1 to 24 hours"),
        ("final --model=seen-all.safetensors", "Nothing is left to score"),
        ("final/codg0600.01i --model=persistence", "Add more days"),
        ("final --model=rapid", "holds observed maps"),
        ("c1pg --model=persistence", "must be observations"),
        ("final --model=c1pg/c1pg0600.01i", "no origin in common"),
    ],
)
def test_a_mistake_gets_one_message(words, message, files, trained, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(files)
    seen = (Period.parse("2001-01-01..2001-12-31"),)
    write_model(replace(trained, seen=seen), files / "seen-all.safetensors")
    assert main(["evaluate", *words.split(), "--out", str(tmp_path / "out")]) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
