"""The twin's whole network."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from benchmarks.twin.coders import Decoder, Encoder
from benchmarks.twin.translator import Block, ContextEncoder, parameter
from jaxtec.models.pmgc import PMGC

_PIECE_BYTES = 6 * 2**20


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
    """The function of `ours`, with every branch switched on, for so many drivers.

    With `in_pieces` the coders take a few frames at a time. On a CPU that keeps their tensors
    in the cache, and small enough for the allocator to reuse instead of mapping fresh pages.
    """

    def __init__(self, ours: PMGC, drivers: int, in_pieces: bool = False) -> None:
        super().__init__()
        coder = (ours.channels, ours.coder_layers, ours.grid.wraps)
        self.encoder, self.decoder = Encoder(*coder), Decoder(*coder)
        self.adapter, self.expansion = TemporalAdapter(ours), TemporalExpansion(ours)
        self.context = ContextEncoder(drivers, ours.context_width, ours.queries)
        self.block = nn.ModuleList(Block(ours) for _ in range(ours.blocks))
        self.history, self.horizon, self.wrap = ours.history, ours.horizon, ours.grid.wraps
        self.multiple = 2 ** (ours.coder_layers // 2)
        most = max(1, _PIECE_BYTES // (4 * ours.channels * math.prod(ours.grid.shape)))
        whole = math.gcd(ours.history, ours.horizon)
        self.piece = max(n for n in range(1, most + 1) if whole % n == 0) if in_pieces else None

    def forward(self, frames: Tensor, drivers: Tensor, known: Tensor) -> Tensor:
        rows, columns = frames.shape[2:]
        latent, skip = self.encoded(self.extended(frames[:, -self.history :]))
        features, context = self.adapter(latent), self.context(drivers, known)
        for block in self.block:
            features = block(features, context)
        return self.decoded(self.expansion(features), skip)[:, :, :rows, :columns, 0]

    def encoded(self, frames: Tensor) -> tuple[Tensor, Any]:
        if not self.piece:
            return self.encoder(frames, self.horizon)
        latents, skips = [], []
        for index, piece in enumerate(self.pieces(frames)):
            latent, skip = self.encoder(piece, self.piece)
            latents.append(latent)
            if index * self.piece % self.history >= self.history - self.horizon:
                skips.append(skip)
        return self.joined(latents, len(frames)), skips

    def decoded(self, latent: Tensor, skip: Any) -> Tensor:
        if not self.piece:
            return self.decoder(latent, skip)
        return self.joined(list(map(self.decoder, self.pieces(latent), skip)), len(latent))

    def pieces(self, x: Tensor) -> tuple[Tensor, ...]:
        return x.reshape(-1, 1, self.piece, *x.shape[2:]).unbind()

    def joined(self, pieces: list[Tensor], batch: int) -> Tensor:
        return torch.cat(pieces).view(batch, -1, *pieces[0].shape[2:])

    def extended(self, x: Tensor) -> Tensor:
        rows, columns = (-size % self.multiple for size in x.shape[2:])
        x = torch.cat([x, x[:, :, -1:].expand(-1, -1, rows, -1)], dim=2)
        east = x[..., :columns] if self.wrap else x[..., -1:].expand(-1, -1, -1, columns)
        return torch.cat([x, east], dim=3)[..., None]
