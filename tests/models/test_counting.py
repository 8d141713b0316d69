"""Counts against sums worked out by hand."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import pytest
from jax import lax

from jaxtec import ops
from jaxtec.models.counting import Count, count

MAPS = jax.ShapeDtypeStruct((2, 8, 10, 4), jnp.float32)
CELLS = 2 * 8 * 10


class Body(nn.Module):
    function: object

    @nn.compact
    def __call__(self, x):
        return self.function(self, x)


def test_parts_are_the_top_level_modules():
    def layers(module, x):
        x = nn.Conv(6, (3, 3), strides=2, feature_group_count=2, name="grouped")(x)
        x = nn.LayerNorm(name="norm")(nn.relu(x))
        x = Body(lambda _, x: nn.Dense(5)(nn.Dense(3)(x)), name="nested")(x)
        return x @ module.param("loose", nn.initializers.ones, (5, 2))

    size, cells = count(Body(layers), MAPS), CELLS // 4
    assert size.parts == {
        "grouped": Count(9 * 2 * 6 + 6, cells * 9 * 2 * 6),
        "norm": Count(12, cells * 6 * 5),
        "nested": Count(21 + 20, cells * (18 + 15)),
        "other": Count(10, cells * 10),
    }
    assert size.parameters == sum(part.parameters for part in size.parts.values())
    assert size.macs == sum(part.macs for part in size.parts.values())


def test_tuned_operations_cost_what_their_plain_forms_do():
    def layers(_, x):
        x = ops.conv(x, jnp.ones((3, 3, 4, 4)), wrap=True)
        x = ops.axial_conv(x, jnp.ones((7, 4)), axis="lon", wrap=True)
        x = ops.per_sample_depthwise_conv(x, jnp.ones((2, 5, 5, 4)), wrap=True)
        return ops.group_norm(x, jnp.ones(4), jnp.ones(4), groups=2)

    assert count(Body(layers), MAPS).macs == CELLS * 4 * (36 + 7 + 25 + 5)


def test_a_scan_counts_every_step_and_a_recomputed_layer_counts_once():
    def layers(_, x):
        cell = nn.scan(
            nn.remat(Body),
            variable_broadcast="params",
            split_rngs={"params": False},
            length=7,
        )
        return cell(lambda _, x: (nn.Dense(4)(x), None), name="cell")(x)[0]

    assert count(Body(layers), MAPS).parts == {"cell": Count(20, 7 * CELLS * 16)}


def test_a_branch_counts_as_its_dearest_side():
    def layers(_, x):
        matrix = jnp.ones((4, 4))
        return lax.cond(x.sum() > 0, lambda: x @ matrix, lambda: x @ matrix @ matrix)

    assert count(Body(layers), MAPS).macs == 2 * CELLS * 16


def test_batch_norm_state_is_not_a_parameter():
    size = count(Body(lambda _, x: nn.BatchNorm(use_running_average=True)(x)), MAPS)
    assert (size.parameters, size.macs) == (8, CELLS * 4 * 5)


def test_nothing_is_allocated():
    size = count(nn.Dense(10**6), jax.ShapeDtypeStruct((10**6, 10**6), jnp.float32))
    assert (size.parameters, size.macs) == (10**12 + 10**6, 10**18)


def test_a_loop_of_unknown_length_is_refused():
    def layers(_, x):
        return lax.while_loop(lambda x: x.sum() > 1, lambda x: x @ jnp.eye(4), x)

    with pytest.raises(ValueError, match="scan"):
        count(Body(layers), MAPS)
