"""TAU: small and on the spectral prior by default, or `:paper`."""

from ml_collections import ConfigDict

from jaxtec.config import comparison_config


def get_config(variant: str = "") -> ConfigDict:
    config = comparison_config("tau", variant)
    if not variant:
        config.network.update(channels=4, width=48, blocks=2, mlp_ratio=2)
    return config
