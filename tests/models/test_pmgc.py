"""PMGC as a whole: its size, its switches and what its output depends on."""

from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax.traverse_util import flatten_dict

from jaxtec import ops
from jaxtec.errors import JaxtecError
from jaxtec.grid import Grid
from jaxtec.models.counting import count, example_inputs
from jaxtec.models.pmgc import PMGC

GRID = Grid.regular(22.5, 30)  # 7 x 12
TINY = PMGC(
    GRID,
    horizon=3,
    history=5,
    channels=4,
    temporal_rank=2,
    channel_rank=4,
    width=8,
    blocks=1,
    hidden=8,
    axial_sizes=(3, 3),
    kernel_sizes=(3,),
    bands=2,
    prototypes=2,
    fusion_groups=2,
    context_width=6,
)
SHAPES = example_inputs(GRID, 6, 3, drivers=2, batch=2)


@pytest.fixture(autouse=True)
def plain_forms():
    """What a GPU runs. They compile fast, and the twin's tests cover the CPU's forms."""
    with ops.reference_forms():
        yield


def random_like(shapes):
    random = np.random.default_rng(0)
    return jax.tree.map(
        lambda spec: (0.5 * random.standard_normal(spec.shape)).astype(spec.dtype), shapes
    )


INPUTS = jax.device_put(random_like(SHAPES))


def variable_shapes(model, inputs=SHAPES):
    return jax.eval_shape(model.init, jax.random.key(0), inputs)


@cache
def compiled(model):
    return jax.jit(model.apply), random_like(variable_shapes(model))


def output(model=TINY, **changes):
    apply, variables = compiled(model)
    return np.asarray(apply(variables, INPUTS._replace(**changes)))


def test_the_defaults_have_the_papers_size():
    grid = Grid.regular()
    size = count(PMGC(grid, 24), example_inputs(grid, 48, 24, drivers=8))
    assert size.parameters == pytest.approx(9.89e6, rel=0.005)
    assert size.gmacs == pytest.approx(19.91, rel=0.005)
    assert size.parts["encoder"].gmacs == pytest.approx(5.43, abs=0.005)
    assert size.parts["decoder"].gmacs == pytest.approx(11.57, abs=0.005)
    assert "other" not in size.parts


@pytest.mark.parametrize(
    ("switch", "removed"),
    [
        ("slow_branch", {"slow"}),
        ("fast_branch", {"fast", "adaptation"}),
        ("conditioning", {"context", "bands", "modulation", "adaptation"}),
    ],
)
def test_a_switch_removes_its_own_parts_only(switch, removed):
    def parts(model):
        paths = flatten_dict(variable_shapes(model)["params"])
        return {path[1] if path[0] == "block_0" else path[0] for path in paths}

    assert parts(TINY) - parts(TINY.clone(**{switch: False})) == removed


@pytest.mark.parametrize(
    "change",
    [
        {"drivers": INPUTS.drivers + 1},
        {"drivers": INPUTS.drivers[:, ::-1]},
        {"known": ~INPUTS.known},
    ],
    ids=["values", "order", "missing"],
)
def test_drivers_matter_only_with_conditioning(change):
    assert np.abs(output(**change) - output()).max() > 1e-4
    blind = TINY.clone(conditioning=False)
    np.testing.assert_array_equal(output(blind, **change), output(blind))


def test_a_missing_driver_differs_from_a_zero_and_its_value_is_never_read():
    zeros, missing = np.zeros_like(INPUTS.drivers), ~INPUTS.known
    assert np.abs(output(drivers=zeros) - output(drivers=zeros, known=missing)).max() > 1e-4
    np.testing.assert_array_equal(
        output(drivers=zeros * np.nan, known=missing), output(drivers=zeros, known=missing)
    )


