"""Single convolutions against `lax.conv_general_dilated`."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks.timing import Case, Contest, Options
from jaxtec import ops, sharding

_FEATURES = (4, 36, 36, 256)
_AXIAL = partial(ops.axial_conv, axis="lon")
_WORK: dict[str, tuple[Callable[..., Any], tuple[int, ...], tuple[int, ...]]] = {
    "Depthwise 3x3": (ops.depthwise_conv, _FEATURES, (3, 3, 256)),
    "Depthwise 7x7": (ops.depthwise_conv, _FEATURES, (7, 7, 256)),
    "Axial 1x21": (_AXIAL, _FEATURES, (21, 256)),
    "Per-sample 3x3": (ops.per_sample_depthwise_conv, _FEATURES, (4, 3, 3, 256)),
    "Per-sample 7x7": (ops.per_sample_depthwise_conv, _FEATURES, (4, 7, 7, 256)),
    "Dense 3x3 to 32": (ops.conv, (48, 72, 72, 32), (3, 3, 32, 32)),
    "Dense 3x3 to 128": (ops.conv, (16, 72, 72, 64), (3, 3, 64, 128)),
}
_QUICK = ("Depthwise 3x3", "Axial 1x21", "Per-sample 3x3", "Dense 3x3 to 32")


def cases(options: Options) -> Iterator[Case]:
    for name in _QUICK if options.quick else _WORK:
        operation, *shapes = _WORK[name]
        for backward in (False, True):
            task = "forward and backward" if backward else "forward"
            label = f"{name}, {' x '.join(map(str, shapes[0]))}, {task}"
            yield Case(label, partial(_contest, partial(operation, wrap=True), shapes, backward))


def _contest(operation: Callable[..., Any], shapes: list[Any], backward: bool) -> Contest:
    normal = partial(np.random.default_rng(0).standard_normal, dtype=np.float32)
    operands = [jnp.asarray(normal(shape)) for shape in shapes]
    cotangent = jnp.asarray(normal(jax.eval_shape(operation, *operands).shape))

    def run(operands: Any, cotangent: jax.Array) -> Any:
        if not backward:
            return operation(*operands)
        result, pull = jax.vjp(operation, *operands)
        return result, pull(cotangent)

    def compiled() -> Callable[[], Any]:
        return partial(sharding.jit(run).lower(operands, cotangent).compile(), operands, cotangent)

    with ops.reference_forms():
        plain = compiled()
    return Contest(compiled(), {"lax": plain})
