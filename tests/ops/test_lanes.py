import os
import subprocess
import sys

# The number of devices is fixed when JAX starts, hence a process of its own.
PROGRAM = """
import jax, jax.numpy as jnp, numpy as np
from jax.sharding import Mesh, PartitionSpec
from jaxtec import ops, sharding
from jaxtec.sharding import LANE_AXIS

sharding.configure()
assert jax.device_count() == 3, "the user's choice stands"
seen = []

def loss(weights, x):
    def rows(x):
        seen.append(len(x))
        return jnp.tanh(x @ weights)

    return jnp.sum(jnp.cumsum(ops.across_lanes(rows, x @ weights), axis=0) ** 2)

results = jax.value_and_grad(loss, (0, 1))
shared = jax.shard_map(
    lambda *arguments: jax.lax.pmean(results(*arguments), LANE_AXIS),
    mesh=Mesh(jax.devices(), (LANE_AXIS,)),
    in_specs=PartitionSpec(),
    out_specs=PartitionSpec(),
    check_vma=False,
)
for length in (6, 4):
    arguments = [np.random.default_rng(0).random((n, 2), np.float32) for n in (2, length)]
    found, wanted = sharding.jit(shared)(*arguments), jax.jit(results)(*arguments)
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-5), found, wanted)
assert seen == [2, 6, 4, 4], seen
"""


def test_lanes_share_the_work_and_give_the_same_value_and_gradient():
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "3", "JAX_PLATFORMS": "cpu"}
    run = subprocess.run(
        [sys.executable, "-c", PROGRAM], env=environment, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
