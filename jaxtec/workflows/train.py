"""`jaxtec train`: from a config to a scored model file."""

import json
import logging
from contextlib import suppress
from pathlib import Path
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict

from jaxtec import __version__, sharding
from jaxtec.config import check, settings, window_shape
from jaxtec.errors import JaxtecError
from jaxtec.forecasting.forecaster import Forecaster
from jaxtec.forecasting.loading import load
from jaxtec.forecasting.model_file import (
    FILE_NAME,
    DamagedModelError,
    checksum,
    flatten,
    read_model,
    write_model,
)
from jaxtec.io.paths import PathLike
from jaxtec.models.predictor import Predictor
from jaxtec.series.examples import Examples
from jaxtec.series.fields import FieldSeries
from jaxtec.series.splits import PARTS
from jaxtec.training import preparation
from jaxtec.training.workdir import claimed, default_workdir
from jaxtec.workflows import training_summary
from jaxtec.workflows.datasets import (
    Dataset,
    driver_names,
    is_period,
    items,
    load_dataset,
    selection_periods,
    usable_drivers,
)

log = logging.getLogger(__name__)

# Settings that name files. What the files hold identifies a run, and their folders are private.
_PATHS = (
    *(f"data.{name}" for name in ("maps", "drivers", "exclude", *PARTS)),
    "train.init_from",
)
_FREE_TO_CHANGE = ("train.micro_batch", "train.checkpoint_seconds")


def train(
    config: ConfigDict,
    workdir: PathLike | None = None,
    *,
    dataset: Dataset | None = None,
    report: bool = True,
) -> Forecaster:
    """Trains, or resumes, the run that `config` describes, and returns its best model.

    `dataset` stands in for the config's files and split. With `report`, the model is scored
    on the test part, the scores are printed and the report is written.
    """
    check(config)
    sharding.configure()
    source = load(config.train.init_from) if config.train.init_from else None
    dataset = dataset or load_dataset(config, _fields_model_in(workdir, config) or source)
    wanted = source.shape.drivers if source else driver_names(config.data.driver_names)
    model = _planned(config, dataset, wanted, source)
    examples = {
        part: Examples.of(series, dataset.drivers, model.shape)
        for part, series in dataset.split.items()
    }
    training_summary.announce(model, dataset, examples, wanted)
    for part in PARTS if report else PARTS[:2]:
        _require_windows(part, examples[part])

    identity = _identity(model, source)
    folder = Path(workdir).expanduser() if workdir else default_workdir(model.name, identity)
    with claimed(folder, identity):
        log.info(f"Work directory: {folder}")
        finished = _finished_model(folder / FILE_NAME)
        model = finished or _fitted(model, source, config, examples, folder)
        if sharding.is_main_host() and not finished:
            write_model(model, folder / FILE_NAME)
        summary = training_summary.test_report(model, dataset, folder) if report else None
        if sharding.is_main_host() and summary:
            print(summary)
    return model


def _fields_model_in(workdir: PathLike | None, config: ConfigDict) -> Forecaster | None:
    if not workdir or config.data.kind != "fields":
        return None
    folder = Path(workdir).expanduser()
    with suppress(JaxtecError):  # resuming says what is wrong
        if (folder / FILE_NAME).is_file():
            return read_model(folder / FILE_NAME)
        if (folder / "checkpoints").is_dir():
            from jaxtec.forecasting.checkpoints import restore  # Orbax is slow to import

            return checkpoint.best if (checkpoint := restore(folder)) else None
    return None


def _planned(
    config: ConfigDict, dataset: Dataset, wanted: tuple[str, ...], source: Forecaster | None
) -> Forecaster:
    """The model in all but its arrays."""
    training = dataset.split["train"]
    shape = window_shape(config, wanted if source else usable_drivers(dataset, wanted))
    record = _public_record(config, shape.drivers)
    fields = training.layout if isinstance(training, FieldSeries) else None
    step = 1 if fields else preparation.lead_step(training, shape.horizon)
    step = int(np.gcd(step, source.predictor.lead_step)) if source else step
    seen = [period for part in PARTS[:2] for period in dataset.split[part].periods()]
    seen = sorted({*seen, *selection_periods(config.data.driver_names)})
    seen = [] if dataset.simulated else seen
    runs = (training.record(seen),) if isinstance(training, FieldSeries) and seen else ()
    # Made-up times mean nothing in another array.
    dated = all(each.dated for each in (fields, source and source.predictor.fields) if each)
    model = Forecaster(
        name=config.name,
        predictor=Predictor.of(record, shape, training.grid, step, fields),
        config=record,
        seen=(*(source.seen if source and dated else ()), *seen),
        seen_frames=(*(source.seen_frames if source else ()), *runs),
        simulated=dataset.simulated,
        provenance={
            "jaxtec": __version__,
            "jax": jax.__version__,
            "devices": sharding.describe_devices(),
            "data": dataset.digests(shape.drivers),
            **({"init_from": source.provenance} if source else {}),
        },
    )
    if source:
        preparation.require_same_model(model, source)
    return model


def _fitted(
    model: Forecaster,
    source: Forecaster | None,
    config: ConfigDict,
    examples: dict[str, Examples],
    folder: Path,
) -> Forecaster:
    training = examples["train"]
    validation = examples["validation"].thinned(config.train.validation_windows)

    def start() -> Forecaster:
        if source:
            return preparation.continued(model, source, training)
        return preparation.untrained(model, training)

    if model.predictor.network is None:
        if config.train.steps is not None:
            log.warning("This model is a prior alone, so train.steps has no effect on it.")
        return preparation.calibrated(start(), validation)
    from jaxtec.training.loop import Trainer  # Grain, Optax and Orbax take seconds to import

    trainer = Trainer(config, training.with_issued(config.data.issued_repeats), validation, folder)
    return preparation.calibrated(trainer.run(start), validation)


def _finished_model(path: Path) -> Forecaster | None:
    try:
        return read_model(path) if path.exists() else None
    except DamagedModelError:
        log.warning(f"{path} is damaged; it will be written again.")
        return None


def _require_windows(part: str, examples: Examples) -> None:
    if not examples:
        shape, periods = examples.shape, examples.series.periods()
        unit = (
            "frames without a" if isinstance(examples.series, FieldSeries) else "h without a long"
        )
        needed = shape.history + examples.series.least_leads(shape.horizon)
        longest = max(periods, key=lambda period: period.end - period.start, default=None)
        raise JaxtecError(
            f"The {part} split has no windows: one needs {needed} {unit} gap, and "
            f"{f'its longest stretch is {longest}' if longest else 'it has no maps'}. Add maps "
            "until all three splits have that much, or move days to this one with "
            f"--config.data.{part}=START..END or --config.data.shares."
        )


def _public_record(config: ConfigDict, drivers: tuple[str, ...]) -> dict[str, Any]:
    """The config as JSON values, fit to be shared: files keep their names but not their folders."""
    record = json.loads(json.dumps(config.to_dict()))
    for key in _PATHS:
        section, name = key.split(".")
        record[section][name] = ",".join(
            item if is_period(item) else Path(item).name for item in items(record[section][name])
        )
    record["data"]["driver_names"] = ",".join(drivers)
    return record


def _identity(model: Forecaster, source: Forecaster | None) -> dict[str, Any]:
    identity = {k: v for k, v in settings(model.config) if k not in _PATHS + _FREE_TO_CHANGE}
    weights = checksum("", flatten(source.variables)) if source else None
    identity |= {"initial weights": weights, "simulated": model.simulated}
    return identity | model.provenance["data"]
