"""Rebuilds the shipped weights, and prints the tables of docs/model-card.md.

Each folder of maps is a run. The recipe is fitted once without each run and scored on that run,
and then fitted on them all. The same command resumes.
"""

import argparse
import logging
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import xarray as xr
from safetensors.numpy import save

import jaxtec
from experiments import shipped_picture, shipped_scores
from jaxtec.cli.config_flags import overrides
from jaxtec.config import load_config
from jaxtec.forecasting.forecaster import Forecaster
from jaxtec.forecasting.loading import BASELINES, SHIPPED
from jaxtec.forecasting.model_file import write_model
from jaxtec.io.maps import open_archive
from jaxtec.io.paths import replacing
from jaxtec.models.spread import BASELINE_WEIGHTS
from jaxtec.series.examples import Examples
from jaxtec.series.maps import MapSeries
from jaxtec.training.preparation import calibrated
from jaxtec.workflows.datasets import Dataset
from jaxtec.workflows.train import train

TERMS = {
    "licence": "MIT",
    "credit": "Fitted on ionosphere maps of CODE (AIUB, doi:10.48350/197025), the IGS and JPL, "
    "with GFZ's Kp and Natural Resources Canada's F10.7 as compiled by CelesTrak.",
}
# The comparison: configs/pmgc.py's prior by itself.
SPECTRAL = {
    "name": "spectral",
    "model.prior": "spectral",
    "data.context": 48,
    "data.horizon": 24,
    "data.driver_names": "none",
    "train.validation_windows": 8,
}


@dataclass(frozen=True)
class Study:
    runs: dict[str, MapSeries]
    everything: MapSeries
    drivers: xr.Dataset | None
    out: Path
    settings: dict[str, str]

    def fitted(self, name: str, left_out: str | None = None) -> Forecaster:
        """The shipped recipe or the spectral prior, on all runs but one."""
        series = self.everything.without(self.runs[left_out].periods() if left_out else [])
        config = load_config("shipped", SPECTRAL if name == "spectral" else self.settings)
        # The recipe holds out its own blocks, so validation only has `rms` left to fit.
        dataset = Dataset({"train": series, "validation": series, "test": series}, self.drivers)
        folder = self.out / name / (f"without-{left_out}" if left_out else "all")
        model = train(config, folder, dataset=dataset, report=False)
        return replace(model, seen=tuple(series.periods()), provenance=model.provenance | TERMS)

    def baselines(self) -> dict[str, Forecaster]:
        """The built-in models, each with an `rms` fitted on all runs."""
        models = {name: jaxtec.load(name) for name in BASELINES}
        return {
            name: calibrated(model, Examples.of(self.everything, None, model.shape))
            for name, model in models.items()
        }


def series_of(folders: list[Path]) -> MapSeries:
    archive = open_archive(folders)
    return MapSeries.of(archive.maps, archive.closing)


def rebuild(study: Study, unseen: dict[str, MapSeries], weights: Path) -> str:
    """Writes the weights and a picture, and returns the card's tables."""
    model, baselines = study.fitted("shipped"), study.baselines()
    write_model(model, weights / SHIPPED.name)
    spreads = {name: model.variables["spread"]["weights"] for name, model in baselines.items()}
    with replacing(weights / BASELINE_WEIGHTS.name) as partial:
        partial.write_bytes(save(spreads))

    first = next(iter(study.runs))
    examples = Examples.of(study.runs[first], study.drivers, model.shape)
    if examples.issued():
        picture = study.out / "forecast.png"
        shipped_picture.draw_ordinary_day(study.fitted("shipped", first), examples, picture)

    scores = {}
    for run, series in (study.runs | unseen).items():
        left_out = run if run in study.runs else None
        models = {name: study.fitted(name, left_out) for name in ("shipped", "spectral")}
        scores[run] = shipped_scores.score_run(models | baselines, series, study.drivers)
    return shipped_scores.tables(scores, list(study.runs))


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("runs", nargs="+", type=Path, metavar="RUN", help="two or more folders of maps")
    add("--unseen", nargs="+", type=Path, default=[], metavar="RUN", help="scored, never fitted")
    add("--drivers", nargs="+", metavar="PATH")
    add("--out", type=Path, default=Path("runs/shipped"), metavar="DIR")
    add("--weights", type=Path, default=SHIPPED.parent, metavar="DIR", help="default: the package")
    arguments, extra = parser.parse_known_args(argv)
    fitted = [run for run in arguments.runs if run not in arguments.unseen]
    if len(fitted) < 2:
        parser.error("leaving one run out takes at least two runs")

    logging.basicConfig(format="%(message)s")
    logging.getLogger("jaxtec").setLevel(logging.INFO)
    try:
        runs, unseen = (
            {folder.name: series_of([folder]) for folder in folders}
            for folders in (fitted, arguments.unseen)
        )
        drivers = jaxtec.open_drivers(arguments.drivers) if arguments.drivers else None
        study = Study(runs, series_of(fitted), drivers, arguments.out, overrides(extra))
        print(rebuild(study, unseen, arguments.weights))
    except (jaxtec.JaxtecError, OSError) as error:
        print(f"{parser.prog}: error: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
