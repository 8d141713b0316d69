"""The PMGC paper's comparison of models, as published and with every model on one prior."""

import sys
import timeit
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from experiments import comparison_published as published
from experiments.pmgc_setting import STORM_WEEKS
from experiments.results import Results, beside, table
from experiments.runner import Experiment, Settings, Size, main
from jaxtec import sharding
from jaxtec.config import settings
from jaxtec.errors import JaxtecError
from jaxtec.forecasting.forecaster import Forecaster
from jaxtec.models.counting import count, example_inputs
from jaxtec.verification.contenders import PERSISTENCE, Contender, Samples, lineup
from jaxtec.verification.groups import ALL, GEOGRAPHIC, Group
from jaxtec.verification.scoring import default_batch_size
from jaxtec.workflows.train import train

MODELS = {
    "convlstm": "ConvLSTM",
    "simvp": "SimVP",
    "predrnn": "PredRNN-v2",
    "tau": "TAU",
    "wast": "WaST",
    "stormer": "Stormer",
    "met2net": "Met2Net",
    "pmgc": "PMGC",
}
# Every other data and training setting is the same for all models.
_OWN = ("data.driver_names", "train.loss", "train.driver_dropout")
_AS_PUBLISHED = ("model.prior", "model.scaling", "train.driver_dropout")
_ON_PRIOR = {"model.prior": "spectral", "model.scaling": "level"}
_PUBLISHED_BEST = "pmgc"
_PRIOR, _SHIPPED = "Spectral prior", "Shipped recipe"
Columns = Mapping[str, tuple[str, Group]]


@dataclass(frozen=True)
class Entrants(Size):
    """`config` sets the budget, and its variant is that of every model."""

    networks: Mapping[str, Settings] = field(default_factory=dict)  # changes to each one's sizes


_SMALL_BUDGET = {
    "train.steps": 400,
    "train.micro_batch": 4,
    "train.validate_every": 100,
    "train.validation_windows": 64,
}
# With a quarter of the rows and columns, the networks shrink the grid less by themselves.
_ON_THINNED_MAPS = {
    **{name: {"coder_layers": 2} for name in ("simvp", "tau", "met2net", "pmgc")},
    "convlstm": {"stride": 1, "hidden": (16, 16)},
    "predrnn": {"patch": 3},
    "wast": {"outer_kernel": 13, "inner_kernel": 5},
    "stormer": {"patch": 2},
}
SIZES = {
    "small": Entrants("pmgc", _SMALL_BUDGET, 4, STORM_WEEKS, _ON_THINNED_MAPS),
    "default": Entrants("pmgc", {"train.steps": 2000, "train.validate_every": 250}, 1, STORM_WEEKS),
    "paper": Entrants("pmgc:paper", held_out=STORM_WEEKS),
}


def run(experiment: Experiment) -> None:
    """Trains PMGC-SimVP, the six models that its paper compares it with and the ConvLSTM under
    one budget: first as published, and then all on the spectral prior."""
    for key in experiment.settings:
        if not key.startswith(("data.", "train.", "model.precision")):
            raise JaxtecError(
                f"The comparison sets {key} for each row itself. Change data.*, train.* or "
                "model.precision, or choose another --size."
            )
    prior = _fitted(experiment, "spectral-prior", {"model.network": "none", **_ON_PRIOR})
    samples = experiment.samples(lineup([prior]))  # an empty test split should not wait for hours
    rows = {_PRIOR: [prior], _SHIPPED: [_fitted(experiment, "shipped", {}, "shipped")]}
    for arm in ("published", "spectral"):
        for name in MODELS:
            folder = f"{arm}/{name}"
            rows[folder] = experiment.train(folder, *plan(experiment, arm, name))
    results = experiment.score(rows)
    costs = {name: _cost(models[0], samples) for name, models in rows.items()}

    has_2023 = "2023" in results.scores.table.year
    stormy = Group(year="2023" if has_2023 else ALL, level="stormy")
    budget = experiment.config().train
    length = f"{budget.epochs} epochs" if budget.steps is None else f"{budget.steps} steps"
    experiment.publish(
        "comparison",
        f"Every network: {length} of {budget.batch_size} samples, learning rate "
        f"{budget.learning_rate:g}. Means over seeds in TECU, and [published] values, which come "
        f"from other data. Test {results.counts()}. Stormy hours{' of 2023' * has_2023} "
        f"(Dst at most -30 nT): {results.counts(stormy)}. Speed is that of whole forecasts on "
        f"{sharding.describe_devices()}; the published one is on an RTX 4090D.",
        "## As published: only PMGC has a prior, the dual baseline",
        *_tables(results, costs, stormy, "published", f"published/{_PUBLISHED_BEST}", [_SHIPPED]),
        "## Every network on the spectral prior",
        *_tables(results, costs, stormy, "spectral", _PRIOR, [_PRIOR, _SHIPPED]),
    )


