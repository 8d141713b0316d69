"""What the figures were measured on, and how fast it multiplies matrices."""

import os
import platform
import re
from functools import cache
from importlib import metadata, util
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp

from benchmarks.timing import seconds

HAS_TORCH = util.find_spec("torch") is not None


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def working_dtype() -> Any:
    """The type that jaxtec's networks compute in on this machine."""
    return jnp.float32 if on_cpu() else jnp.bfloat16


@cache
def matrix_rate() -> float:
    """Multiply-accumulates a second in a large matrix product, at best."""
    size = 2048 if on_cpu() else 8192
    matrix = jax.random.normal(jax.random.key(0), (size, size), working_dtype())
    product = jax.jit(jnp.matmul)
    return size**3 / min(seconds(lambda: product(matrix, matrix)) for _ in range(8))


def description() -> str:
    versions = [f"Python {platform.python_version()}", f"JAX {jax.__version__}"]
    versions += [f"PyTorch {metadata.version('torch')}"] if HAS_TORCH else ["no PyTorch"]
    return (
        f"{_processor() if on_cpu() else jax.devices()[0].device_kind}; {', '.join(versions)}. "
        f"A large {jnp.dtype(working_dtype())} matrix product runs at "
        f"{2 * matrix_rate() / 1e9:,.0f} GFLOP/s."
    )


def _processor() -> str:
    if platform.system() != "Linux":
        return f"{os.cpu_count()} cores of {platform.processor()}"
    name = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{len(os.sched_getaffinity(0))} cores of {name[1] if name else platform.machine()}"
