import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree

from jaxtec import ops
from jaxtec.models.coders import Decoder, Encoder
from jaxtec.ops import stacks


class Coders(nn.Module):
    layers: int
    wrap: bool = True
    dtype: jnp.dtype = jnp.float32

    @nn.compact
    def __call__(self, frames):
        settings = (4, self.layers, self.wrap, self.dtype)
        latent, skip = Encoder(*settings)(frames, 2)
        return Decoder(*settings, outputs=frames.shape[-1])(latent[:, :2] * latent[:, 2:], skip)

    @nn.nowrap
    def random(self, normal, frames):
        shapes = jax.eval_shape(self.init, jax.random.key(0), frames)
        return jax.tree.map(lambda leaf: normal(*leaf.shape) / 2, shapes)

    @nn.nowrap
    def plain(self, variables, frames):
        with ops.reference_forms():
            return self.apply(variables, frames)


@pytest.mark.parametrize(
    ("layers", "wrap", "grid", "variables"), [(4, True, (8, 24), 1), (2, False, (10, 8), 2)]
)
def test_the_tuned_coders_are_the_plain_ones(
    assert_same, normal, monkeypatch, layers, wrap, grid, variables
):
    # Chunks of four frames in pairs, or of single frames.
    monkeypatch.setattr(stacks, "CHUNK_VALUES", 4 * 4 * grid[0] * grid[1] if wrap else 0)
    monkeypatch.setattr(stacks, "_VECTOR", 8 if wrap else 4)
    frames, coders = normal(4, 4, *grid, variables) + 3, Coders(layers, wrap)
    assert_same(coders.apply, coders.plain, coders.random(normal, frames), frames, tolerance=1e-4)


def test_a_layer_is_pytorch_s_convolution_shuffle_group_norm_and_silu(normal):
    x, kernel, bias, scale, shift = normal(2, 3, 4, 2), normal(3, 3, 2, 16), *normal(3, 16)
    layer = stacks.Layer(kernel, bias, scale[:4], shift[:4], wrap=False, shuffle=True)

    padded = np.pad(x, ((0, 0), (1, 1), (1, 1), (0, 0)))
    y = bias + sum(padded[:, i : i + 3, j : j + 4] @ kernel[i, j] for i, j in np.ndindex(3, 3))
    wanted = np.empty((2, 6, 8, 4))
    for channel, i, j in np.ndindex(4, 2, 2):
        wanted[:, i::2, j::2, channel] = y[..., 4 * channel + 2 * i + j]
    for group in (*wanted[..., :2], *wanted[..., 2:]):
        group[:] = (group - group.mean()) / np.sqrt(group.var() + 1e-5)
    wanted = wanted * scale[:4] + shift[:4]
    found = jax.jit(stacks.Layer.__call__)(layer, x)
    np.testing.assert_allclose(found, wanted / (1 + np.exp(-wanted)), atol=1e-5)


def test_the_accelerators_form_runs_in_bfloat16(normal, monkeypatch):
    frames = jnp.asarray(normal(1, 4, 6, 8, 1))
    exact, coders = Coders(2), Coders(2, dtype=jnp.bfloat16)
    variables = exact.random(normal, frames)

    def results(apply):
        def run(variables):
            value, pull = jax.vjp(lambda variables: apply(variables, frames), variables)
            return value, ravel_pytree(pull(value))[0]

        return jax.jit(run)

    program = results(coders.apply).trace(variables).lower(lowering_platforms=("cuda",)).as_text()
    convolutions = [line for line in program.splitlines() if "stablehlo.convolution" in line]
    assert len(convolutions) > 10 and all("xf32>" not in line for line in convolutions)
    assert "stablehlo.while" not in program and "inlineable" not in program

    monkeypatch.setattr(jax.lax, "platform_dependent", lambda *x, cpu, default: default(*x))
    for found, wanted in zip(
        results(coders.apply)(variables), results(exact.plain)(variables), strict=True
    ):
        assert found.dtype == jnp.float32
        assert 0 < np.linalg.norm(found - wanted) < 0.05 * np.linalg.norm(wanted)
