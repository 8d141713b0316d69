"""PMGC's twin as the peer of a subject: the same weights, inputs and loss."""

from collections.abc import Collection, Iterable
from typing import Any

import jax
import torch
from torch import Tensor, nn

from benchmarks.machine import on_cpu
from benchmarks.subjects import Subject
from benchmarks.timing import Call
from benchmarks.twin import forms
from benchmarks.twin.model import Twin
from benchmarks.twin.weights import loaded, state_dict

EAGER, IN_PIECES, COMPILED = "PyTorch eager", "PyTorch eager, in pieces", "torch.compile"
_MOST_TRANSLATOR_BYTES = 16 * 2**20  # on a CPU, a batch with wider tensors goes sample by sample


def charbonnier(twin: nn.Module, *batch: Tensor) -> Tensor:
    *inputs, wanted = batch
    return ((twin(*inputs) - wanted).square() + 1e-6).sqrt().mean()


def peers(subject: Subject, training: bool, names: Collection[str]) -> dict[str, Call]:
    """A timed call for each named form. The twin is handed its prior, which our step computes."""
    twins = {name: _twin(subject, in_pieces=on_cpu() and name != EAGER) for name in names}
    if twin := twins.get(COMPILED):
        forms.compiled(twin, [twin.encoder, twin.decoder, *twin.block])
    *inputs, wanted = _arrays(subject)
    network = subject.predictor.network
    widest = 4 * inputs[0][:, 0].size // 2**network.coder_layers * network.hidden
    size = 1 if on_cpu() and widest > _MOST_TRANSLATOR_BYTES else len(wanted)
    return {
        name: forms.training(twin, charbonnier, [*inputs, wanted], size)
        if training
        else forms.inference(twin, inputs, size)
        for name, twin in twins.items()
    }


def residual_error(subject: Subject, residual: Any) -> float:
    with torch.inference_mode():
        theirs = _twin(subject, in_pieces=True)(*forms.tensors(_arrays(subject)[:-1]))
    return forms.relative_error(residual, theirs)


def gradient_error(subject: Subject, clipped: dict[str, Any]) -> float:
    """The relative error of all parameters' gradients as one vector, after clipping."""
    twin = _twin(subject, in_pieces=True)
    charbonnier(twin, *forms.tensors(_arrays(subject))).backward()
    nn.utils.clip_grad_norm_(twin.parameters(), subject.config.train.clip)
    ours = state_dict(clipped)
    theirs = [twin.get_parameter(name).grad for name in ours]
    return forms.relative_error(_as_vector(ours.values()), _as_vector(theirs))


def _as_vector(tensors: Iterable[Tensor]) -> Tensor:
    return torch.cat([tensor.flatten() for tensor in tensors])


def _twin(subject: Subject, in_pieces: bool = False) -> Twin:
    twin = Twin(subject.predictor.network, len(subject.predictor.shape.drivers), in_pieces)
    return forms.placed(loaded(twin, subject.variables["network"]["params"]))


def _arrays(subject: Subject) -> list[Any]:
    inputs, wanted = jax.device_get(subject.scaled)
    return [inputs.frames, inputs.drivers, inputs.known, wanted]
