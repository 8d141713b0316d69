"""How JAX is started, and how batches are spread over devices."""

import math
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import jax
import numpy as np
from jax.experimental.multihost_utils import process_allgather
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxtec.errors import JaxtecError
from jaxtec.heap import keep_freed_memory
from jaxtec.io.paths import cache_folder

BATCH_AXIS, LANE_AXIS = "batch", "lane"
_COMPILED_PROGRAMS_BYTES = 2**30
_MOST_CPU_DEVICES = 4  # each holds a copy of the weights and the optimiser's state
# By default, a device that has waited 40 s for another aborts the process, as after Ctrl-Z.
_PATIENCE = (
    "--xla_cpu_collective_call_warn_stuck_timeout_seconds=604800 "
    "--xla_cpu_collective_call_terminate_timeout_seconds=604800"
)
_CPU_OPTIONS = {
    "xla_cpu_prefer_vector_width": 512,
    # Compiles sooner, and vectorises short loops that level 2 unrolls into scalar code.
    "xla_backend_optimization_level": 1,
    # Uses each result soon, so that the cores' working sets fit in the cache that they share.
    "xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED",
}


def configure() -> None:
    """Sets the process up for speed. Call it before JAX computes anything."""
    _keep_compiled_programs()
    keep_freed_memory()
    _split_cpu()


def _keep_compiled_programs() -> None:
    """Between commands, unless the user has chosen a place for them."""
    folder = cache_folder() / "compiled"
    nearest = next(parent for parent in (folder, *folder.parents) if parent.exists())
    if jax.config.values["jax_compilation_cache_dir"] is None and os.access(nearest, os.W_OK):
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_compilation_cache_max_size", _COMPILED_PROGRAMS_BYTES)
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)


def _cpu_devices() -> int:
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return min(cores, _MOST_CPU_DEVICES)


def _split_cpu() -> None:
    """Cores that each take their own samples are faster than cores that share every operation."""
    flags = os.getenv("XLA_FLAGS", "")
    if "xla_cpu_collective" not in flags and (not flags or "--" in flags):  # else it names a file
        os.environ["XLA_FLAGS"] = f"{_PATIENCE} {flags}"
    chosen = jax.config.values["jax_num_cpu_devices"] > 0 or "device_count" in flags
    if not chosen and not jax.distributed.is_initialized():
        with suppress(RuntimeError):  # too late if JAX has started
            jax.config.update("jax_num_cpu_devices", _cpu_devices())


def jit(function: Callable[..., Any], **options: Any) -> Any:
    """`jax.jit` with the backend's compiler options, so only for an outermost function."""
    compiler_options = _CPU_OPTIONS if jax.default_backend() == "cpu" else None
    return jax.jit(function, compiler_options=compiler_options, **options)


def default_micro_batch() -> int:
    """Samples at a time: few enough for a CPU's caches, or enough to fill an accelerator."""
    return 1 if jax.default_backend() == "cpu" else 16


def join_hosts(coordinator: str | None, count: int | None, index: int | None) -> None:
    """Joins the other processes of a run. Under Slurm or MPI, JAX finds all three itself."""
    try:
        jax.distributed.initialize(coordinator, count, index)
    except (ValueError, RuntimeError) as error:
        raise JaxtecError(
            f"Could not join the other hosts: {error} Outside Slurm and MPI, give "
            "--coordinator, --hosts and --host-index."
        ) from None


def is_main_host() -> bool:
    return jax.process_index() == 0


def largest_on_any_host(*values: int) -> list[int]:
    """Lets hosts agree on what only some of them have seen, such as a signal."""
    if jax.process_count() == 1:
        return list(values)
    return process_allgather(np.array(values, np.int32)).max(0).tolist()


def describe_devices() -> str:
    devices = jax.devices()
    hosts = f" on {jax.process_count()} hosts" if jax.process_count() > 1 else ""
    return f"{len(devices)} x {devices[0].device_kind}{hosts}"


def batch_mesh(batch_size: int, lanes: bool = False) -> Mesh:
    """As many devices as share a batch evenly: the same number from each host, or else our own.

    With `lanes`, the CPU devices left over share each sample, through `ops.across_lanes`.
    """
    hosts = (
        [jax.process_index()] if batch_size % jax.process_count() else range(jax.process_count())
    )
    count = math.gcd(batch_size // len(hosts), jax.local_device_count())
    width = jax.local_device_count() // count if lanes and jax.default_backend() == "cpu" else 1
    devices = [device for host in hosts for device in jax.local_devices(host)[: count * width]]
    return Mesh(np.array(devices).reshape(-1, width), (BATCH_AXIS, LANE_AXIS))


def over_batch(function: Callable[..., Any], mesh: Mesh, gather: bool) -> Callable[..., Any]:
    """Runs `function(shared, batch)` on each device's share of the batch.

    Its results are joined along the batch if `gather`, and otherwise equal on all devices.
    """
    split, whole = PartitionSpec(BATCH_AXIS), PartitionSpec()
    return jax.shard_map(
        function,
        mesh=mesh,
        in_specs=(whole, split),
        out_specs=split if gather else whole,
        check_vma=False,
    )


def replicate(tree: Any, mesh: Mesh) -> Any:
    return _from_host(tree, NamedSharding(mesh, PartitionSpec()))


def split_batch(tree: Any, mesh: Mesh) -> Any:
    """This host's share of a batch, placed as part of the whole."""
    return _from_host(tree, NamedSharding(mesh, PartitionSpec(BATCH_AXIS)))


def split_whole_batch(tree: Any, mesh: Mesh) -> Any:
    """A batch that every host has in full, placed on the mesh."""
    if not mesh.is_multi_process:
        return tree  # `jit` places it, more quickly
    hosts, own = jax.process_count(), jax.process_index()
    return split_batch(jax.tree.map(lambda leaf: np.split(leaf, hosts)[own], tree), mesh)


def gathered(array: jax.Array) -> np.ndarray:
    """The whole of a batch, on every host."""
    return np.asarray(array if array.is_fully_addressable else process_allgather(array, tiled=True))


def to_host(tree: Any) -> Any:
    """Copies of replicated arrays, which outlive a step that consumes the originals."""
    return jax.tree.map(lambda leaf: np.array(leaf.addressable_data(0)), tree)


def _from_host(tree: Any, sharding: NamedSharding) -> Any:
    return jax.tree.map(
        lambda leaf: jax.make_array_from_process_local_data(sharding, np.asarray(leaf)), tree
    )
