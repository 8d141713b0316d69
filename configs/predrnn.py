"""PredRNN-v2: small and on the spectral prior by default, or `:paper`."""

from ml_collections import ConfigDict

from jaxtec.config import comparison_config


def get_config(variant: str = "") -> ConfigDict:
    config = comparison_config("predrnn", variant)
    if not variant:
        config.network.update(layers=2, width=16, kernel_size=3, patch=6)
    return config
