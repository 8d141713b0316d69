"""TAU: SimVP with the temporal attention unit, trained with a divergence of frame differences."""

from typing import ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxtec.errors import JaxtecError
from jaxtec.models.layers import Features, SqueezeExcite, masked_mean
from jaxtec.models.network import Correction, Lesson, NetworkInputs
from jaxtec.models.simvp import LargeKernel, SimVP

_NEVER = -1e30  # a logit; minus infinity would make NaN of a frame without observations


class TemporalAttention(nn.Module):
    """The input, times its statical attention within frames and dynamical attention across them."""

    wrap: bool

    @nn.compact
    def __call__(self, x: Features) -> Features:
        width = x.shape[-1]
        statical = LargeKernel(width, self.wrap, name="statical")(x)
        dynamical = SqueezeExcite(min(16, max(1, width // 4)), use_bias=False, name="dynamical")(x)
        return x * statical * dynamical


class TAU(SimVP):
    attention: ClassVar[type[nn.Module]] = TemporalAttention

    divergence_weight: float = 0.1  # alpha
    temperature: float = 0.1  # tau

    def __call__(self, inputs: NetworkInputs, train: bool = False) -> Correction:
        if not self.temperature:
            raise JaxtecError("network.temperature must be above 0; TAU's own is 0.1.")
        correction = super().__call__(inputs, train)
        if inputs.lesson:
            divergence = difference_divergence(
                inputs.prior + correction, inputs.lesson, self.temperature
            )
            self.sow("losses", "divergence", self.divergence_weight * divergence)
        return correction


def difference_divergence(
    forecast: Correction, lesson: Lesson, temperature: float
) -> Float[Array, ""]:
    """KL(forecast || truth) per cell, between softmaxes of where each frame has changed.

    A change is from the latest earlier lead with observations, so 2-hourly maps teach it too.
    """
    forecast, targets, observed = (
        x.reshape(*x.shape[:2], -1) for x in (forecast, lesson.targets, lesson.observed)
    )
    leads = jnp.arange(forecast.shape[1])
    latest = jax.lax.cummax(jnp.where(observed.any(-1), leads, -1), axis=1)[:, :-1]
    choice = jax.nn.one_hot(latest, len(leads))

    def earlier(frames: Array) -> Array:
        return jnp.matmul(choice, frames.astype(choice.dtype), precision="highest")

    counted = observed[:, 1:] & (earlier(observed) > 0)
    ours, theirs = (
        nn.log_softmax(jnp.where(counted, (frames[:, 1:] - earlier(frames)) / temperature, _NEVER))
        for frames in (forecast, targets)
    )
    return masked_mean(jnp.exp(ours) * (ours - theirs), counted)
