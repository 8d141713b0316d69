"""A small network that sets, for each cell and lead, how much of each pattern to add."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxtec.models.priors.blend.signals import Terms
from jaxtec.models.priors.simple import Fitted

_LOCAL_PATTERNS = 10  # the zonal ones that follow would let the gates recognise single storms
OUTPUT_LAYERS = ("patterns", "indices")


def correction(weights: Fitted, terms: Terms) -> Float[Array, " point"]:
    """In the terms' unit. The network only sets gains, so a large anomaly cannot upset it."""
    local = terms.patterns[:_LOCAL_PATTERNS]
    inputs = jnp.concatenate([local * jax.lax.rsqrt(1 + local**2 / 4), terms.cues])
    hidden = jax.nn.relu(_layer(weights["first"], inputs))
    hidden += jax.nn.relu(_layer(weights["second"], hidden))
    patterns = (_layer(weights["patterns"], hidden) * terms.patterns).sum(0)
    indices = (_layer(weights["indices"], hidden) * terms.indices).sum(0)
    return 0.3 * (patterns + 0.05 * terms.usual * indices)


def initial(terms: Terms, hidden: int, random: np.random.Generator) -> Fitted:
    """Weights that correct nothing. Each layer's last column is its bias."""
    inputs = _LOCAL_PATTERNS + len(terms.cues)
    weights = {
        "first": random.normal(0, 0.7 / inputs**0.5, (hidden, inputs + 1)),
        "second": random.normal(0, 1 / hidden**0.5, (hidden, hidden + 1)),
        **{name: np.zeros((len(getattr(terms, name)), hidden + 1)) for name in OUTPUT_LAYERS},
    }
    return {name: layer.astype(np.float32) for name, layer in weights.items()}


def _layer(weights: Array, inputs: Array) -> Array:
    return weights[:, :-1] @ inputs + weights[:, -1:]
