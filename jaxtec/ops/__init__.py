"""Channels-last convolutions and norms, each with a plain reference and a tuned CPU form.

`wrap=True` pads as on the Earth (circular in longitude, replicated in latitude) and
`wrap=False` with zeros. Kernels have odd sizes and are cast to the input's dtype.
"""

from jaxtec.ops.dense import conv
from jaxtec.ops.depthwise import axial_conv, depthwise_conv, per_sample_depthwise_conv
from jaxtec.ops.forms import reference_forms
from jaxtec.ops.lanes import across_lanes
from jaxtec.ops.padding import pad
from jaxtec.ops.reference import group_norm, pixel_shuffle

__all__ = [
    "across_lanes",
    "axial_conv",
    "conv",
    "depthwise_conv",
    "group_norm",
    "pad",
    "per_sample_depthwise_conv",
    "pixel_shuffle",
    "reference_forms",
]
