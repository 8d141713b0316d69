"""Our parameter trees in the twin's names and layouts."""

import re
from typing import Any

import numpy as np
import torch
from flax.traverse_util import flatten_dict
from torch import Tensor, nn


def state_dict(tree: dict[str, Any]) -> dict[str, Tensor]:
    """Converts parameters, or their gradients."""
    state = {}
    for name, leaf in flatten_dict(tree, sep=".").items():
        value = torch.from_numpy(np.array(leaf))
        if name.endswith(".kernel"):
            value = value.T if value.ndim == 2 else value.permute(3, 2, 0, 1)
        name = re.sub(r"(\.kernel|(?<=norm)\.scale)$", ".weight", name)
        state[re.sub(r"_(\d+)\b", r".\1", name)] = value
    return state


def loaded(module: nn.Module, parameters: dict[str, Any]) -> nn.Module:
    """`module` with our weights, laid out channels-last."""
    module.load_state_dict(state_dict(parameters))
    return module.to(memory_format=torch.channels_last)
