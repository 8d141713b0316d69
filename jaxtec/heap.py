"""Spares XLA page faults. It allocates its scratch space afresh for every call."""

import ctypes
import os
import platform
import sys
from pathlib import Path

_HAS_GLIBC = platform.libc_ver()[0] == "glibc"
_ARENA_BYTES = 64 * 2**20  # the size of each heap in a thread's arena
_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3  # from malloc.h


def keep_freed_memory() -> None:
    """Keeps every block that a thread's own arena can hold.

    One shared arena could keep larger ones too. But the compiler fragments it, and XLA's many
    small allocations then take up to half of a training step.
    """
    if not _HAS_GLIBC or "MALLOC_MMAP_THRESHOLD_" in os.environ:
        return
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_M_TRIM_THRESHOLD, -1)
    mallopt(_M_TOP_PAD, _ARENA_BYTES)  # or else an empty heap is unmapped
    if not mallopt(_M_MMAP_THRESHOLD, _ARENA_BYTES):
        mallopt(_M_MMAP_THRESHOLD, _ARENA_BYTES // 2)  # the most that older versions take


def restart_on_huge_pages(package: str) -> None:
    """Makes the larger blocks cheap to fault in. glibc reads this setting only as it starts.

    Nothing happens unless Python was started for `package`: never in a notebook or a debugger.
    """
    _, first, second, *_ = *sys.orig_argv, "", ""
    started = second.partition(".")[0] if first == "-m" else Path(first).name
    if started == package and _HAS_GLIBC and "GLIBC_TUNABLES" not in os.environ:
        settings = os.environ | {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], settings)
