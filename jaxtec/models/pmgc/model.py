"""The whole network: encoder, adapter, translator and decoder."""

import flax.linen as nn

from jaxtec.errors import JaxtecError
from jaxtec.models.coders import Decoder, Encoder
from jaxtec.models.layers import coder_stride, extended
from jaxtec.models.network import Correction, Network, NetworkInputs
from jaxtec.models.pmgc.adapter import TemporalAdapter, TemporalExpansion
from jaxtec.models.pmgc.block import Block
from jaxtec.models.pmgc.context import ContextEncoder


class PMGC(Network):
    """PMGC-SimVP. The defaults are the paper's size."""

    uses_lanes = True

    channels: int = 64  # C_hid, of the encoder and decoder
    coder_layers: int = 4
    temporal_rank: int = 12  # r_t
    channel_rank: int = 64  # r_c
    width: int = 384  # of the translator
    blocks: int = 4
    hidden: int = 1600  # of the gated MLP
    axial_sizes: tuple[int, ...] = (11, 17)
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
    def __call__(self, inputs: NetworkInputs, train: bool = False) -> Correction:
        self._check()
        frames = self.recent(inputs)
        _, history, rows, columns, variables = frames.shape
        wrap, ranks = self.grid.wraps, (self.temporal_rank, self.channel_rank)
        coder = (self.channels, self.coder_layers, wrap, self.dtype)

        # Each lead takes its fine detail from one frame, so a short history is repeated.
        frames = extended(
            frames, coder_stride(self.coder_layers, self.channels), wrap, self.horizon
        )
        latent, skip = Encoder(*coder, name="encoder")(frames, self.horizon)
        adapt = TemporalAdapter(*ranks, self.width, self.dtype, name="adapter")
        features = adapt(latent[:, -history:])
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
        decode = Decoder(*coder, variables, self.zero_head, name="decoder")
        return decode(expand(features), skip)[:, :, :rows, :columns].reshape(inputs.prior.shape)

    @nn.nowrap
    def _check(self) -> None:
        if len(self.axial_sizes) != 2 or not self.kernel_sizes:
            raise JaxtecError(
                f"PMGC needs two axial_sizes, not {self.axial_sizes}, and at least one of "
                "kernel_sizes. To leave a branch out, set slow_branch or fast_branch to false."
            )
        if self.width % self.fusion_groups:
            raise JaxtecError(
                f"PMGC's width ({self.width}) must be a multiple of its fusion_groups "
                f"({self.fusion_groups})."
            )
        sizes = (*self.axial_sizes, *self.kernel_sizes)
        if any(size < 3 or size % 2 == 0 for size in sizes):
            raise JaxtecError(
                f"PMGC's axial_sizes {self.axial_sizes} and kernel_sizes {self.kernel_sizes} "
                "must be odd and at least 3."
            )
