import jax
import numpy as np
import pytest


@pytest.fixture
def normal():
    generator = np.random.default_rng(0)
    return lambda *shape: generator.standard_normal(shape, dtype=np.float32)


@pytest.fixture
def assert_same(normal):
    """Two functions agree in value and in the gradient of every argument."""

    def check(ours, expected, *arguments, tolerance=2e-5):
        cotangent = normal(*jax.eval_shape(expected, *arguments).shape)

        def results(function):
            @jax.jit
            def run(arguments, cotangent):
                value, pull = jax.vjp(function, *arguments)
                return value, pull(cotangent)

            return jax.tree.leaves(run(arguments, cotangent))

        for found, wanted in zip(results(ours), results(expected), strict=True):
            assert found.shape == wanted.shape
            np.testing.assert_allclose(found, wanted, rtol=0, atol=tolerance * np.abs(wanted).max())

    return check
