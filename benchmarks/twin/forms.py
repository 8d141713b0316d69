"""The ways to run a twin that are worth timing: eager, and under `torch.compile`."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from benchmarks.machine import on_cpu
from benchmarks.timing import Call

EAGER, COMPILED = "PyTorch eager", "torch.compile"
Loss = Callable[..., Tensor]


def forms(twin: nn.Module, compiled: bool) -> dict[str, nn.Module]:
    """Copies of `twin` on the device that JAX uses, by the name of their form."""
    eager = copy.deepcopy(twin).to(_device())
    if not compiled:
        return {EAGER: eager}
    torch.compiler.reset()  # earlier cases' graphs would count towards the recompile limit
    fused = copy.deepcopy(eager)
    # On a CPU part by part, so that a repeated block is compiled once; on a GPU as one CUDA graph.
    for part in _parts(fused) if on_cpu() else [fused]:
        part.compile(dynamic=False, mode=None if on_cpu() else "reduce-overhead")
    return {EAGER: eager, COMPILED: fused}


def inference(twin: nn.Module, inputs: Sequence[Any], micro_batch: int) -> Call:
    pieces = _pieces(inputs, micro_batch)

    @torch.inference_mode()
    def call() -> None:
        with _precision():
            for piece in pieces:
                twin(*piece)
        _wait()

    return call


def training(twin: nn.Module, loss: Loss, batch: Sequence[Any], micro_batch: int) -> Call:
    """A step of clipped, fused AdamW on `loss(twin, *batch)`."""
    pieces = _pieces(batch, micro_batch)
    optimiser = torch.optim.AdamW(twin.parameters(), lr=5e-4, fused=True)

    def call() -> None:
        optimiser.zero_grad()
        for piece in pieces:
            with _precision():
                value = loss(twin, *piece) / len(pieces)
            value.backward()
        nn.utils.clip_grad_norm_(twin.parameters(), 1.0, foreach=True)
        optimiser.step()
        _wait()

    return call


def _parts(twin: nn.Module) -> list[nn.Module]:
    groups = (child if isinstance(child, nn.ModuleList) else [child] for child in twin.children())
    return [part for group in groups for part in group]


def _pieces(arrays: Sequence[Any], size: int) -> list[tuple[Tensor, ...]]:
    tensors = (torch.from_numpy(np.array(array)).to(_device()) for array in arrays)
    return list(zip(*(tensor.split(size) for tensor in tensors), strict=True))


def _device() -> str:
    torch.backends.cudnn.benchmark = True
    return "cpu" if on_cpu() else "cuda"


def _precision() -> torch.autocast:
    return torch.autocast(_device(), torch.bfloat16, enabled=not on_cpu())


def _wait() -> None:
    if not on_cpu():
        torch.cuda.synchronize()
