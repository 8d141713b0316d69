"""The whole network: encoder, adapter, translator and decoder."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxtec.errors import JaxtecError
from jaxtec.models.coders import Decoder, Encoder
from jaxtec.models.network import Network, NetworkInputs
from jaxtec.models.pmgc.adapter import TemporalAdapter, TemporalExpansion
from jaxtec.models.pmgc.block import Block
from jaxtec.models.pmgc.context import ContextEncoder


class PMGC(Network):
    """PMGC-SimVP. The defaults are the paper's size."""

    channels: int = 64  # C_hid, of the encoder and decoder
    coder_layers: int = 4
    temporal_rank: int = 12  # r_t
    channel_rank: int = 64  # r_c
    width: int = 384  # of the translator
    blocks: int = 4
    hidden: int = 1600  # of the gated MLP
    axial_sizes: tuple[int, int] = (11, 17)
    kernel_sizes: tuple[int, ...] = (3, 5, 7)
    bands: int = 6  # M
    prototypes: int = 8  # D
    fusion_groups: int = 8
    context_width: int = 104
    queries: int = 4
    fast_branch: bool = True  # off: the paper's "w/o PMSC"
    conditioning: bool = True  # off: "w/o Param Condition"
    slow_branch: bool = True  # off: "w/o SA"
    zero_head: bool = False  # start as the prior alone

    @nn.compact
    def __call__(
        self, inputs: NetworkInputs, train: bool = False
    ) -> Float[Array, "batch lead lat lon"]:
        frames = inputs.frames[:, -self.history :]
        self._check(frames.shape[1])
        wrap, ranks = self.grid.wraps, (self.temporal_rank, self.channel_rank)
        coder = (self.channels, self.coder_layers, wrap, self.dtype)

        latent, skip = Encoder(*coder, name="encoder")(
            self._padded(frames)[..., None], self.horizon
        )
        features = TemporalAdapter(*ranks, self.width, self.dtype, name="adapter")(latent)
        context = None
        if self.conditioning:
            encode = ContextEncoder(self.context_width, self.queries, self.dtype, name="context")
            context = encode(inputs.drivers, inputs.known)
        for index in range(self.blocks):
            features = Block(
                axial_sizes=self.axial_sizes if self.slow_branch else None,
                kernel_sizes=self.kernel_sizes if self.fast_branch else None,
                bands=self.bands,
                prototypes=self.prototypes,
                fusion_groups=self.fusion_groups,
                hidden=self.hidden,
                wrap=wrap,
                dtype=self.dtype,
                name=f"block_{index}",
            )(features, context)
        expand = TemporalExpansion(
            *ranks, self.channels, self.horizon, self.dtype, name="expansion"
        )
        decode = Decoder(*coder, zero_readout=self.zero_head, name="decoder")
        return decode(expand(features), skip)[:, :, : frames.shape[2], : frames.shape[3], 0]

    @nn.nowrap
    def _padded(self, frames: Array) -> Array:
        """Extends the grid south and east to a size that the encoder can halve."""
        rows, columns = (-size % 2 ** (self.coder_layers // 2) for size in frames.shape[2:])
        none = (0, 0)
        frames = jnp.pad(frames, (none, none, (0, rows), none), "edge")
        return jnp.pad(
            frames, (none, none, none, (0, columns)), "wrap" if self.grid.wraps else "edge"
        )

    @nn.nowrap
    def _check(self, frames: int) -> None:
        if self.horizon > frames:
            raise JaxtecError(
                f"PMGC cannot forecast {self.horizon} frames from {frames}: each lead takes its "
                "fine detail from one input frame. Shorten the horizon or lengthen the history."
            )
        if self.width % self.fusion_groups or self.channels % 2:
            raise JaxtecError(
                f"PMGC's width ({self.width}) must be a multiple of its fusion_groups "
                f"({self.fusion_groups}), and its channels ({self.channels}) must be even."
            )
        sizes = (*self.axial_sizes, *self.kernel_sizes)
        if any(size < 3 or size % 2 == 0 for size in sizes):
            raise JaxtecError(
                f"PMGC's axial_sizes {self.axial_sizes} and kernel_sizes {self.kernel_sizes} "
                "must be odd and at least 3."
            )
