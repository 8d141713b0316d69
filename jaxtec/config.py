"""The settings of a run: their defaults, config files, overrides and checks."""

import ast
import math
import re
import runpy
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict
from ml_collections.config_dict import placeholder

from jaxtec.errors import JaxtecError, unknown_choice
from jaxtec.models.registry import default_settings
from jaxtec.models.scaling import SCALINGS
from jaxtec.series.samples import WindowShape
from jaxtec.series.splits import PARTS
from jaxtec.training.losses import LOSSES

_PACKAGE = Path(__file__).parent
# The wheel holds the folder inside the package, and a checkout beside it.
_BUILT_IN = (_PACKAGE / "configs", _PACKAGE.parent / "configs")
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_KINDS = {int: "a whole number", float: "a number", bool: "true or false", tuple: "a list"}
_CHOICES = {
    "data.kind": ("tec", "fields"),
    "data.padding": ("auto", "earth", "plain"),
    "data.split": ("chronological", "blocks"),
    "model.scaling": SCALINGS,
    "model.precision": ("auto", "float32", "bfloat16"),
    "train.loss": tuple(LOSSES),
    "train.schedule": ("cosine", "constant"),
    "train.select_by": ("rmse", "loss"),
}
_FOR_FIELDS = {"model.prior": ("linear", "last-frame", "none"), "model.scaling": ("standard",)}
_LIMITS = {
    "seed": (0, 2**31 - 1),
    "data.history": (1, 720),
    "data.context": (48, 720),
    "data.horizon": (1, 720),
    "data.simulated_days": (1, 3660),
    "train.batch_size": (1, 65536),
    "train.validation_windows": (1, math.inf),
    "train.warmup": (0, 1),
    "train.driver_dropout": (0, 1),
}


def base_config(network: str, prior: str) -> ConfigDict:
    """Every setting at its default. docs/training.md explains each one."""
    return ConfigDict(
        {
            "name": "",
            "seed": 0,
            "data": {
                "maps": "",
                "drivers": "",
                "driver_names": "f107,ssn,dst,ap,xray,c_flares,m_flares,x_flares",
                "history": 48,
                "context": 48,
                "horizon": 24,
                "split": "chronological",
                "shares": (70.0, 15.0, 15.0),
                "block_days": (60, 15, 15),
                **dict.fromkeys(PARTS, ""),
                "exclude": "",
                "issued_repeats": 1,
                "simulated_days": 48,
                "kind": "tec",
                "variables": "",
                "padding": "auto",
                "frame": (),
            },
            "model": {"network": network, "prior": prior, "scaling": "level", "precision": "auto"},
            "network": default_settings("network", network),
            "prior": default_settings("prior", prior),
            "train": {
                "steps": placeholder(int),
                "epochs": 100,
                "batch_size": 16,
                "micro_batch": 0,
                "learning_rate": 5e-4,
                "schedule": "cosine",
                "warmup": 0.05,
                "weight_decay": 0.01,
                "clip": 1.0,
                "loss": "charbonnier",
                "driver_dropout": 0.0,
                "validate_every": 0,
                "validation_windows": 10_000,
                "select_by": "rmse",
                "patience": 0,
                "threshold": 0.0,
                "checkpoint_seconds": 60.0,
                "init_from": "",
            },
        }
    ).lock()


def comparison_config(network: str, variant: str) -> ConfigDict:
    """What the comparison models share: as published they have no prior, and never drivers."""
    require_variant(variant, "paper")
    config = base_config(network, prior="none" if variant else "spectral")
    config.data.driver_names = ""
    config.train.loss = "l2"
    if variant:
        config.model.scaling = "standard"
    else:
        config.network.zero_head = True
        config.train.update(steps=300, batch_size=4, learning_rate=3e-3, validate_every=100)
    return config


def built_in_configs() -> dict[str, Path]:
    folder = next(folder for folder in _BUILT_IN if folder.is_dir())
    return {path.stem: path for path in sorted(folder.glob("[!_]*.py"))}


def load_config(spec: str, overrides: Mapping[str, Any] | None = None) -> ConfigDict:
    """The config `NAME[:VARIANT]` or `FILE.py[:VARIANT]`, changed by `{"train.steps": 10, ...}`."""
    name, variant = re.fullmatch(r"(?s)(.*?)(?::([\w-]*))?", spec).groups("")  # type: ignore[union-attr]
    path = built_in_configs().get(name.lower(), Path(name).expanduser())
    if path.suffix != ".py" or not path.is_file():
        raise unknown_choice("config file or built-in config", name, built_in_configs())
    try:
        config = runpy.run_path(str(path))["get_config"](variant).lock()
    except JaxtecError:
        raise
    except Exception as error:  # the file is the user's own program
        raise JaxtecError(
            f"{path} must define get_config(variant) and return a config such as "
            f"jaxtec.config.base_config gives, but it failed with {error!r}."
        ) from error
    config.name = config.name or path.stem
    # A new network or prior brings its own fields, which other overrides may then set.
    for key, value in sorted((overrides or {}).items(), key=lambda item: item[0][:6] != "model."):
        _override(config, key, value)
    if re.search(r"\.np[yz]\s*(,|$)", config.data.maps):
        config.data.kind = "fields"
    if config.data.kind == "fields":
        _suit_fields(config, chosen=overrides or {})
    check(config)
    return config


