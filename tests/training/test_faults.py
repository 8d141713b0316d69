import errno
import json
import multiprocessing
import os
import shutil
import signal
import time

import numpy as np
import pytest
from filelock import FileLock

import jaxtec
from jaxtec.cli import main
from jaxtec.config import load_config
from jaxtec.forecasting import checkpoints
from jaxtec.forecasting.model_file import flatten
from jaxtec.workflows.train import train

# Forking a server that has already imported JAX makes each restart quick.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["jaxtec.workflows.train", "jaxtec.training.loop"])


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def logged_steps(workdir):
    log = workdir / "log.jsonl"
    return log.read_text().count('"loss"') if log.exists() else 0


def interrupt(config, workdir, number, step, delay=0.0):
    """Trains in another process, and signals it `delay` seconds after it has logged `step`."""
    process = PROCESSES.Process(target=train, args=(config, workdir), kwargs={"report": False})
    process.start()
    while process.is_alive() and logged_steps(workdir) < step:
        time.sleep(0.002)
    time.sleep(delay)
    os.kill(process.pid, number)
    process.join()
    return process.exitcode


def assert_same_run(workdir, unbroken):
    assert (workdir / "log.jsonl").read_text() == (unbroken / "log.jsonl").read_text()
    for read in (lambda w: jaxtec.load(w).variables, lambda w: checkpoints.restore(w).state):
        np.testing.assert_equal(flatten(read(workdir)), flatten(read(unbroken)))


def test_twenty_kills_at_random_times_end_in_the_weights_of_an_unbroken_run(
    tiny, unbroken, tmp_path
):
    # Saving after every step puts most of the kills inside a save.
    config = load_config("pmgc", tiny | {"train.checkpoint_seconds": 0.0})
    random, cut_saves = np.random.default_rng(0), 0
    for _ in range(20):
        step = logged_steps(tmp_path) + 1
        code = interrupt(config, tmp_path, signal.SIGKILL, step, random.uniform(0, 0.03))
        assert code == -signal.SIGKILL
        cut_saves += any(not path.name.isdecimal() for path in tmp_path.glob("checkpoints/*"))
    assert cut_saves
    train(load_config("pmgc", tiny), tmp_path, report=False)
    assert_same_run(tmp_path, unbroken)


@pytest.mark.parametrize(
    ("number", "ending"), [(signal.SIGINT, KeyboardInterrupt), (signal.SIGTERM, SystemExit)]
)
def test_a_signal_saves_first(number, ending, tiny, unbroken, tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ending):
        patch.setattr(
            "jaxtec.training.loop.tqdm.update",
            lambda _: logged_steps(tmp_path) == 14 and signal.raise_signal(number),
        )
        train(load_config("pmgc", tiny), tmp_path, report=False)
    assert checkpoints.restore(tmp_path).step == logged_steps(tmp_path) == 16
    maps = jaxtec.open_maps(tiny["data.maps"])
    assert np.isfinite(jaxtec.load(tmp_path).forecast(maps).tec).all()
    train(load_config("pmgc", tiny), tmp_path, report=False)
    assert_same_run(tmp_path, unbroken)


def test_a_damaged_model_file_and_newest_checkpoint_lose_nothing(tiny, unbroken, tmp_path, caplog):
    workdir = shutil.copytree(unbroken, tmp_path / "run")
    largest = max(contents(workdir / "checkpoints" / "60"), key=lambda path: path.stat().st_size)
    for path in (largest, workdir / "model.safetensors"):
        path.write_bytes(path.read_bytes()[:-100])
    train(load_config("pmgc", tiny), workdir, report=False)
    assert "60 is damaged" in caplog.text
    assert "model.safetensors is damaged" in caplog.text
    assert_same_run(workdir, unbroken)


def test_a_model_file_from_a_newer_version_is_not_overwritten(tiny_flags, unbroken, tmp_path):
    workdir = shutil.copytree(unbroken, tmp_path / "run")
    path = workdir / "model.safetensors"
    path.write_bytes(path.read_bytes().replace(rb"{\"version\": 1", rb"{\"version\": 9"))
    before = contents(workdir)
    assert main([*tiny_flags, f"--workdir={workdir}"]) == 1
    assert contents(workdir) == before


def test_a_full_disk_is_reported_and_the_run_resumes(
    tiny, tiny_flags, unbroken, tmp_path, monkeypatch, capsys
):
    async def full(self, *_):
        raise OSError(errno.ENOSPC, "No space left on device")

    workdir = shutil.copytree(unbroken, tmp_path / "run")
    (workdir / "model.safetensors").unlink()
    shutil.rmtree(workdir / "checkpoints" / "60")
    with monkeypatch.context() as patch:
        patch.setattr("orbax.checkpoint.PyTreeCheckpointHandler.async_save", full)
        patch.setattr(
            "orbax.checkpoint.PyTreeCheckpointHandler.save",
            lambda *_, **__: (_ for _ in ()).throw(OSError(errno.ENOSPC, "No space left")),
        )
        assert main([*tiny_flags, f"--workdir={workdir}"]) == 1
    assert "No space left" in capsys.readouterr().err
    train(load_config("pmgc", tiny), workdir, report=False)
    assert_same_run(workdir, unbroken)


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--config.train.loss=l1", "train.loss was 'charbonnier' and is now 'l1'"),
        ("--config.data.exclude=2001-03-01", "the train maps differ"),
    ],
)
def test_another_run_leaves_a_work_directory_untouched(flag, message, tiny_flags, unbroken, capsys):
    before = contents(unbroken)
    assert main([*tiny_flags, f"--workdir={unbroken}", flag]) == 1
    assert message in capsys.readouterr().err
    assert contents(unbroken) == before


def test_a_folder_with_someone_elses_model_is_refused(tiny_flags, tmp_path, capsys):
    (tmp_path / "model.safetensors").write_text("precious")
    assert main([*tiny_flags, f"--workdir={tmp_path}"]) == 1
    assert "already holds model.safetensors" in capsys.readouterr().err
    assert contents(tmp_path) == {tmp_path / "model.safetensors": b"precious"}


def test_a_run_that_never_started_leaves_its_directory_free(tiny, tiny_flags, tmp_path, capsys):
    flags = [*tiny_flags, f"--workdir={tmp_path}", "--config.network.channels=3"]
    assert main(flags) == 1
    assert "network.channels (3)" in capsys.readouterr().err
    corrected = {"data.maps": tiny["data.maps"], "model.network": "none"}
    train(load_config("pmgc", corrected), tmp_path, report=False)
    assert json.loads((tmp_path / "run.json").read_text())["model.network"] == "none"


def test_a_second_process_is_turned_away(tiny_flags, tmp_path, capsys):
    with FileLock(tmp_path / ".lock"):
        assert main([*tiny_flags, f"--workdir={tmp_path}"]) == 1
    assert "Another process is training" in capsys.readouterr().err


def test_a_loss_that_is_not_finite_stops_the_run_and_is_never_saved(tiny_flags, tmp_path, capsys):
    flags = ["--config.train.learning_rate=1e30", "--config.train.checkpoint_seconds=0"]
    assert main([*tiny_flags, f"--workdir={tmp_path}", *flags]) == 1
    assert "is not finite" in capsys.readouterr().err
    assert not (tmp_path / "model.safetensors").exists()
    saved = flatten(checkpoints.restore(tmp_path).state)
    assert all(np.isfinite(array).all() for array in saved.values())
    for line in (tmp_path / "log.jsonl").read_text().splitlines():
        assert np.isfinite(list(json.loads(line).values())).all()
