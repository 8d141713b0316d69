"""Orbax checkpoints: the best model so far, and all that resuming needs."""

import json
import logging
import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as orbax

from jaxtec.errors import JaxtecError
from jaxtec.forecasting.forecaster import Forecaster
from jaxtec.forecasting.model_file import (
    checksum,
    describe,
    flatten,
    rebuild,
    require_known_version,
    unflatten,
)

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
FOLDER = "checkpoints"
_OURS = re.compile(r"\d+(\.orbax-checkpoint-tmp.*)?")  # whole or cut short; not a copy of one


@dataclass(frozen=True)
class Checkpoint:
    """Host arrays only, so that it restores on any number of devices."""

    step: int
    best: Forecaster
    state: dict[str, Any]  # nested arrays: the newest network and its optimiser
    progress: dict[str, Any]  # JSON values


def save(workdir: Path, checkpoint: Checkpoint, keep: int | None) -> None:
    """Adds a checkpoint, whole or not at all, then removes the others except step `keep`."""
    tree = {"best": checkpoint.best.variables, "state": checkpoint.state}
    arrays = {name: array for name, array in flatten(tree).items() if array.size}
    text = json.dumps({"model": describe(checkpoint.best), "progress": checkpoint.progress})
    header = {"version": FORMAT_VERSION, "checksum": checksum(text, arrays), "text": text}
    # Orbax refuses arrays without elements, such as the scalers of no drivers.
    header["empty"] = {name: array.shape for name, array in flatten(tree).items() if not array.size}
    path = (workdir / FOLDER / str(checkpoint.step)).resolve()
    try:
        orbax.PyTreeCheckpointer().save(path, unflatten(arrays), force=True, custom_metadata=header)
    except (OSError, ValueError) as error:  # TensorStore reports a full disk as a ValueError
        raise JaxtecError(
            f"Could not write {path}: {_first_line(error)}. Earlier checkpoints are intact: "
            "free some space and run the same command to resume."
        ) from error
    if jax.process_index() == 0:
        for other in path.parent.iterdir():
            if _OURS.fullmatch(other.name) and other.name not in (path.name, str(keep)):
                shutil.rmtree(other, ignore_errors=True)


def restore(workdir: Path) -> Checkpoint | None:
    """The newest checkpoint that is whole, or None if there has never been one."""
    paths = [path for path in (workdir / FOLDER).glob("*") if path.name.isdecimal()]
    for path in sorted(paths, key=lambda path: -int(path.name)):
        try:
            return _read(path.resolve())
        except JaxtecError:
            raise
        except Exception as error:  # damage surfaces as any of a dozen types inside Orbax
            log.warning(f"The checkpoint {path} is damaged ({_first_line(error)}); skipping it.")
    if paths:
        raise JaxtecError(
            f"Every checkpoint in {workdir / FOLDER} is damaged. "
            "Restore that folder from a copy, or delete it to train from the start."
        )
    return None


def best_so_far(workdir: Path) -> Forecaster:
    """The best model of a run that has not ended."""
    checkpoint = restore(workdir)
    if checkpoint is None:
        raise JaxtecError(
            f"{workdir} holds no model and no checkpoint. Give the --workdir of a training run."
        )
    log.warning(
        f"{workdir} has no model file; using the best model of its first {checkpoint.step} steps, "
        "whose rms is not yet calibrated."
    )
    return checkpoint.best


def _read(path: Path) -> Checkpoint:
    checkpointer = orbax.PyTreeCheckpointer()
    header = checkpointer.metadata(path).custom_metadata
    require_known_version(header["version"], FORMAT_VERSION, path)
    arrays = flatten(checkpointer.restore(path))
    if checksum(header["text"], arrays) != header["checksum"]:
        raise ValueError("its checksum is wrong")
    arrays |= {name: np.zeros(shape, np.float32) for name, shape in header["empty"].items()}
    tree, stored = unflatten(arrays), json.loads(header["text"])
    best = rebuild(stored["model"], tree["best"])
    return Checkpoint(int(path.name), best, tree["state"], stored["progress"])


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0].partition(" [")[0][:200].rstrip(".")