def require_variant(variant: str, *variants: str) -> None:
    if variant and variant not in variants:
        raise unknown_choice("variant", variant, variants or ["(none)"])


def window_shape(config: ConfigDict, drivers: tuple[str, ...]) -> WindowShape:
    data = config.data
    context = data.history if data.kind == "fields" else max(data.history, data.context)
    return WindowShape(data.history, context, data.horizon, drivers)


def settings(config: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each setting with its dotted name."""
    for name, value in config.items():
        if isinstance(value, dict | ConfigDict):
            yield from settings(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def check(config: ConfigDict) -> None:
    for key, value in settings(config):
        if key in _CHOICES and value not in _CHOICES[key]:
            raise unknown_choice(key, value, _CHOICES[key])
        numbers = value if isinstance(value, tuple) else (value,)
        # Whole numbers in a network or prior are sizes, so none of them can be zero.
        sizes = key.startswith(("network.", "prior.")) and numbers and type(numbers[0]) is int
        low, high = _LIMITS.get(key, (1 if sizes else 0, math.inf))
        for number in numbers:
            if type(number) in (int, float) and not (low <= number <= high and number < math.inf):
                bounds = f"at least {low}" if high == math.inf else f"from {low} to {high}"
                raise JaxtecError(f"{key} must be {bounds}, not {value}.")
    for key, choices in _FOR_FIELDS.items() if config.data.kind == "fields" else ():
        if config[key] not in choices:
            raise unknown_choice(f"{key} for data.kind=fields", config[key], choices)
    if config.data.kind == "tec" and not (config.data.history >= 24 and config.data.horizon <= 168):
        raise JaxtecError(
            "TEC needs a data.history of at least 24 h and a data.horizon of at most 168 h. "
            "For windows of any number of frames, set data.kind=fields."
        )
    for key in ("data.shares", "data.block_days"):
        if len(config[key]) != len(PARTS) or not sum(config[key]):
            raise JaxtecError(f"{key} needs a number each for {', '.join(PARTS)}, as in 60,15,15.")
    if not re.fullmatch(r"\w[\w.+-]*", config.name):
        raise JaxtecError(f"The name {config.name!r} may hold only letters, digits and _.+-")


def _suit_fields(config: ConfigDict, chosen: Mapping[str, Any]) -> None:
    """Replaces what assumes hourly TEC, unless the user has asked for it by name."""
    for key, choices in _FOR_FIELDS.items():
        if key not in chosen and config[key] not in choices:
            _override(config, key, choices[0])
    if "data.driver_names" not in chosen and not config.data.drivers:
        config.data.driver_names = ""
    config.data.issued_repeats = 0


def _override(config: ConfigDict, key: str, value: Any) -> None:
    known = dict(settings(config))
    if key not in known:
        section = key.partition(".")[0] + "."
        raise unknown_choice("setting", key, [k for k in known if k.startswith(section)] or known)
    section, _, field = key.rpartition(".")
    holder = config[section] if section else config
    kind = holder.get_type(field)
    try:
        holder[field] = _parsed(value, kind, known[key]) if isinstance(value, str) else value
    except (ValueError, SyntaxError, KeyError, TypeError, OverflowError):
        example = "" if known[key] is None else f", such as {known[key]!r}"
        raise JaxtecError(
            f"{key} takes {_KINDS.get(kind, 'another value')}{example}, not {value!r}."
        ) from None
    if key in ("model.network", "model.prior") and config[key] != known[key]:
        config[field] = ConfigDict(default_settings(field, config[key])).lock()


def _parsed(text: str, kind: type, example: Any) -> Any:
    if kind is str:
        return text
    if kind is bool:
        return _BOOLEANS[text.strip().lower()]
    if kind is tuple:
        item = type(example[0]) if example else int
        words = re.findall(r"[^\s,()\[\]'\"]+", text)
        return tuple(_parsed(word, item, None) for word in words)
    if kind is int and float(text).is_integer():
        return int(float(text))  # 1e5 steps
    return kind(text) if kind in (int, float) else ast.literal_eval(text)