def test_samples_are_independent_and_frames_before_the_history_are_ignored():
    frames, drivers = np.array(INPUTS.frames), np.array(INPUTS.drivers)
    frames[0, 0] = frames[1] = drivers[1] = 3
    np.testing.assert_allclose(output(frames=frames, drivers=drivers)[0], output()[0], atol=1e-6)


def test_turning_the_earth_turns_the_output():
    turned = output(frames=np.roll(INPUTS.frames, 4, axis=-1))
    np.testing.assert_allclose(turned, np.roll(output(), 4, axis=-1), atol=1e-4)


def test_bfloat16_stays_close_and_returns_float32():
    rough = output(TINY.clone(dtype=jnp.bfloat16))
    assert rough.dtype == np.float32
    assert np.linalg.norm(rough - output()) < 0.05 * np.linalg.norm(output())


def test_bfloat16_has_float32_gradients_and_convolves_in_bfloat16_on_a_gpu():
    model = TINY.clone(dtype=jnp.bfloat16)
    gradient = jax.jit(jax.grad(lambda variables: model.apply(variables, INPUTS).sum()))
    traced = gradient.trace(variable_shapes(model))
    assert {leaf.dtype for leaf in jax.tree.leaves(traced.out_info)} == {np.dtype("float32")}
    lines = traced.lower(lowering_platforms=("cuda",)).as_text().splitlines()
    convolutions = [line for line in lines if "stablehlo.convolution" in line]
    assert convolutions
    assert all("xf32>" not in line for line in convolutions)


def test_it_runs_without_drivers_and_a_zero_head_starts_at_zero():
    inputs = INPUTS._replace(drivers=INPUTS.drivers[..., :0], known=INPUTS.known[..., :0])
    variables = random_like(variable_shapes(TINY, inputs))
    apply = jax.jit(TINY.apply)
    assert np.all(np.abs(apply(variables, inputs)) > 0)

    @jax.jit
    def fresh_readout(key):
        return TINY.clone(zero_head=True).init(key, inputs)["params"]["decoder"]["readout"]

    variables["params"]["decoder"]["readout"] = fresh_readout(jax.random.key(0))
    np.testing.assert_array_equal(apply(variables, inputs), np.zeros((2, 3, 7, 12)))


@pytest.mark.parametrize("shape", [(71, 72), (179, 360), (32, 64), (5, 9), (1, 1)])
def test_any_grid_keeps_its_shape(shape):
    grid = Grid.of(np.linspace(80, -80, shape[0]), np.arange(shape[1]) * 360 / shape[1])
    model = TINY.clone(grid=grid)
    inputs = example_inputs(grid, 5, 3, drivers=1)
    residual, _ = jax.eval_shape(model.init_with_output, jax.random.key(0), inputs)
    assert residual.shape == (1, 3, *shape)


def test_fields_of_several_channels_reach_further_than_their_history():
    model = TINY.clone(history=2, conditioning=False, coder_layers=2)
    frames, prior = (np.stack([field, -field], -1) for field in (INPUTS.frames, INPUTS.prior))
    inputs = INPUTS._replace(frames=frames, prior=prior)
    apply, variables = jax.jit(model.apply), random_like(variable_shapes(model, inputs))
    residual = apply(variables, inputs)
    assert residual.shape == (2, 3, 7, 12, 2)
    assert variables["params"]["adapter"]["temporal"].shape[1] == 2
    changed = apply(variables, inputs._replace(frames=frames * np.float32([1, 0])))
    assert np.abs(changed - residual)[..., 0].max() > 1e-3


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"coder_layers": 1}, "halves"),
        ({"axial_sizes": (5,)}, "two axial_sizes"),
        ({"fusion_groups": 3}, "multiple"),
        ({"channels": 5}, "even"),
        ({"kernel_sizes": (3, 4)}, "odd"),
    ],
)
def test_impossible_settings_are_named(setting, message):
    with pytest.raises(JaxtecError, match=message):
        variable_shapes(TINY.clone(**setting))
