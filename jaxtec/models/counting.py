"""Parameters and multiply-accumulates (MACs) of a Flax module, without running it.

MACs follow fvcore, as the literature does: one per product in a convolution or matrix product,
five per element of a norm, and none for other elementwise work. They are read from the jaxpr of
the reference forms, because the tuned forms change the arithmetic.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import compress
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.extend import core

from jaxtec import ops
from jaxtec.grid import Grid
from jaxtec.models.network import NetworkInputs

_NORM_MACS = 5
_FLAX_NORMS = (nn.BatchNorm, nn.GroupNorm, nn.InstanceNorm, nn.LayerNorm, nn.RMSNorm)


@dataclass(frozen=True)
class Count:
    """`parts` holds the top-level modules in order of use; "other" is what lies outside them."""

    parameters: int
    macs: int
    parts: dict[str, "Count"] = field(default_factory=dict)

    @property
    def gmacs(self) -> float:
        return self.macs / 1e9


def example_inputs(
    grid: Grid,
    history: int,
    horizon: int,
    drivers: int,
    batch: int = 1,
    channels: tuple[int, ...] = (),
) -> NetworkInputs:
    """The shapes of a network's inputs, without values."""

    def shaped(*shape: int, dtype: Any = jnp.float32) -> Any:
        return jax.ShapeDtypeStruct((batch, *shape), dtype)

    return NetworkInputs._make(
        (
            shaped(history, *grid.shape, *channels),
            shaped(history, dtype=bool),
            shaped(horizon, *grid.shape, *channels),
            shaped(history, drivers),
            shaped(history, drivers, dtype=bool),
            shaped(),
            shaped(),
            None,
        )
    )


def count(module: nn.Module, *inputs: Any) -> Count:
    """Counts one call of `module` on `inputs`, which may be arrays or only their shapes."""
    key = jax.eval_shape(jax.random.key, 0)
    with ops.reference_forms():
        variables = jax.eval_shape(module.init, key, *inputs)

        def forward(variables: Any, key: Any, *inputs: Any) -> Any:
            with nn.intercept_methods(_mark_flax_norms):
                return module.apply(variables, *inputs, rngs={"noise": key})

        jaxpr = jax.make_jaxpr(forward)(variables, key, *inputs).jaxpr

    children = variables.get("params", {})
    macs: Counter[str] = Counter()
    for scopes, cost in _costs(jaxpr, ()):
        macs[next((name for name in scopes if name in children), "other")] += cost
    parameters: Counter[str] = Counter()
    for name, child in children.items():
        size = sum(leaf.size for leaf in jax.tree.leaves(child))
        parameters["other" if hasattr(child, "shape") else name] += size
    parts = {name: Count(parameters[name], macs[name]) for name in (*macs, *parameters)}
    return Count(parameters.total(), macs.total(), parts)


def traced_macs(jaxpr: core.Jaxpr) -> int:
    """The MACs of any traced function, in the forms that this machine would run."""
    return sum(cost for _, cost in _costs(jaxpr, ()))


@jax.jit
def _flax_norm(output: jax.Array) -> jax.Array:
    return output


def _mark_flax_norms(call: Callable[..., Any], args: Any, kwargs: Any, context: Any) -> Any:
    """Flax's norms trace as loose arithmetic; a named jit makes them visible in the jaxpr."""
    output = call(*args, **kwargs)
    if isinstance(context.module, _FLAX_NORMS) and context.method_name == "__call__":
        with jax.named_scope(context.module.name or "norm"):
            return _flax_norm(output)
    return output


def _costs(jaxpr: core.Jaxpr, outer: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], int]]:
    """The MACs of each equation that has any, with the names of the modules around it."""
    for equation in jaxpr.eqns:
        names = str(equation.source_info.name_stack).replace("(", "/").replace(")", "/").split("/")
        scopes = outer + tuple(name.partition(".")[0] for name in names)
        if cost := _own_macs(equation):
            yield scopes, cost
            continue
        bodies = [list(_costs(body, scopes)) for body in core.jaxprs_in_params(equation.params)]
        if equation.primitive.name == "while" and any(bodies):
            raise ValueError("A while loop has no fixed cost; write it as a scan to count it.")
        if platforms := equation.params.get("branches_platforms"):
            ours = (jax.default_backend() in (names or ()) for names in platforms)
            bodies = [next(compress(bodies, ours), bodies[-1])]
        elif equation.primitive.name == "cond":  # one branch runs
            bodies = [max(bodies, key=lambda body: sum(cost for _, cost in body))]
        repeats = _repeats(equation)
        yield from ((inner, repeats * cost) for body in bodies for inner, cost in body)


def _repeats(equation: Any) -> int:
    if equation.primitive.name == "shard_map":
        return equation.params["mesh"].size
    return equation.params["length"] if equation.primitive.name == "scan" else 1


def _own_macs(equation: Any) -> int:
    """Zero for an equation that is free, or whose cost lies in the jaxprs it holds."""
    name, settings = equation.primitive.name, equation.params
    if name == "dot_general":
        (contracted, _), _ = settings["dimension_numbers"]
        per_output = math.prod(equation.invars[0].aval.shape[axis] for axis in contracted)
    elif name == "conv_general_dilated":
        kernel = equation.invars[1].aval
        per_output = kernel.size // kernel.shape[settings["dimension_numbers"].rhs_spec[0]]
    elif name == "jit" and settings["name"].endswith("_norm"):
        per_output = _NORM_MACS
    else:
        return 0
    return per_output * equation.outvars[0].aval.size
