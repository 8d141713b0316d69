"""PMGC on WeatherBench's 2 m temperature at 5.625 degrees: 12 hourly frames to 12."""

from ml_collections import ConfigDict

from jaxtec.config import load_config, require_variant


def get_config(variant: str = "") -> ConfigDict:
    require_variant(variant, "paper")
    config = load_config(f"pmgc:{variant}", {"data.kind": "fields", "name": "weatherbench"})
    config.data.update(
        variables="t2m",
        frame=(1, 32, 64),
        history=12,
        horizon=12,
        train="2010-01-01..2015-12-31",
        validation="2016-01-01..2016-12-31",
        test="2017-01-01..2018-12-31",
    )
    config.train.validation_windows = 10_000 if variant else 256
    return config
