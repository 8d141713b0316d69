"""A dense convolution that a recurrence applies at every step."""

from collections.abc import Callable

from jaxtyping import Array, Float

from jaxtec.ops import reference
from jaxtec.ops.dense import conv
from jaxtec.ops.forms import choose
from jaxtec.ops.winograd import MAX_TAPS, Tiling


def repeated_conv(
    kernel: Float[Array, "height width channel feature"], grid: tuple[int, ...], *, wrap: bool
) -> Callable[[Array], Array]:
    """`conv` with this kernel on maps of this size. Call it before the loop, where the kernel
    is transformed once and its gradient transformed back once."""
    if not 1 < len(kernel) <= MAX_TAPS:
        return lambda x: conv(x, kernel, wrap=wrap)
    tiling = Tiling(grid, kernel.shape[:2], wrap)
    transformed = tiling.kernel(kernel)

    def plain(x: Array, kernel: Array, _transformed: Array) -> Array:
        return reference.conv(x, kernel.astype(x.dtype), wrap=wrap)

    def tiled(x: Array, _kernel: Array, transformed: Array) -> Array:
        product = tiling.product(tiling.inputs(x.transpose(1, 2, 0, 3)), transformed)
        return tiling.untiled(tiling.tiles(product)).transpose(2, 0, 1, 3)

    return lambda x: choose(x, kernel, transformed, reference=plain, cpu=tiled)
