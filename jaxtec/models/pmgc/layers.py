"""Small pieces that several parts of the model share."""

from functools import partial

import flax.linen as nn

gelu = partial(nn.gelu, approximate=False)
LayerNorm = partial(nn.LayerNorm, epsilon=1e-5)
