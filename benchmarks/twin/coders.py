"""The twin's encoder and decoder. Tensors are (batch, lat, lon, channel) throughout."""

import torch
from torch import Tensor, nn
from torch.nn import functional


def pad(x: Tensor, rows: int, columns: int, wrap: bool) -> Tensor:
    """Earth padding by concatenation: `functional.pad`'s circular mode drops channels-last."""
    if not wrap:
        return functional.pad(x, (0, 0, columns, columns, rows, rows))
    if columns:
        turns = x if columns <= x.shape[2] else x.repeat(1, 1, columns, 1)
        x = torch.cat([turns[:, :, -columns:], x, turns[:, :, :columns]], dim=2)
    if rows:
        north, south = (edge.expand(-1, rows, -1, -1) for edge in (x[:, :1], x[:, -1:]))
        x = torch.cat([north, x, south], dim=1)
    return x


def channels_first(x: Tensor) -> Tensor:
    """A view: to PyTorch's kernels it is a channels-last tensor."""
    return x.permute(0, 3, 1, 2)


def channels_last(x: Tensor) -> Tensor:
    return x.permute(0, 2, 3, 1)


class Layer(nn.Conv2d):
    """Convolution, an optional pixel shuffle, GroupNorm and SiLU."""

    def __init__(
        self, inputs: int, channels: int, wrap: bool, stride: int = 1, shuffle: bool = False
    ) -> None:
        super().__init__(inputs, channels * (4 if shuffle else 1), 3, stride)
        self.scale = nn.Parameter(torch.ones(channels))
        self.shift = nn.Parameter(torch.zeros(channels))
        self.wrap, self.shuffle = wrap, shuffle

    def forward(self, x: Tensor) -> Tensor:
        x = super().forward(channels_first(pad(x, 1, 1, self.wrap)))
        if self.shuffle:
            x = functional.pixel_shuffle(x, 2)
        x = functional.group_norm(x, 2, self.scale, self.shift)
        return channels_last(functional.silu(x, inplace=not x.requires_grad))


class Encoder(nn.Module):
    def __init__(self, channels: int, layers: int = 4, wrap: bool = True) -> None:
        super().__init__()
        self.layer = nn.ModuleList(
            Layer(channels if index else 1, channels, wrap, stride=1 + index % 2)
            for index in range(layers)
        )

    def forward(self, frames: Tensor, horizon: int) -> tuple[Tensor, Tensor]:
        """From (batch, time, lat, lon, 1) to the latent frames and the decoder's skip."""
        x = first = self.layer[0](frames.flatten(0, 1))
        for layer in self.layer[1:]:
            x = layer(x)
        return x.unflatten(0, frames.shape[:2]), first.unflatten(0, frames.shape[:2])[:, -horizon:]


class Decoder(nn.Module):
    def __init__(self, channels: int, layers: int = 4, wrap: bool = True) -> None:
        super().__init__()
        self.layer = nn.ModuleList(
            Layer(channels, channels, wrap, shuffle=(layers - index) % 2 == 0)
            for index in range(layers)
        )
        self.readout = nn.Linear(channels, 1)

    def forward(self, latent: Tensor, skip: Tensor) -> Tensor:
        x = latent.flatten(0, 1)
        for layer in self.layer[:-1]:
            x = layer(x)
        x = self.layer[-1]((x.unflatten(0, latent.shape[:2]) + skip).flatten(0, 1))
        return self.readout(x).unflatten(0, latent.shape[:2])
