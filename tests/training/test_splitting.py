"""A step's loss on different numbers of devices and micro-batches."""

import json
import os
import subprocess
import sys
from typing import ClassVar

import flax.linen as nn
import jax
import numpy as np
import pytest

from jaxtec import sharding
from jaxtec.config import load_config
from jaxtec.grid import Grid
from jaxtec.models.layers import BatchNorm, masked_mean
from jaxtec.models.network import Network
from jaxtec.models.predictor import Predictor
from jaxtec.models.priors.simple import TrainingMean
from jaxtec.series.examples import Batch
from jaxtec.series.samples import Inputs, WindowShape
from jaxtec.training.state import initial_state
from jaxtec.training.step import make_train_step

GRID = Grid.of(np.arange(2), np.arange(3))
MAPS, TARGETS = np.random.default_rng(0).standard_normal((2, 8, 2, 2, 3), np.float32)
TARGETS[TARGETS < 0] = np.nan  # so that samples hold unequal numbers of cells


class Probe(Network):
    """Follows the rules that it is given, each of which a split could disturb."""

    least_micro_batch: ClassVar[int] = 4
    rules: tuple[str, ...] = ()

    @nn.compact
    def __call__(self, inputs, train=False):
        x = BatchNorm(train)(inputs.frames) * ("norm" in self.rules)
        if lesson := inputs.lesson:
            if "mean" in self.rules:
                self.sow("losses", "mean", masked_mean(lesson.targets, lesson.observed))
            if "draws" in self.rules:
                x += lesson.uniform(2)[..., None, None]
            if "noise" in self.rules:
                self.sow("losses", "noise", jax.random.uniform(self.make_rng("noise")))
        return x


def stepper(rules, micro_batch, devices=1, batch_size=8):
    network = Probe(GRID, 2, history=2, rules=rules)
    predictor = Predictor(WindowShape(2, 2, 2, ()), TrainingMean(), network, GRID, "standard")
    sizes = {"train.batch_size": batch_size, "train.micro_batch": micro_batch}
    config = load_config("simvp", sizes)
    return predictor, config, make_train_step(predictor, config, 9, sharding.batch_mesh(devices))


def first_loss(rules, micro_batch, devices=1):
    predictor, config, step = stepper(rules, micro_batch, devices)
    inputs = Inputs(MAPS, np.ones((8, 2), bool), np.zeros((8, 2, 0)), np.zeros(8), np.ones(8))
    scalers = {"tec_mean": 0.0, "tec_deviation": 1.0, "driver_mean": 0.0, "driver_deviation": 1.0}
    variables = jax.tree.map(np.float32, {"prior": {"mean": 0.0}, "scalers": scalers})
    key = jax.random.PRNGKey(0)
    variables["network"] = jax.device_get(jax.jit(predictor.init_network)(key, variables, inputs))
    return float(step(initial_state(variables, config.train), key, Batch(inputs, TARGETS))[1])


def test_an_auxiliary_loss_is_added_as_a_mean_over_samples():
    expected = np.nanmean(TARGETS**2) + np.nanmean(TARGETS, (1, 2, 3)).mean()
    assert first_loss(("mean",), 4) == pytest.approx(expected, rel=1e-5)


def test_a_network_may_draw_from_the_noise_key_afresh_in_each_micro_batch():
    whole, halves = (first_loss(("noise",), size) - np.nanmean(TARGETS**2) for size in (8, 4))
    assert 0 < whole < 1
    assert abs(whole - halves) > 1e-3


@pytest.mark.parametrize(
    ("batch_size", "micro_batch", "warns"),
    [(8, 0, False), (8, 4, False), (8, 1, True), (6, 4, True), (2, 0, True)],
)
def test_too_few_samples_for_batch_norm_are_warned_of(batch_size, micro_batch, warns, caplog):
    stepper((), micro_batch, batch_size=batch_size)
    assert ("BatchNorm needs 4 samples" in caplog.text) == warns


def test_two_devices_give_the_first_loss_of_one():
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "2", "JAX_PLATFORMS": "cpu"}
    one, two = json.loads(subprocess.check_output([sys.executable, __file__], env=environment))
    assert two == pytest.approx(one, rel=1e-5)


if __name__ == "__main__":
    print([first_loss(("norm", "mean", "draws"), 0, devices) for devices in (1, 2)])
