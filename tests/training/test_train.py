import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from tensorboardX.proto.event_pb2 import Event

import jaxtec
from jaxtec.cli import main
from jaxtec.config import load_config
from jaxtec.errors import JaxtecError
from jaxtec.series.examples import Examples
from jaxtec.series.samples import WindowShape
from jaxtec.training.preparation import require_same_model
from jaxtec.workflows.datasets import load_dataset
from jaxtec.workflows.train import train


def rows(workdir, key):
    log = map(json.loads, (workdir / "log.jsonl").read_text().splitlines())
    return {row["step"]: row[key] for row in log if key in row}


def spans(overrides):
    split = load_dataset(load_config("pmgc", overrides)).split
    return {part: [str(period) for period in series.periods()] for part, series in split.items()}


def test_a_run_keeps_its_best_step_and_reports_it(tiny, tiny_flags, unbroken, tmp_path, capsys):
    workdir = shutil.copytree(unbroken, tmp_path / "run")
    assert main([*tiny_flags, "--workdir", str(workdir)]) == 0
    printed, scores = capsys.readouterr(), rows(workdir, "validation_rmse")
    assert f"step {min(scores, key=scores.get)} of 60" in printed.out
    assert "cpu" in printed.err
    assert "training without drivers" in printed.err
    metrics = json.loads((workdir / "metrics.json").read_text())["models"]
    ours, persistence = metrics["pmgc"]["overall"], metrics["persistence"]["overall"]
    assert ours["skill"] == pytest.approx(1 - ours["rmse"] / persistence["rmse"])

    validation = load_dataset(load_config("pmgc", tiny)).split["validation"]
    maps = jaxtec.open_maps(tiny["data.maps"])
    for model, step in ((workdir, min(scores, key=scores.get)), ("persistence", 0)):
        model = jaxtec.load(model)
        errors = [
            model.forecast(maps, origin=time).tec - maps for time in validation.origins(48, 24)
        ]
        assert np.sqrt(np.mean(np.square(errors))) == pytest.approx(scores[step], rel=1e-4)


def test_tensorboard_holds_the_logged_losses(unbroken):
    stream, losses = next((unbroken / "tensorboard").iterdir()).read_bytes(), {}
    while stream:  # length, its checksum, the event, its checksum
        end = 12 + int.from_bytes(stream[:8], "little")
        event, stream = Event.FromString(stream[12:end]), stream[end + 4 :]
        for value in event.summary.value:
            if value.tag == "loss":
                losses[event.step] = value.simple_value
    assert losses == rows(unbroken, "loss")


def test_the_model_file_names_no_folder_and_records_what_it_has_seen(tiny, unbroken):
    model = jaxtec.load(unbroken / "model.safetensors")
    assert model.config["data"]["maps"] == "maps.nc"
    parts = spans(tiny)
    assert list(map(str, model.seen)) == parts["train"] + parts["validation"]


