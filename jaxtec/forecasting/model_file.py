"""`model.safetensors`: a model's arrays, with a JSON description that can rebuild the rest."""

import json
import zlib
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from jaxtec.errors import JaxtecError
from jaxtec.forecasting.forecaster import Forecaster
from jaxtec.grid import Grid
from jaxtec.io.paths import replacing
from jaxtec.models.predictor import Predictor, Variables, hashable
from jaxtec.series.samples import FieldLayout, WindowShape
from jaxtec.series.seen import SeenFrames
from jaxtec.times import Period

FORMAT_VERSION = 1
FILE_NAME = "model.safetensors"


class DamagedModelError(JaxtecError):
    """The file is worthless, as opposed to one that only a newer jaxtec can read."""


def describe(model: Forecaster) -> dict[str, Any]:
    """Everything but the arrays, as JSON values."""
    assert model.predictor.grid is not None
    fields = model.predictor.fields and asdict(model.predictor.fields)
    # Beside "fields", in which the first release accepts no further key.
    axes = {key: fields.pop(key) for key in ("y", "x", "spacing")} if fields else {}
    runs = [run.as_json() for run in model.seen_frames]
    return {
        "name": model.name,
        "config": model.config,
        "window": asdict(model.shape),
        "grid": asdict(model.predictor.grid),
        "lead_step": model.predictor.lead_step,
        "fields": fields,
        **({"field_axes": axes, "seen_frames": runs} if fields else {}),
        "seen": [str(period) for period in model.seen],
        "simulated": model.simulated,
        "provenance": model.provenance,
    }


def rebuild(description: dict[str, Any], variables: Variables) -> Forecaster:
    shape = WindowShape(**hashable(description["window"]))
    grid = Grid(**hashable(description["grid"]))
    seen = tuple(map(Period.parse, description["seen"]))
    runs, fields = tuple(map(SeenFrames.from_json, description.get("seen_frames", ()))), None
    if layout := description.get("fields"):
        fields = FieldLayout(**hashable(layout | description.get("field_axes", {})))
        if "seen_frames" not in description:
            runs = (SeenFrames(seen, fields.first_frame),)
    return Forecaster(
        name=description["name"],
        predictor=Predictor.of(
            description["config"], shape, grid, description["lead_step"], fields
        ),
        variables=variables,
        config=description["config"],
        seen=seen,
        simulated=description["simulated"],
        provenance=description["provenance"],
        seen_frames=runs,
    )


def write_model(model: Forecaster, path: Path) -> None:
    arrays, text = flatten(model.variables), json.dumps(describe(model))
    header = {"version": FORMAT_VERSION, "checksum": checksum(text, arrays), "model": text}
    with replacing(path) as partial:
        partial.write_bytes(save(arrays, metadata={"jaxtec": json.dumps(header)}))


def read_model(path: Path) -> Forecaster:
    try:
        with safe_open(path, "numpy") as file:
            header = json.loads((file.metadata() or {})["jaxtec"])
            require_known_version(header["version"], FORMAT_VERSION, path)
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        whole = checksum(header["model"], arrays) == header["checksum"]
    except (SafetensorError, KeyError, TypeError, json.JSONDecodeError):
        whole = False
    if not whole:
        raise DamagedModelError(
            f"{path} is damaged, or is not a jaxtec model file. "
            "Copy it again, or rerun its training command to write it anew."
        )
    return rebuild(json.loads(header["model"]), unflatten(arrays))


def require_known_version(version: int, newest: int, path: Path) -> None:
    if version > newest:
        raise JaxtecError(
            f"{path} has format version {version}, from a newer jaxtec; "
            f"this one reads up to version {newest}. Upgrade jaxtec."
        )


def checksum(text: str, arrays: dict[str, np.ndarray]) -> int:
    total = zlib.crc32(text.encode())
    for name, array in sorted(arrays.items()):
        total = zlib.crc32(f"{name}{array.shape}{array.dtype}".encode() + array.tobytes(), total)
    return total


def flatten(tree: dict[str, Any]) -> dict[str, np.ndarray]:
    """Nested dictionaries as one, with names such as "network/params/encoder/kernel"."""

    def leaves(node: Any, path: tuple[str, ...]) -> Iterator[tuple[str, np.ndarray]]:
        if isinstance(node, dict):
            for name, child in node.items():
                yield from leaves(child, (*path, name))
        else:
            yield "/".join(path), np.asarray(node, order="C")

    return dict(leaves(tree, ()))


def unflatten(arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    tree: dict[str, Any] = {}
    for path, array in arrays.items():
        *parents, name = path.split("/")
        node = tree
        for parent in parents:
            node = node.setdefault(parent, {})
        node[name] = array
    return tree