def plan(experiment: Experiment, arm: str, name: str) -> tuple[Settings, str]:
    """The changes that put a model under the common budget, and the config that they change."""
    size = experiment.size
    changes = {
        key: value
        for key, value in settings(experiment.config())
        if key.startswith(("data.", "train.")) and key not in _OWN
    }
    sizes = size.networks.get(name, {}) if isinstance(size, Entrants) else {}
    changes |= {f"network.{key}": value for key, value in sizes.items()}
    if arm == "published":
        paper = experiment.config(spec=f"{name}:paper")
        changes |= {key: paper[key] for key in _AS_PUBLISHED}
    else:
        changes |= _ON_PRIOR
    changes["network.zero_head"] = arm != "published"
    return changes, f"{name}:{size.config.partition(':')[2]}"


def _fitted(
    experiment: Experiment, name: str, changes: Settings, spec: str | None = None
) -> Forecaster:
    """A model without a network, which is fitted once for all seeds."""
    config, workdir = experiment.config(changes, spec), experiment.out / "runs" / name
    return train(config, workdir, dataset=experiment.dataset, report=False)


def _cost(model: Forecaster, samples: Samples) -> tuple[float, float, float]:
    """The network's millions of parameters and GMACs, and the frames forecast in a second."""
    batch = replace(samples, origins=samples.origins.take(range(default_batch_size()), mode="clip"))
    predict = Contender.of(model).predict
    seconds = min(timeit.repeat(lambda: predict(batch), number=1, repeat=5))
    speed = len(batch.origins) * batch.hours / seconds
    network, shape = model.predictor.network, model.shape
    if network is None:
        return 0, 0, speed
    inputs = example_inputs(network.grid, shape.context, shape.horizon, len(shape.drivers))
    size = count(network, inputs)
    return size.parameters / 1e6, size.gmacs, speed


def _tables(
    results: Results,
    costs: Mapping[str, Sequence[float]],
    stormy: Group,
    arm: str,
    reference: str,
    others: Sequence[str],
) -> list[str]:
    """The main table, the regional table, and each model's cost and lead over `reference`."""
    labels = {f"{arm}/{name}": label for name, label in MODELS.items()}
    labels |= {name: name for name in others} | {PERSISTENCE: "Persistence"}

    def theirs(values: Mapping[str, Sequence], row: str, columns: int) -> Sequence[float | None]:
        return values.get(row.partition("/")[2], [None] * columns)

    def scores(row: str, columns: Columns, values: Mapping[str, Sequence]) -> list[str]:
        ours = [results.mean(row, *column) for column in columns.values()]
        return list(map(beside, ours, theirs(values, row, len(ours))))

    overall = {
        f"{part}{metric.upper()}": (metric, group)
        for part, group in (("Stormy ", stormy), ("", Group()))
        for metric in ("mae", "rmse", "ssim")
    }
    regional = {
        f"{zone.capitalize()} {heading}": (metric, stormy._replace(zone=zone))
        for zone in GEOGRAPHIC
        for heading, metric in (("corr.", "correlation"), ("grad.", "gradient_rmse"))
    }
    main_rows, regional_rows, cost_rows = [], [], []
    for row, label in labels.items():
        skill = beside(100 * results.mean(row, "skill"), digits=1)
        main_rows.append([label, *scores(row, overall, published.MAIN), skill])
        regional_rows.append([label, *scores(row, regional, published.REGIONAL)])
        if row in costs:
            cost = map(beside, costs[row], theirs(published.COST, row, 3), (3, 3, 0))
            change = "" if row == reference else results.change(row, reference)
            cost_rows.append([label, *cost, change])
    lead = f"RMSE minus {labels[reference]}'s (95 % interval)"
    return [
        table(["Model", *overall, "Skill (%)"], main_rows),
        "By latitude, in the stormy hours: correlation in time, and RMSE of the gradient.",
        table(["Model", *regional], regional_rows),
        table(["Model", "Network parameters (M)", "GMACs", "Frames a second", lead], cost_rows),
    ]


if __name__ == "__main__":
    sys.exit(main(run, SIZES, "runs/comparison"))
