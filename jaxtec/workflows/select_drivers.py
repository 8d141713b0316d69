"""`jaxtec select-drivers`: from maps and candidate drivers to a list, with its reasons."""

import json
import logging
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jaxtec import sharding
from jaxtec.config import load_config
from jaxtec.errors import JaxtecError
from jaxtec.io.paths import PathLike, Paths, replacing
from jaxtec.report.selection import write_selection_page
from jaxtec.selection.priorities import BUILT_IN, read_priorities
from jaxtec.selection.sample import coarse_examples
from jaxtec.selection.steps import Settings, select
from jaxtec.selection.summary import driver_list, real_time_note, summarise
from jaxtec.workflows.datasets import load_dataset

log = logging.getLogger(__name__)

LIST, PAGE = "drivers.txt", "selection.html"


def select_drivers(
    maps: Paths,
    drivers: Paths,
    out: PathLike,
    *,
    priorities: PathLike | None = None,
    config: str = "convlstm",
    overrides: Mapping[str, Any] | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Chooses drivers without the test split of `config`, and returns `selection.json`.

    `settings` are the fields of `Settings`. The priority table is by default the one in `out`,
    where the first run leaves a copy to edit.
    """
    chosen_settings, folder = Settings(**settings), Path(out).expanduser()
    if unused := [key for key in overrides or {} if not key.startswith("data.")]:
        raise JaxtecError(f"Selection reads only a config's data section. Leave out {unused[0]}.")
    paths = {"data.maps": _joined(maps), "data.drivers": _joined(drivers)}
    dataset = load_dataset(load_config(config, {**(overrides or {}), **paths}))
    assert dataset.drivers is not None
    examples = coarse_examples(
        [dataset.split["train"], dataset.split["validation"]], dataset.drivers
    )

    table = Path(priorities).expanduser() if priorities else folder / BUILT_IN.name
    if not priorities and not table.exists():
        _write(table, BUILT_IN.read_text("utf-8"))
    preferred = read_priorities(table, examples.shape.drivers)
    folder.mkdir(parents=True, exist_ok=True)
    log.info(f"Selecting on {len(examples)} origins outside the test split, by the table {table}.")
    sharding.configure()
    selection = select(examples, preferred, chosen_settings)

    summary = summarise(selection, dataset.split["test"].periods(), dataset.simulated)
    write_selection_page(summary, folder / PAGE)
    _write(folder / "selection.json", json.dumps(summary, indent=1, allow_nan=False))
    _write(folder / LIST, driver_list(summary))
    if note := real_time_note(summary):
        log.warning(note)
    return summary


def _joined(paths: Paths) -> str:
    """As a config takes them."""
    names = [paths] if isinstance(paths, str | os.PathLike) else paths
    if not (joined := ",".join(map(str, names))).strip(", "):
        raise JaxtecError("Selection needs both maps and drivers. Give at least one path of each.")
    return joined


def _write(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, "utf-8")
