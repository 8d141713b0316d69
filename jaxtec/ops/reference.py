"""The plain definition of each operation, which every tuned form is held to."""

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from jaxtec.ops.padding import pad

EPSILON = 1e-5


def conv(x: Array, kernel: Array, *, wrap: bool, stride: int = 1, dilation: int = 1) -> Array:
    """Dense or grouped, as the kernel's input axis implies."""
    rows, columns = (size // 2 * dilation for size in kernel.shape[:2])
    return lax.conv_general_dilated(
        pad(x, rows, columns, wrap=wrap),
        kernel,
        window_strides=(stride, stride),
        padding="VALID",
        rhs_dilation=(dilation, dilation),
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
        feature_group_count=x.shape[-1] // kernel.shape[2],
    )


def depthwise_conv(x: Array, kernels: Array, *, wrap: bool, dilation: int) -> Array:
    """`kernels` is (1 or batch, height, width, channel)."""
    if len(kernels) == 1:
        return conv(x, kernels[0, :, :, None], wrap=wrap, dilation=dilation)
    return jax.vmap(lambda x, kernels: depthwise_conv(x, kernels, wrap=wrap, dilation=dilation))(
        x[:, None], kernels[:, None]
    )[:, 0]


# A jit of its own keeps the name `group_norm` in the jaxpr, where its cost is counted.
@jax.jit(static_argnames="groups")
def group_norm(
    x: Float[Array, "batch lat lon channel"],
    scale: Float[Array, " channel"],
    bias: Float[Array, " channel"],
    *,
    groups: int,
) -> Float[Array, "batch lat lon channel"]:
    """Normalises each sample over its cells and each group of channels, in float32."""
    grouped = x.astype(jnp.float32).reshape(len(x), -1, groups, x.shape[-1] // groups)
    centred = grouped - grouped.mean((1, 3), keepdims=True)
    normal = centred * lax.rsqrt(jnp.square(centred).mean((1, 3), keepdims=True) + EPSILON)
    return (normal.reshape(x.shape) * scale + bias).astype(x.dtype)


def pixel_shuffle(
    x: Float[Array, "batch lat lon channel"],
) -> Float[Array, "batch 2*lat 2*lon channel//4"]:
    """Doubles the resolution; channel 4c + 2i + j goes to offset (i, j) of c, as in PyTorch."""
    batch, rows, columns, channels = x.shape
    x = x.reshape(batch, rows, columns, channels // 4, 2, 2).transpose(0, 1, 4, 2, 5, 3)
    return x.reshape(batch, 2 * rows, 2 * columns, channels // 4)
