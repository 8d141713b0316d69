"""The driver study's ConvLSTM: quick and on the spectral prior by default, or `:paper`."""

from ml_collections import ConfigDict

from jaxtec.config import base_config, require_variant


def get_config(variant: str = "") -> ConfigDict:
    require_variant(variant, "paper")
    config = base_config(network="convlstm", prior="none" if variant == "paper" else "spectral")
    config.seed = 42
    config.data.driver_names = "f107,dst,au,speed,alpha_ratio"
    config.model.scaling = "log1p"
    config.train.update(loss="smooth-l1", learning_rate=6e-4, weight_decay=1e-5, clip=1.0)
    if variant == "paper":
        config.data.update(history=24, split="blocks", block_days=(60, 15, 15), issued_repeats=0)
        config.data.simulated_days = 90
        config.model.precision = "auto"  # mixed bfloat16 on an accelerator
        config.train.update(schedule="constant", warmup=0.0, batch_size=128)
        config.train.update(epochs=100, select_by="loss", patience=10, threshold=1e-6)
        return config

    config.network.update(earth_padding=True, stride=4, zero_head=True)
    config.train.update(steps=300, batch_size=4, validate_every=50)
    return config
