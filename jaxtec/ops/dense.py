"""Dense convolution."""

from jaxtyping import Array, Float

from jaxtec.ops import reference


def conv(
    x: Float[Array, "batch lat lon channel"],
    kernel: Float[Array, "height width channel feature"],
    *,
    wrap: bool,
    stride: int = 1,
) -> Float[Array, "batch out_lat out_lon feature"]:
    """Pads both sides by half the kernel, at either stride, as PyTorch does."""
    return reference.conv(x, kernel.astype(x.dtype), wrap=wrap, stride=stride)
