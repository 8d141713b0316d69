"""PMGC-SimVP: small and on the spectral prior by default, or `:paper` as published."""

from ml_collections import ConfigDict

from jaxtec.config import base_config, require_variant


def get_config(variant: str = "") -> ConfigDict:
    require_variant(variant, "paper")
    if variant == "paper":
        config = base_config(network="pmgc", prior="dual-baseline")
        config.model.scaling = "standard"
        return config

    config = base_config(network="pmgc", prior="spectral")
    config.network.update(
        channels=8,
        temporal_rank=6,
        channel_rank=32,
        width=48,
        blocks=2,
        hidden=96,
        bands=9,
        prototypes=4,
        fusion_groups=4,
        context_width=32,
        zero_head=True,
    )
    config.data.simulated_days = 80
    config.train.update(
        steps=300, batch_size=4, learning_rate=3e-3, validate_every=100, driver_dropout=0.1
    )
    return config
