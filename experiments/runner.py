"""What every experiment shares: its arguments, its resumable runs and its common samples."""

import argparse
import logging
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from ml_collections import ConfigDict

from experiments.results import Results
from jaxtec import sharding
from jaxtec.cli.config_flags import overrides
from jaxtec.config import load_config
from jaxtec.errors import JaxtecError
from jaxtec.forecasting.forecaster import Forecaster
from jaxtec.grid import Grid
from jaxtec.io.paths import replacing
from jaxtec.series.maps import MapSeries
from jaxtec.series.splits import PARTS, Split
from jaxtec.times import Period
from jaxtec.verification.contenders import Contender, Samples, common_samples, lineup
from jaxtec.verification.scoring import score
from jaxtec.workflows.datasets import Dataset, load_dataset
from jaxtec.workflows.train import train

log = logging.getLogger("jaxtec.experiments")

Settings = Mapping[str, Any]
Variants = Mapping[str, Sequence[Forecaster | Contender]]  # by name: a model for each seed


@dataclass(frozen=True)
class Size:
    config: str
    settings: Settings = field(default_factory=dict)
    stride: int = 1  # keeps every so many rows and columns of the maps
    held_out: Sequence[Period] = ()  # test data, whatever the split says


@dataclass(frozen=True)
class Experiment:
    size: Size
    seeds: Sequence[int]
    out: Path
    settings: Settings = field(default_factory=dict)  # the user's, which override the size's

    def config(self, changes: Settings | None = None, spec: str | None = None) -> ConfigDict:
        """The size's config, or that of `spec`. Another network takes none of this one's sizes."""
        changes, shared = changes or {}, {**self.size.settings, **self.settings}
        if spec or "model.network" in changes:
            shared = {key: value for key, value in shared.items() if not key.startswith("network.")}
        return load_config(spec or self.size.config, shared | dict(changes))

    @cached_property
    def dataset(self) -> Dataset:
        """Read and split once, so that all runs share it."""
        dataset, step = load_dataset(self.config()), self.size.stride
        split = _holding_out(dataset.split, self.size.held_out)
        grid = split["train"].grid
        grid = Grid(grid.lat[::step], grid.lon[::step])
        return replace(dataset, split={part: replace(split[part], grid=grid) for part in split})

    def train(
        self, name: str, changes: Settings | None = None, spec: str | None = None
    ) -> list[Forecaster]:
        """One variant's model for each seed. Runs resume, and a finished one is only read.

        `name` must be fit for a folder.
        """
        models = []
        for seed in self.seeds:
            log.info(f"\n{name}, seed {seed}")
            config = self.config({**(changes or {}), "seed": seed}, spec)
            workdir = self.out / "runs" / name / f"seed-{seed}"
            models.append(train(config, workdir, dataset=self.dataset, report=False))
        return models

    def samples(self, contenders: Sequence[Contender], period: Period | None = None) -> Samples:
        """The origins of the test split, within `period`, that all contenders can start from."""
        hours = min(24, *(contender.shape.horizon for contender in contenders))
        test, drivers = self.dataset.split["test"], self.dataset.drivers
        return common_samples(contenders, test, drivers, hours, period)

    def score(self, variants: Variants, period: Period | None = None) -> Results:
        """Scores every seed of every variant, and persistence, on the same test samples."""
        runs = {
            name: [name] if len(models) == 1 else [f"{name}, seed {seed}" for seed in self.seeds]
            for name, models in variants.items()
        }
        contenders = lineup(
            replace(Contender.of(model), name=label)
            for name, models in variants.items()
            for label, model in zip(runs[name], models, strict=True)
        )
        return Results(score(contenders, self.samples(contenders, period)), runs)

    def publish(self, name: str, *paragraphs: str) -> None:
        """Prints Markdown under a line that says what it came from, and keeps it as NAME.md."""
        text = "\n\n".join([self._heading(), *paragraphs]) + "\n"
        print(f"\n{text}", end="")
        with replacing(self.out / f"{name}.md") as partial:
            partial.write_text(text, "utf-8")

    def save(self, name: str, figure: Figure) -> None:
        """Keeps a figure under this file name."""
        if self.dataset.simulated:
            figure.text(0.995, 0.995, "SIMULATED", color="#b3261e", ha="right", va="top")
        with replacing(self.out / name) as partial:
            figure.savefig(partial, dpi=110)
        print(f"Figure: {self.out / name}")

    def _heading(self) -> str:
        split = self.dataset.split
        days = {part: s.times.astype("datetime64[D]") for part, s in split.items() if s}
        parts = "; ".join(f"{part} {len(d)} maps, {d[0]} to {d[-1]}" for part, d in days.items())
        rows, columns = split["train"].grid.shape
        kind = "SIMULATED maps" if self.dataset.simulated else "Maps"
        seeds = ", ".join(map(str, self.seeds))
        return f"{kind} of {rows} x {columns} cells: {parts}. Seeds {seeds}."


def main(
    run: Callable[[Experiment], None],
    sizes: Mapping[str, Size],
    out: str,
    argv: Sequence[str] | None = None,
) -> int:
    """Runs an experiment from the command line. `run`'s docstring is its help, the first size
    is the default, and results go to `out`-SIZE unless the user names a folder."""
    parser = argparse.ArgumentParser(
        description=run.__doc__,
        epilog="Change any setting of all runs with --config.SECTION.KEY=VALUE. "
        "The same command resumes.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--maps", nargs="+", default=[], metavar="PATH", help="default: simulated maps")
    add("--drivers", nargs="+", default=[], metavar="PATH")
    add("--size", choices=sizes, default=next(iter(sizes)))
    add("--seeds", nargs="+", type=_seeds, default=[[0, 1, 2]], help="default: 0,1,2")
    add("--out", type=Path, metavar="DIR", help=f"default: {out}-SIZE")
    arguments, extra = parser.parse_known_args(argv)

    logging.basicConfig(format="%(message)s")
    logging.getLogger("jaxtec").setLevel(logging.INFO)
    try:
        paths = {f"data.{name}": ",".join(getattr(arguments, name)) for name in ("maps", "drivers")}
        seeds = list(dict.fromkeys(seed for group in arguments.seeds for seed in group))
        folder = (arguments.out or Path(f"{out}-{arguments.size}")).expanduser()
        sharding.configure()
        run(Experiment(sizes[arguments.size], seeds, folder, paths | overrides(extra)))
    except (JaxtecError, OSError) as error:
        print(f"{parser.prog}: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _holding_out(split: Split, periods: Sequence[Period]) -> Split:
    moved = [span for part in PARTS[:2] for span in split[part].within(periods).periods()]
    if not moved:
        return split
    test = split["test"]
    test = MapSeries.of(test.source, test.closing).within(test.periods() + moved)
    return {part: split[part].without(periods) for part in PARTS[:2]} | {"test": test}


def _seeds(text: str) -> list[int]:
    words = text.replace(",", " ").split()
    if not words or not all(word.isdecimal() for word in words):
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of whole numbers such as 0,1,2")
    return list(map(int, words))
