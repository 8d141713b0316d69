"""The one place that chooses between an operation's plain reference and its tuned CPU form."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

# Part of jit's cache key, so that a function traced in one form is not reused in the other.
_plain = jax.make_user_context(default_value=False)


def reference_forms() -> AbstractContextManager[Any]:
    """Within this context every operation traces as its plain `lax` reference."""
    return _plain(True)


def tracing_references() -> bool:
    return _plain.value


def choose(*operands: Any, reference: Callable[..., Array], cpu: Callable[..., Array]) -> Array:
    """Applies the form for the platform that the computation is lowered for.

    Accelerators take the reference, whose convolutions go to their own libraries. The CPU forms
    compute in float32 at least and return the first operand's dtype.
    """
    if tracing_references():
        return reference(*operands)

    def widened(*operands: Any) -> Array:
        wide = jax.tree.map(lambda x: x.astype(jnp.promote_types(x.dtype, jnp.float32)), operands)
        return cpu(*wide).astype(operands[0].dtype)

    return lax.platform_dependent(*operands, cpu=widened, default=reference)
