import jax
import numpy as np
import pytest

from jaxtec.training.bundles import bundled, unbundled


@pytest.mark.parametrize("seed", range(4))
def test_any_tree_comes_back_on_the_host_and_under_jit(seed):
    random = np.random.default_rng(seed)
    shapes = [(), (0, 3), (5,), (7, 3), (200, 200), (3, 20_000)]
    chosen = enumerate(random.integers(0, len(shapes), 3 * seed))
    tree = {f"leaf {n}": random.random(shapes[pick], np.float32) for n, pick in chosen}
    bundles = bundled(tree)
    assert len(bundles) == 1 + sum(leaf.size >= 40_000 for leaf in tree.values())
    np.testing.assert_equal(jax.device_get(jax.jit(bundled)(tree)), bundles)
    for restore in unbundled, jax.jit(unbundled):
        np.testing.assert_equal(jax.device_get(restore(bundles, tree)), tree)
