"""The recipe of the shipped model. Add --config.train.init_from=shipped to fine-tune it."""

from ml_collections import ConfigDict

from jaxtec.config import base_config, require_variant


def get_config(variant: str = "") -> ConfigDict:
    require_variant(variant)
    config = base_config(network="none", prior="blend")
    config.data.update(context=168, horizon=72, driver_names="kp,f107")
    return config
