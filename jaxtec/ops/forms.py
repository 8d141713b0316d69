"""The one place that chooses between an operation's plain reference and its tuned CPU form."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import jax
from jax import lax

# Part of jit's cache key, so that a function traced in one form is not reused in the other.
_plain = jax.make_user_context(default_value=False)


def reference_forms() -> AbstractContextManager[Any]:
    """Within this context every operation traces as its plain `lax` reference."""
    return _plain(True)


def choose(*operands: Any, reference: Callable[..., Any], cpu: Callable[..., Any]) -> Any:
    """Applies the form for the platform that the computation is lowered for."""
    if _plain.value:
        return reference(*operands)
    return lax.platform_dependent(*operands, cpu=cpu, default=reference)
