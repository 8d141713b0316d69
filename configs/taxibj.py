"""PMGC on TaxiBJ's taxi flows, scaled from 0 to 1: 4 half-hourly frames of 2 channels to 4."""

from ml_collections import ConfigDict

from jaxtec.config import load_config, require_variant


def get_config(variant: str = "") -> ConfigDict:
    require_variant(variant, "paper")
    config = load_config(f"pmgc:{variant}", {"data.kind": "fields", "name": "taxibj"})
    # The files bring their test set; the newest tenth of the rest validates.
    config.data.update(frame=(2, 32, 32), history=4, horizon=4, shares=(81.0, 9.0, 10.0))
    config.train.validation_windows = 10_000 if variant else 256
    return config
