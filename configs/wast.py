"""WaST: small and on the spectral prior by default, or `:paper`."""

from ml_collections import ConfigDict

from jaxtec.config import comparison_config


def get_config(variant: str = "") -> ConfigDict:
    config = comparison_config("wast", variant)
    if not variant:
        config.network.update(channels=1, inner_blocks=1, mlp_ratio=1)
    return config