def test_a_work_directory_with_a_built_in_name_is_pointed_out(tiny, tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    settings = {"model.network": "none", "data.exclude": "2001/03/01"}
    train(load_config("pmgc", settings | {"data.maps": tiny["data.maps"]}), "sarima", report=False)
    assert jaxtec.load("sarima").name == "sarima"
    assert "write ./sarima" in caplog.text
    assert jaxtec.load("./sarima").config["data"]["exclude"] == "2001/03/01"


def test_maps_that_chose_the_drivers_are_not_scored(tiny, tmp_path):
    (tmp_path / "drivers.txt").write_text("#   2001-03-20T00:00..2001-03-21T00:00\nnone\n")
    settings = {"model.network": "none", "data.driver_names": str(tmp_path / "drivers.txt")}
    train(load_config("pmgc", settings | {"data.maps": tiny["data.maps"]}), tmp_path / "run")
    assert json.loads((tmp_path / "run" / "metrics.json").read_text())["models"] == {}


def test_other_settings_get_another_default_directory(tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    closed_form = {"data.maps": tiny["data.maps"], "model.network": "none"}
    for bands in (2, 4, 2):
        train(load_config("pmgc", closed_form | {"prior.bands": bands}), report=False)
    assert len(list(tmp_path.glob("runs/pmgc-*/model.safetensors"))) == 2


def test_fine_tuning_starts_from_the_weights_and_patience_ends_it(tiny, unbroken, tmp_path):
    changes = {"train.init_from": str(unbroken), "train.patience": 2, "train.threshold": 10.0}
    model = train(load_config("pmgc", tiny | changes), tmp_path, report=False)
    best_before = min(rows(unbroken, "validation_rmse").values())
    assert rows(tmp_path, "validation_rmse")[0] == best_before
    assert model.provenance["steps"] == 20
    with pytest.raises(JaxtecError, match=r"network\.hidden is 4 in pmgc and 8 here"):
        train(load_config("pmgc", tiny | changes | {"network.hidden": 8}), tmp_path / "other")


def test_fine_tuning_the_shipped_model_may_take_fewer_steps():
    shipped = jaxtec.load()
    shorter = shipped.config | {"prior": shipped.config["prior"] | {"steps": 5}}
    require_same_model(replace(shipped, config=shorter), shipped)
    wider = shipped.config | {"prior": shipped.config["prior"] | {"hidden": 64}}
    with pytest.raises(JaxtecError, match=r"prior\.hidden is"):
        require_same_model(replace(shipped, config=wider), shipped)


def test_two_hourly_maps_train_a_model_that_forecasts_every_hour(tiny, tmp_path):
    maps = jaxtec.open_maps(tiny["data.maps"])
    maps[::2].to_netcdf(tmp_path / "sparse.nc")
    overrides = {"data.maps": str(tmp_path / "sparse.nc"), "model.network": "none"}
    model = train(load_config("pmgc", overrides), tmp_path / "run", report=False)
    tec = model.forecast(maps[::2], origin=maps.time.values[-48]).tec
    assert float(abs(tec - maps)[::2].mean()) < 0.2 * float(maps.mean())


def test_named_parts_and_excluded_days_leave_the_rest_to_be_shared(tiny):
    changes = {"data.test": "2001-03-01..2001-03-04", "data.exclude": "2001/3/10"}
    assert spans(tiny | changes) == {
        "train": ["2001-03-05T00:00..2001-03-09T23:00", "2001-03-11T00:00..2001-03-19T23:00"],
        "validation": ["2001-03-20T00:00..2001-03-22T23:00"],
        "test": ["2001-03-01T00:00..2001-03-04T23:00"],
    }
    assert spans(tiny | {"data.split": "blocks", "data.block_days": "5,3,2"})["test"] == [
        "2001-03-09T00:00..2001-03-10T23:00",
        "2001-03-19T00:00..2001-03-20T23:00",
    ]


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--config.data.shares=90,5,5", "The validation split has no windows"),
        ("--config.data.test=2020-01-01", "The test split has no windows"),
        ("--config.data.split=blocks", "do not fill one block of 90 days"),
        ("--config.data.driver_names=dts", "Did you mean 'dst'"),
    ],
)
def test_unusable_data_settings_get_one_message(flag, message, tiny_flags, tmp_path, capsys):
    assert main([*tiny_flags, f"--workdir={tmp_path / 'run'}", flag]) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("overrides", "windows"),
    [
        ({"maps": "{0}/code-2023-01,{0}/code-2023-04"}, [535, 40, 59]),
        (
            {"train": "{0}/code-2023-01", "validation": "{0}/code-2025-03", "test": "{0}/*23-04"},
            [554, 314, 170],
        ),
    ],
)
def test_real_maps_give_the_reference_counts_of_windows(overrides, windows, data):
    settings = {f"data.{key}": value.format(data / "maps") for key, value in overrides.items()}
    split = load_dataset(load_config("pmgc", settings)).split
    assert [len(Examples.of(part, None, WindowShape())) for part in split.values()] == windows


def test_maps_between_the_hours_are_not_left_out_in_silence(tiny, tmp_path, caplog):
    maps = jaxtec.open_maps(tiny["data.maps"])
    quarters = maps[:3].assign_coords(time=maps.time[:3] + np.timedelta64(15, "m"))
    maps.combine_first(quarters).to_netcdf(tmp_path / "finer.nc", engine="h5netcdf")
    config = load_config("pmgc", {"data.maps": str(tmp_path / "finer.nc"), "model.network": "none"})
    train(config, tmp_path / "run", report=False)
    assert "Leaving out 3 maps that are not on a whole hour" in caplog.text
