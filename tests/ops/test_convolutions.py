from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from jaxtec import ops
from jaxtec.ops import dense


def lax_conv(x, kernel, wrap, stride=1, dilation=1):
    """`lax`'s convolution, padded by indexing rather than by anything of ours."""
    rows, columns = (size // 2 * dilation for size in kernel.shape[:2])
    padding = [(rows, rows), (columns, columns)]
    if wrap:
        x = x[:, np.arange(-rows, x.shape[1] + rows).clip(0, x.shape[1] - 1)]
        x = x[:, :, np.arange(-columns, x.shape[2] + columns) % x.shape[2]]
    return lax.conv_general_dilated(
        x,
        kernel,
        (stride, stride),
        "VALID" if wrap else padding,
        rhs_dilation=(dilation, dilation),
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
        feature_group_count=x.shape[-1] // kernel.shape[2],
    )


def test_earth_padding_joins_the_date_line_but_not_the_poles():
    x = np.arange(6.0).reshape(1, 2, 3, 1)
    north, south = [2, 0, 1, 2, 0], [5, 3, 4, 5, 3]
    assert ops.pad(jnp.asarray(x), 1, 1, wrap=True)[0, ..., 0].tolist() == [
        north,
        north,
        south,
        south,
    ]
    assert ops.pad(jnp.asarray(x), 0, 1, wrap=False)[0, 0, :, 0].tolist() == [0, 0, 1, 2, 0]


@pytest.mark.parametrize(
    ("grid", "taps", "channels", "wrap", "stride"),
    [
        ((8, 12), (3, 3), 6, True, 1),
        ((7, 9), (3, 3), 6, False, 1),
        ((11, 6), (3, 3), 6, True, 2),
        ((9, 10), (5, 5), 8, False, 1),
        ((1, 2), (5, 3), 5, True, 1),
        ((10, 7), (1, 5), 5, True, 3),
        ((7, 8), (3, 3), 2, True, 2),
        ((6, 5), (7, 1), 5, False, 1),
        ((5, 6), (1, 1), 5, True, 2),
    ],
)
def test_dense(assert_same, normal, grid, taps, channels, wrap, stride):
    assert_same(
        partial(ops.conv, wrap=wrap, stride=stride),
        partial(lax_conv, wrap=wrap, stride=stride),
        normal(2, *grid, channels),
        normal(*taps, channels, 3),
    )


def test_dense_in_several_chunks(assert_same, normal, monkeypatch):
    monkeypatch.setattr(dense, "CHUNK_VALUES", 0)  # leaves room for 4 samples: 2 chunks of 3
    assert_same(
        partial(ops.conv, wrap=True),
        partial(lax_conv, wrap=True),
        normal(6, 5, 8, 5),
        normal(3, 3, 5, 5),
    )


@pytest.mark.parametrize(
    ("grid", "taps", "wrap", "dilation"),
    [
        ((6, 7), (3, 3), False, 1),
        ((9, 8), (7, 7), True, 3),
        ((5, 6), (21, 5), False, 1),
        ((1, 2), (3, 5), True, 2),
    ],
)
def test_depthwise(assert_same, normal, grid, taps, wrap, dilation):
    assert_same(
        partial(ops.depthwise_conv, wrap=wrap, dilation=dilation),
        lambda x, kernel: lax_conv(x, kernel[:, :, None], wrap, dilation=dilation),
        normal(2, *grid, 3),
        normal(*taps, 3),
    )


@pytest.mark.parametrize(("axis", "shape"), [("lat", (11, 1, 1, 3)), ("lon", (1, 11, 1, 3))])
def test_axial(assert_same, normal, axis, shape):
    assert_same(
        partial(ops.axial_conv, axis=axis, wrap=True),
        lambda x, kernel: lax_conv(x, kernel.reshape(shape), True),
        normal(2, 7, 4, 3),
        normal(11, 3),
    )


@pytest.mark.parametrize("plain", [False, True])
def test_per_sample(assert_same, normal, plain):
    def ours(x, kernels):
        if not plain:
            return ops.per_sample_depthwise_conv(x, kernels, wrap=True)
        with ops.reference_forms():
            return ops.per_sample_depthwise_conv(x, kernels, wrap=True)

    def one_by_one(x, kernels):
        return jnp.concatenate(
            [lax_conv(x[i : i + 1], kernels[i, :, :, None], True) for i in range(len(x))]
        )

    assert_same(ours, one_by_one, normal(3, 6, 7, 4), normal(3, 5, 5, 4))


def both(x, kernel, filters):
    return ops.depthwise_conv(ops.conv(x, kernel, wrap=True), filters, wrap=True)


def lax_both(x, kernel, filters):
    return lax_conv(lax_conv(x, kernel, True), filters[:, :, None], True)


def test_under_vmap(assert_same, normal):
    arguments = normal(2, 1, 4, 4, 5), normal(2, 3, 3, 5, 2), normal(2, 3, 3, 2)
    assert_same(jax.vmap(both), jax.vmap(lax_both), *arguments)


def test_a_recurrence_has_no_convolution_primitive_on_the_cpu(assert_same, normal):
    def repeated(step):
        return lambda x, *weights: lax.scan(
            lambda x, _: (jnp.tanh(step(x, *weights) / 20), None), x, length=3
        )[0]

    arguments = normal(1, 4, 4, 5), normal(3, 3, 5, 5), normal(3, 3, 5)
    assert_same(repeated(both), repeated(lax_both), *arguments)
    gradient = jax.jit(jax.grad(lambda *a: repeated(both)(*a).sum(), (0, 1, 2))).trace(*arguments)
    assert "stablehlo.convolution" not in gradient.lower().as_text()
    assert "stablehlo.convolution" in gradient.lower(lowering_platforms=("cuda",)).as_text()


def test_bfloat16_is_rounded_only_at_the_ends(normal):
    x, kernel = (each.astype(jnp.bfloat16) for each in (normal(1, 8, 8, 8), normal(3, 3, 8, 4)))
    found = ops.conv(jnp.asarray(x), jnp.asarray(kernel), wrap=True)
    wanted = lax_conv(x.astype(np.float32), kernel.astype(np.float32), True)
    assert found.dtype == jnp.bfloat16
    np.testing.assert_allclose(found.astype(np.float32), wanted, rtol=2**-8, atol=1e-4)
