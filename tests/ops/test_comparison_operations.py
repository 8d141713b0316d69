"""The operations that only the comparison models use."""

import os
import subprocess
import sys
from functools import partial

import jax
import numpy as np
import pytest
from scipy import ndimage

from jaxtec.ops import reference, reference_forms
from jaxtec.ops.per_channel import batch_moments, batch_norm
from jaxtec.ops.repeated import repeated_conv
from jaxtec.ops.strips import strip_conv
from jaxtec.ops.volumes import haar, inverse_haar, volume_conv


def plain(function):
    def traced(*arguments):
        with reference_forms():
            return function(*arguments)

    return traced


@pytest.mark.parametrize(("size", "wrap"), [((21, 5), True), ((5, 21), True), ((3, 11), False)])
def test_strips_longer_than_the_map(size, wrap, normal, assert_same):
    ours = partial(strip_conv, wrap=wrap)
    assert_same(ours, plain(ours), normal(2, 7, 6, 3), normal(*size, 3))


@pytest.mark.parametrize(("size", "wrap"), [(5, True), (7, False)])
def test_a_repeated_convolution(size, wrap, normal, assert_same):
    assert_same(
        lambda x, kernel: repeated_conv(kernel, (7, 6), wrap=wrap)(x),
        partial(reference.conv, wrap=wrap),
        normal(2, 7, 6, 3),
        normal(size, size, 3, 4),
        tolerance=2e-4,
    )


def test_a_grouped_volume_in_several_runs(normal, assert_same):
    ours = partial(volume_conv, wrap=True)
    assert_same(ours, plain(ours), normal(2, 5, 6, 6, 4), normal(3, 3, 3, 2, 20))


def test_a_volume_against_scipy(normal):
    x, kernel = normal(1, 5, 6, 7, 1), normal(3, 3, 3, 1, 1)
    expected = ndimage.correlate(x.squeeze(), kernel.squeeze(), mode="constant")
    np.testing.assert_allclose(volume_conv(x, kernel, wrap=False).squeeze(), expected, atol=1e-4)


def test_haar_bands_are_sums_and_differences_and_invert(normal):
    def split(x, axis):
        even, odd = (x.take(range(start, x.shape[axis], 2), axis) for start in (0, 1))
        return (even + odd) / 2**0.5, (even - odd) / 2**0.5

    x = normal(2, 4, 6, 8, 3)
    expected = [np.concatenate(split(b, 3), 3) for a in split(x, 1) for b in split(a, 2)]
    bands = jax.jit(haar)(x)
    np.testing.assert_allclose(bands, expected, atol=1e-5)
    np.testing.assert_allclose(jax.jit(inverse_haar)(bands), x, atol=1e-5)


def test_batch_norm_and_its_gradient(normal, assert_same):
    def expected(x, scale, bias):
        axes = (0, 1, 2, 3)
        return (x - x.mean(axes)) / (x.var(axes) + 1e-5) ** 0.5 * scale + bias

    def ours(x, scale, bias):
        return batch_norm(x, *batch_moments(x), scale, bias)

    assert_same(ours, expected, 2 + normal(2, 3, 4, 5, 2), normal(2), normal(2))


def test_batch_statistics_and_their_gradient_span_the_devices():
    program = """
import jax, numpy as np
from jaxtec import sharding
from jaxtec.ops.per_channel import batch_moments
x = np.random.default_rng(0).standard_normal((4, 2, 3, 5), np.float32)
gradient = lambda _, x: jax.grad(lambda x: (x * batch_moments(x)[1]).sum())(x)
mesh = sharding.batch_mesh(4)
assert mesh.size == 2
shared = jax.jit(sharding.over_batch(gradient, mesh, gather=True))(0, x)
np.testing.assert_allclose(shared, jax.jit(gradient)(0, x), atol=1e-5)
"""
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "2", "JAX_PLATFORMS": "cpu"}
    subprocess.run([sys.executable, "-c", program], env=environment, check=True)
