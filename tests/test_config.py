import json
import subprocess
import sys

import pytest

from jaxtec.cli import main
from jaxtec.cli.config_flags import overrides
from jaxtec.config import built_in_configs, load_config
from jaxtec.errors import JaxtecError
from jaxtec.workflows.datasets import driver_names


def test_flags_take_the_type_of_their_setting():
    words = (
        "--config.train.steps=1e3 --config.train.learning_rate 1 --config.network.zero_head=False "
        "--config.network.kernel_sizes=(3,5) --config.data.shares=0.8,.1,.1 --config.data.maps=a,b"
    )
    config = load_config("configs/pmgc.py", overrides(words.split()))
    assert (config.name, config.train.steps, config.train.learning_rate) == ("pmgc", 1000, 1.0)
    assert (config.network.zero_head, config.network.kernel_sizes) == (False, (3, 5))
    assert (config.data.shares, config.data.maps) == ((0.8, 0.1, 0.1), "a,b")


def test_another_prior_brings_its_own_settings():
    config = load_config("pmgc:paper", {"prior.bands": "3", "model.prior": "spectral"})
    assert config.prior.bands == 3


@pytest.mark.parametrize("name", built_in_configs())
def test_built_in_configs_are_named_after_their_files(name):
    assert load_config(name).name == name


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--config.train.stpes=3", "Did you mean 'train.steps'"),
        ("--config.train.steps=many", "train.steps takes a whole number"),
        ("--config.train.steps=-1", "train.steps must be at least 0"),
        ("--config.train.learning_rate=nan", "must be at least 0"),
        ("--config.train.batch_size=0", "train.batch_size must be from 1"),
        ("--config.network.blocks=0", "network.blocks must be at least 1"),
        ("--config.train.loss=huber", "Choose from: charbonnier, l1"),
        ("--config.model.prior=spectrum", "Did you mean 'spectral'"),
        ("--config.data.shares=1,2", "a number each"),
        ("--config.data.history=2", "at least 24 h"),
        ("--config.data.maps=nowhere", "nowhere does not exist"),
        ("--config.data.drivers=omni", "data.maps is not set"),
        ("--config=pmgc:papre", "Did you mean 'paper'"),
        ("--config=pmcg", "Did you mean 'pmgc'"),
        ("steps=3", "not an option"),
    ],
)
def test_a_bad_setting_gets_one_message(flag, message, capsys, tmp_path):
    assert main(["train", "--config=pmgc", f"--workdir={tmp_path / 'run'}", flag]) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def test_a_broken_config_file_is_named(tmp_path):
    (tmp_path / "mine.py").write_text("get_config = None")
    with pytest.raises(JaxtecError, match=r"mine\.py must define get_config"):
        load_config(str(tmp_path / "mine.py"))


def test_a_driver_list_as_people_save_it(tmp_path):
    (tmp_path / "list.txt").write_bytes(b'\xef\xbb\xbf# Chosen\r\n\r\nF107 ;"Dst",  # why\r\ndst')
    assert driver_names(str(tmp_path / "list.txt")) == driver_names("f107, dst") == ("f107", "dst")


def test_describe_gives_the_published_size(capsys):
    assert main(["describe", "--config=pmgc:paper", "--json"]) == 0
    description = json.loads(capsys.readouterr().out)
    assert description["parameters"] == pytest.approx(9.89e6, rel=0.02)
    assert description["gmacs"] == pytest.approx(19.91, rel=0.02)


def test_help_does_not_load_jax():
    program = """
import contextlib, sys
from jaxtec.cli import COMMANDS, main
for command in COMMANDS:
    with contextlib.suppress(SystemExit):
        main([command, "--help"])
assert "jax" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True, capture_output=True)


def test_a_repeated_setting_says_what_it_replaces(caplog):
    words = ["--config.data.drivers=omni2", "--config.data.drivers=mine.csv"]
    assert overrides(words) == {"data.drivers": "mine.csv"}
    assert "mine.csv replaces omni2" in caplog.text


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (PermissionError(13, "Permission denied", "out"), "out: Permission denied. Check"),
        (MemoryError(), "Out of memory"),
        (RuntimeError("RESOURCE_EXHAUSTED: Out of memory allocating 9 TB"), "micro_batch"),
    ],
)
def test_a_fault_of_the_machine_is_one_message(error, message, monkeypatch, capsys):
    def fail(_):
        raise error

    monkeypatch.setattr("jaxtec.cli.train.run", fail)
    assert main(["train", "--config=pmgc"]) == 1
    assert message in capsys.readouterr().err
