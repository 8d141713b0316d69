"""The study's ConvLSTM in PyTorch, as the paper describes it, with our weights."""

from itertools import pairwise
from typing import Any

import jax
import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.machine import on_cpu
from benchmarks.subjects import Subject
from benchmarks.timing import Call
from benchmarks.twin import forms
from benchmarks.twin.weights import loaded
from jaxtec.models.convlstm import ConvLSTM


class Cell(nn.Conv2d):
    def forward(self, below: Tensor, state: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
        admit, keep, candidate, show = super().forward(torch.cat([below, state], 1)).chunk(4, 1)
        cell = keep.sigmoid() * cell + admit.sigmoid() * candidate.tanh()
        return show.sigmoid() * cell.tanh(), cell


class Twin(nn.Module):
    def __init__(self, network: ConvLSTM, drivers: int) -> None:
        super().__init__()
        widths = pairwise((9, *network.hidden))
        layers = nn.ModuleList(Cell(below + own, 4 * own, 3, padding=1) for below, own in widths)
        self.encoder = nn.ModuleDict({"layer": layers})
        self.drivers = nn.Linear(drivers, network.driver_width)
        self.head = nn.Linear(network.hidden[-1] + network.driver_width, network.horizon)
        lat, lon = torch.tensor(network.grid.lat), torch.tensor((*network.grid.lon, 180.0))
        self.register_buffer("lat", lat.deg2rad()[:, None], persistent=False)
        self.register_buffer("lon", lon.deg2rad(), persistent=False)

    def forward(self, frames: Tensor, drivers: Tensor, hour: Tensor, day: Tensor) -> Tensor:
        frames = torch.cat([frames[:, -24:], frames[:, -24:, :, :1]], -1)
        states = [
            (frames.new_zeros(len(frames), *frames.shape[2:], width).permute(0, 3, 1, 2),) * 2
            for width in (layer.out_channels // 4 for layer in self.encoder.layer)
        ]
        for age in range(23, -1, -1):
            hours = (hour - age)[:, None, None]
            days = day[:, None, None] + (hours / 24).floor()
            angles = self.lat, self.lon, torch.pi * hours / 12, 2 * torch.pi * days / 365.25
            waves = [wave(angle) for angle in angles for wave in (torch.sin, torch.cos)]
            below = torch.stack(torch.broadcast_tensors(frames[:, 23 - age], *waves), -1)
            below = below.permute(0, 3, 1, 2)
            for index, layer in enumerate(self.encoder.layer):
                states[index] = layer(below, *states[index])
                below = states[index][0]
        features = below.permute(0, 2, 3, 1)
        latent = self.drivers(drivers[:, -1])[:, None, None].expand(*features.shape[:3], -1)
        maps = self.head(torch.cat([features, latent], -1)).permute(0, 3, 1, 2)
        return torch.cat([(maps[..., :1] + maps[..., -1:]) / 2, maps[..., 1:-1]], -1)


def smooth_l1(twin: nn.Module, *batch: Tensor) -> Tensor:
    *inputs, wanted = batch
    return functional.smooth_l1_loss(twin(*inputs), wanted)


def twin_of(subject: Subject) -> Twin:
    twin = Twin(subject.predictor.network, len(subject.predictor.shape.drivers))
    return forms.placed(loaded(twin, subject.variables["network"]["params"]))


def arrays(subject: Subject) -> list[Any]:
    """The twin's inputs, then the output that would be right."""
    inputs, wanted = jax.device_get(subject.scaled)
    return [inputs.frames, inputs.drivers, inputs.hour, inputs.day_of_year, wanted]


def peers(subject: Subject, training: bool, compile_too: bool) -> dict[str, Call]:
    twins = {"PyTorch eager": twin_of(subject)}
    if compile_too:
        twin = twin_of(subject)
        twins["torch.compile"] = forms.compiled(twin, twin.encoder.layer)
    *inputs, wanted = arrays(subject)
    size = 1 if on_cpu() else len(wanted)  # one sample's gates fit a CPU's cache
    return {
        name: forms.training(twin, smooth_l1, [*inputs, wanted], size)
        if training
        else forms.inference(twin, inputs, size)
        for name, twin in twins.items()
    }
