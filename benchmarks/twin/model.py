"""The twin's whole network."""

import torch
from torch import Tensor, nn

from benchmarks.twin.coders import Decoder, Encoder
from benchmarks.twin.translator import Block, ContextEncoder, parameter
from jaxtec.models.pmgc import PMGC


class TemporalAdapter(nn.Module):
    def __init__(self, ours: PMGC) -> None:
        super().__init__()
        self.temporal = parameter(ours.channels, ours.history, ours.temporal_rank)
        self.mix = nn.Linear(ours.channels * ours.temporal_rank, ours.channel_rank)
        self.widen = nn.Linear(ours.channel_rank, ours.width)

    def forward(self, frames: Tensor) -> Tensor:
        modes = torch.einsum("bthwc,ctr->bhwcr", frames, self.temporal)
        return self.widen(self.mix(modes.flatten(-2)))


class TemporalExpansion(nn.Module):
    def __init__(self, ours: PMGC) -> None:
        super().__init__()
        self.narrow = nn.Linear(ours.width, ours.channel_rank)
        self.mix = nn.Linear(ours.channel_rank, ours.channels * ours.temporal_rank)
        self.temporal = parameter(ours.channels, ours.temporal_rank, ours.horizon)

    def forward(self, features: Tensor) -> Tensor:
        modes = self.mix(self.narrow(features)).unflatten(-1, self.temporal.shape[:2])
        return torch.einsum("bhwcr,crt->bthwc", modes, self.temporal).contiguous()


class Twin(nn.Module):
    """The function of `ours`, with every branch switched on, for so many drivers."""

    def __init__(self, ours: PMGC, drivers: int) -> None:
        super().__init__()
        coder = (ours.channels, ours.coder_layers, ours.grid.wraps)
        self.encoder, self.decoder = Encoder(*coder), Decoder(*coder)
        self.adapter, self.expansion = TemporalAdapter(ours), TemporalExpansion(ours)
        self.context = ContextEncoder(drivers, ours.context_width, ours.queries)
        self.block = nn.ModuleList(Block(ours) for _ in range(ours.blocks))
        self.history, self.horizon, self.wrap = ours.history, ours.horizon, ours.grid.wraps
        self.multiple = 2 ** (ours.coder_layers // 2)

    def forward(self, frames: Tensor, drivers: Tensor, known: Tensor) -> Tensor:
        rows, columns = frames.shape[2:]
        latent, skip = self.encoder(self.extended(frames[:, -self.history :]), self.horizon)
        features, context = self.adapter(latent), self.context(drivers, known)
        for block in self.block:
            features = block(features, context)
        return self.decoder(self.expansion(features), skip)[:, :, :rows, :columns, 0]

    def extended(self, x: Tensor) -> Tensor:
        rows, columns = (-size % self.multiple for size in x.shape[2:])
        x = torch.cat([x, x[:, :, -1:].expand(-1, -1, rows, -1)], dim=2)
        east = x[..., :columns] if self.wrap else x[..., -1:].expand(-1, -1, -1, columns)
        return torch.cat([x, east], dim=3)[..., None]
