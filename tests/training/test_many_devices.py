import json
import os
import shutil
import socket
import subprocess
import sys

import numpy as np
import pytest

from jaxtec.cli import main


def start(flags, workdir, devices, *more):
    command = [sys.executable, "-m", "jaxtec", *flags, f"--workdir={workdir}", *more]
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": str(devices), "JAX_PLATFORMS": "cpu"}
    return subprocess.Popen(
        command, env=environment, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )


def output_of(process):
    output, _ = process.communicate(timeout=600)
    assert process.returncode == 0, output
    return output


def assert_same_curves(workdir, unbroken):
    ours, theirs = (
        [value for line in lines for value in json.loads(line).values()]
        for lines in ((path / "log.jsonl").read_text().splitlines() for path in (workdir, unbroken))
    )
    np.testing.assert_allclose(ours, theirs, rtol=1e-3)


@pytest.mark.parametrize("devices", [4, 8])  # four samples, each on one device or in two lanes
def test_many_devices_resume_one_devices_checkpoint_and_match_its_losses_and_scores(
    devices, tiny_flags, unbroken, tmp_path
):
    many, one = (shutil.copytree(unbroken, tmp_path / name) for name in ("many", "one"))
    (many / "model.safetensors").unlink()
    shutil.rmtree(many / "checkpoints" / "60")
    output = output_of(start(tiny_flags, many, devices))
    assert f"{devices} x cpu" in output
    assert "Resuming" in output
    assert_same_curves(many, unbroken)
    assert main([*tiny_flags, f"--workdir={one}"]) == 0
    scores = [
        json.loads((path / "metrics.json").read_text())["models"]["pmgc"]["overall"]["rmse"]
        for path in (many, one)
    ]
    assert scores[0] == pytest.approx(scores[1], rel=1e-3)


@pytest.mark.skipif(os.cpu_count() < 2, reason="needs two cores")
def test_the_command_gives_each_core_a_device(tiny_flags, unbroken):
    environment = {key: value for key, value in os.environ.items() if key != "JAX_NUM_CPU_DEVICES"}
    refused = [*tiny_flags, f"--workdir={unbroken}", "--config.seed=1"]  # ends before it trains
    command = [sys.executable, "-m", "jaxtec", *refused]
    notes = subprocess.run(command, env=environment, capture_output=True, text=True).stderr
    assert "Training pmgc on" in notes
    assert "1 x cpu" not in notes


def test_two_processes_match_one_devices_losses(tiny_flags, unbroken, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        place = [f"--coordinator=127.0.0.1:{probe.getsockname()[1]}", "--hosts=2"]
    hosts = [start(tiny_flags, tmp_path, 1, *place, f"--host-index={index}") for index in (0, 1)]
    try:
        outputs = [output_of(host) for host in hosts]
    finally:
        for host in hosts:
            host.kill()
    assert "2 x cpu on 2 hosts" in outputs[0]
    assert_same_curves(tmp_path, unbroken)
