"""Stormer: small and on the spectral prior by default, or `:paper`."""

from ml_collections import ConfigDict

from jaxtec.config import comparison_config


def get_config(variant: str = "") -> ConfigDict:
    config = comparison_config("stormer", variant)
    if not variant:
        config.network.update(patch=6, width=64, depth=2, heads=4, mlp_ratio=2, drawn_leads=4)
    return config
