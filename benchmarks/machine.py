"""What the figures were measured on, and how fast it multiplies matrices."""

import os
import platform
import re
from functools import cache, partial
from importlib import metadata, util
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks.timing import seconds
from jaxtec import sharding

HAS_TORCH = util.find_spec("torch") is not None


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def working_dtype() -> Any:
    """The type that jaxtec's networks compute in on this machine."""
    return jnp.float32 if on_cpu() else jnp.bfloat16


@cache
def matrix_rate() -> float:
    """Multiply-accumulates a second in large matrix products, at best.

    CPU cores can share one product, or each take one of their own.
    """
    size, rates = 2048 if on_cpu() else 8192, []
    for count in {1, jax.local_device_count()}:
        mesh = sharding.batch_mesh(count)
        values = np.random.default_rng(0).random((count * size, size), np.float32)
        matrices = sharding.split_batch(values.astype(working_dtype()), mesh)
        square = sharding.jit(sharding.over_batch(lambda _, x: x @ x, mesh, gather=True))
        best_s = min(seconds(partial(square, (), matrices)) for _ in range(8))
        rates.append(count * size**3 / best_s)
    return max(rates)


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
