"""The ways to run a twin that are worth timing, and its answers in full precision."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from benchmarks.machine import on_cpu
from benchmarks.timing import Call

Loss = Callable[..., Tensor]


def placed(twin: nn.Module) -> nn.Module:
    """`twin` on the device that JAX uses."""
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False  # timings use bfloat16, and checks need float32
    return twin.to(_device())


def compiled(twin: nn.Module, parts: Iterable[nn.Module]) -> nn.Module:
    """On a GPU as one CUDA graph; on a CPU by `parts`, so that a repeated one is compiled once."""
    torch.compiler.reset()  # earlier cases' graphs would count towards the recompile limit
    for part in parts if on_cpu() else [twin]:
        part.compile(dynamic=False, mode=None if on_cpu() else "reduce-overhead")
    return twin


def tensors(arrays: Sequence[Any]) -> list[Tensor]:
    return [torch.from_numpy(np.array(array)).to(_device()) for array in arrays]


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


def relative_error(ours: Any, theirs: Tensor) -> float:
    theirs = theirs.detach().cpu().numpy()
    return float(np.linalg.norm(np.asarray(ours) - theirs) / np.linalg.norm(theirs))


def _pieces(arrays: Sequence[Any], size: int) -> list[tuple[Tensor, ...]]:
    return list(zip(*(tensor.split(size) for tensor in tensors(arrays)), strict=True))


def _device() -> str:
    return "cpu" if on_cpu() else "cuda"


def _precision() -> torch.autocast:
    return torch.autocast(_device(), torch.bfloat16, enabled=not on_cpu())


def _wait() -> None:
    if not on_cpu():
        torch.cuda.synchronize()
