"""The twin's driver encoder and translator blocks."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.twin.coders import channels_first, channels_last, pad
from jaxtec.models.pmgc import PMGC


def parameter(*shape: int) -> nn.Parameter:
    return nn.Parameter(torch.zeros(shape))


def depthwise(padded: Tensor, kernel: Tensor) -> Tensor:
    """`kernel` is (height, width, channel)."""
    weight = kernel.permute(2, 0, 1)[:, None]
    return channels_last(functional.conv2d(channels_first(padded), weight, groups=len(weight)))


class ContextEncoder(nn.Module):
    def __init__(self, drivers: int, width: int, queries: int) -> None:
        super().__init__()
        self.embed = nn.Linear(2 * drivers + 1, width)
        self.queries, self.log_decay = parameter(queries, width), parameter(queries)
        self.merge = nn.Linear(queries * width, width)

    def forward(self, drivers: Tensor, known: Tensor) -> Tensor:
        batch, time, _ = drivers.shape
        age = torch.arange(time - 1, -1, -1, device=drivers.device)
        position = (age / time).expand(batch, time)[..., None]
        tokens = functional.gelu(self.embed(torch.cat([drivers * known, ~known, position], -1)))
        scores = self.queries @ tokens.mT / tokens.shape[-1] ** 0.5
        weights = (scores - self.log_decay.exp()[:, None] * age).softmax(-1)
        return self.merge((weights @ tokens).flatten(1))


class SlowBranch(nn.Module):
    def __init__(self, width: int, sizes: tuple[int, ...], wrap: bool) -> None:
        super().__init__()
        self.meridional, self.zonal = parameter(sizes[0], width), parameter(sizes[1], width)
        self.wrap = wrap

    def forward(self, x: Tensor) -> Tensor:
        x = depthwise(pad(x, len(self.meridional) // 2, 0, self.wrap), self.meridional[:, None])
        return depthwise(pad(x, 0, len(self.zonal) // 2, self.wrap), self.zonal[None])


class BandTokens(nn.Module):
    def __init__(self, bands: int, width: int) -> None:
        super().__init__()
        self.embeddings, self.norm = parameter(bands, width), nn.LayerNorm(width)

    def forward(self, context: Tensor) -> Tensor:
        return functional.gelu(self.norm(context[:, None] * self.embeddings))


class GatedFiLM(nn.Module):
    def __init__(self, width: int, context_width: int) -> None:
        super().__init__()
        self.gates, self.film = nn.Linear(width, width), nn.Linear(context_width, 2 * width)

    def forward(self, x: Tensor, tokens: Tensor) -> Tensor:
        rows = x.shape[1]
        bands = (2 * torch.arange(rows, device=x.device) + 1) * tokens.shape[1] // (2 * rows)
        scale, shift = self.film(tokens)[:, bands, None].chunk(2, -1)
        return torch.addcmul(x, self.gates(x).sigmoid(), torch.addcmul(shift, x, scale))


class KernelAdaptation(nn.Module):
    def __init__(self, width: int, context_width: int, paths: int, prototypes: int) -> None:
        super().__init__()
        self.attention = nn.Linear(width, 1, bias=False)
        self.coefficients = nn.Linear(context_width + width, paths * prototypes)
        self.prototypes = parameter(prototypes, 3, 3)

    def forward(self, x: Tensor, tokens: Tensor) -> Tensor:
        pixels = x.flatten(1, 2)
        pooled = (self.attention(pixels).softmax(1).mT @ pixels)[:, 0]
        mixture = self.coefficients(torch.cat([tokens.mean(1), pooled], -1)).tanh()
        return torch.tensordot(mixture.unflatten(1, (-1, len(self.prototypes))), self.prototypes, 1)


class FastBranch(nn.Module):
    def __init__(self, width: int, sizes: tuple[int, ...], wrap: bool) -> None:
        super().__init__()
        self.router = nn.Linear(width, len(sizes))
        self.kernel = nn.ParameterList(parameter(size, size, width) for size in sizes)
        self.wrap = wrap

    def forward(self, x: Tensor, changes: Tensor) -> Tensor:
        """Per-sample kernels as one grouped convolution, with the batch folded into channels."""
        weights = self.router(x).softmax(-1)
        folded = x.permute(1, 2, 0, 3).flatten(2)[None]
        total = torch.zeros_like(x)
        for path, base in enumerate(self.kernel):
            half = len(base) // 2
            change = functional.pad(changes[:, path], (half - 1,) * 4).permute(1, 2, 0)
            kernel = (base[:, :, None] + change[..., None]).flatten(2)
            filtered = depthwise(pad(folded, half, half, self.wrap), kernel)[0]
            filtered = filtered.unflatten(2, (len(x), -1)).permute(2, 0, 1, 3)
            total = torch.addcmul(total, weights[..., path, None], filtered)
        return total


class SoftmaxFusion(nn.Module):
    def __init__(self, width: int, groups: int) -> None:
        super().__init__()
        self.scores, self.project = nn.Linear(width, 3 * groups), nn.Linear(width, width)

    def forward(self, x: Tensor, slow: Tensor, fast: Tensor) -> Tensor:
        weights = self.scores(x + slow + fast).unflatten(-1, (3, -1, 1)).softmax(-3).unbind(-3)
        x, slow, fast = (part.unflatten(-1, (weights[0].shape[-2], -1)) for part in (x, slow, fast))
        fused = (weights[0] * x).addcmul(weights[1], slow).addcmul(weights[2], fast)
        return self.project(fused.flatten(-2))


class GatedMLP(nn.Module):
    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.gate, self.value = nn.Linear(width, hidden), nn.Linear(width, hidden)
        self.project = nn.Linear(hidden, width)

    def forward(self, x: Tensor) -> Tensor:
        return self.project(functional.gelu(self.gate(x)) * self.value(x))


class Block(nn.Module):
    def __init__(self, ours: PMGC) -> None:
        super().__init__()
        width, context, sizes = ours.width, ours.context_width, ours.kernel_sizes
        self.branch_norm, self.mlp_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.slow = SlowBranch(width, ours.axial_sizes, ours.grid.wraps)
        self.bands = BandTokens(ours.bands, context)
        self.modulation = GatedFiLM(width, context)
        self.adaptation = KernelAdaptation(width, context, len(sizes), ours.prototypes)
        self.fast = FastBranch(width, sizes, ours.grid.wraps)
        self.fusion = SoftmaxFusion(width, ours.fusion_groups)
        self.mlp = GatedMLP(width, ours.hidden)

    def forward(self, x: Tensor, context: Tensor) -> Tensor:
        normed, tokens = self.branch_norm(x), self.bands(context)
        local = self.modulation(normed, tokens)
        fast = self.fast(local, self.adaptation(local, tokens))
        x = x + self.fusion(normed, self.slow(normed), fast)
        return x + self.mlp(self.mlp_norm(x))
