"""The PyTorch twin computes our function, which also checks ours independently."""

import jax
import numpy as np
import pytest

from jaxtec import ops
from jaxtec.grid import Grid
from jaxtec.models.counting import example_inputs
from jaxtec.models.pmgc import PMGC

torch = pytest.importorskip("torch")

from benchmarks.twin.model import Twin  # noqa: E402
from benchmarks.twin.weights import loaded, state_dict  # noqa: E402

SETTINGS = {
    "history": 6,
    "channels": 8,
    "temporal_rank": 3,
    "channel_rank": 5,
    "width": 12,
    "blocks": 1,
    "hidden": 10,
    "axial_sizes": (3, 5),
    "kernel_sizes": (3, 3),
    "bands": 3,
    "prototypes": 2,
    "fusion_groups": 2,
    "context_width": 6,
    "queries": 2,
}


def assert_close(ours, theirs, name="residual"):
    assert torch.linalg.norm(ours) > 0, name
    assert torch.linalg.norm(ours - theirs) < 1e-4 * torch.linalg.norm(theirs), name


def random_case(grid, in_pieces=False, **changes):
    random = np.random.default_rng(0)

    def draw(spec, spread=1.0):
        values = spread * random.standard_normal(spec.shape, np.float32)
        return values > -0.5 if spec.dtype == bool else values

    ours = PMGC(grid, 4, **SETTINGS | changes)
    inputs = jax.tree.map(draw, example_inputs(grid, 7, 4, drivers=3, batch=2))
    shapes = jax.eval_shape(ours.init, jax.random.key(0), inputs)["params"]
    parameters = jax.tree.map(lambda spec: draw(spec, 0.4), shapes)
    twin = loaded(Twin(ours, drivers=3, in_pieces=in_pieces), parameters)
    residual = twin(*map(torch.from_numpy, (inputs.frames, inputs.drivers, inputs.known)))
    inputs = jax.device_put(inputs)
    return (lambda tree: ours.apply({"params": tree}, inputs)), parameters, twin, residual


def test_residual_and_every_gradient_agree():
    apply, parameters, twin, theirs = random_case(Grid.regular(11.25, 22.5), in_pieces=True)
    weights = np.random.default_rng(1).standard_normal(theirs.shape, np.float32)

    @jax.jit
    def residual_and_gradients(parameters):
        residual, pull_back = jax.vjp(apply, parameters)
        return residual, *pull_back(weights)

    residual, gradients = residual_and_gradients(parameters)
    theirs.backward(torch.from_numpy(weights))
    assert_close(torch.tensor(np.array(residual)), theirs)
    for name, gradient in state_dict(gradients).items():
        assert_close(gradient, twin.get_parameter(name).grad, name)


@pytest.mark.parametrize(
    "grid",
    [Grid.regular(30, 360 / 7), Grid.of(np.arange(9), np.arange(10))],
    ids=["odd globe", "region"],
)
def test_residual_agrees_on_grids_that_need_padding(grid):
    apply, parameters, _, theirs = random_case(grid, blocks=2, kernel_sizes=(3, 5, 7))
    with ops.reference_forms():
        assert_close(torch.tensor(np.array(jax.jit(apply)(parameters))), theirs)
