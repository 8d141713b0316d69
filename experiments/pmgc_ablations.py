"""The PMGC paper's ablation table."""

import sys

from experiments.pmgc_setting import OUT, SIZES, VARIANTS
from experiments.results import Results, beside, table
from experiments.runner import Experiment, main
from jaxtec.verification.attribution import with_shuffled_drivers, with_zeroed_drivers
from jaxtec.verification.contenders import lineup
from jaxtec.verification.groups import GEOGRAPHIC, Group

# MAE at low, middle and high latitudes, then overall MAE and RMSE. L1 and L2 share a row there.
PUBLISHED = {
    "full": (2.426, 1.453, 1.471, 1.774, 3.051),
    "no-dual-baseline": (2.530, 1.503, 1.528, 1.844, 3.161),
    "l1-loss": (2.497, 1.530, 1.536, 1.845, 3.164),
    "l2-loss": (2.497, 1.530, 1.536, 1.845, 3.164),
    "no-pmsc": (2.455, 1.481, 1.516, 1.808, 3.132),
    "no-conditioning": (2.462, 1.480, 1.500, 1.804, 3.118),
    "no-sa": (2.455, 1.475, 1.505, 1.802, 3.092),
    "drivers-zeroed": (None, None, None, 1.823, 3.074),
    "drivers-shuffled": (None, None, None, 1.784, 3.066),
}
_COLUMNS = {
    **{f"MAE {zone}": ("mae", Group(zone=zone)) for zone in GEOGRAPHIC},
    "MAE": ("mae", Group()),
    "RMSE": ("rmse", Group()),
}


def run(experiment: Experiment) -> None:
    """Trains PMGC-SimVP whole and without each of its parts, and then zeroes and shuffles the
    drivers of the whole model."""
    full = experiment.train("full")
    samples = experiment.samples(lineup(full))  # an empty test split should not wait for the rest
    variants = {name: experiment.train(name, changes) for name, changes in VARIANTS.items()}
    interventions = {
        "drivers-zeroed": [with_zeroed_drivers(model) for model in full],
        "drivers-shuffled": [
            with_shuffled_drivers(model, samples, seed)
            for model, seed in zip(full, experiment.seeds, strict=True)
        ],
    }
    results = experiment.score(variants | (interventions if full[0].shape.drivers else {}))
    experiment.publish(
        "ablations",
        f"Means over seeds in TECU, and [published] values. Test {results.counts()}.",
        _scores(results),
        "Each variant minus the full model, with a 95 % interval over days and seeds.",
        _changes(results),
        f"Drivers: {', '.join(full[0].shape.drivers) or 'none, so none was zeroed or shuffled'}.",
    )


def _scores(results: Results) -> str:
    rows = []
    for name in (*results.runs, "persistence"):
        published = PUBLISHED.get(name, [None] * len(_COLUMNS))
        scores = [
            beside(results.mean(name, *column), theirs)
            for column, theirs in zip(_COLUMNS.values(), published, strict=True)
        ]
        rows.append([name, *scores, beside(100 * results.mean(name, "skill"), digits=1)])
    return table(["Variant", *_COLUMNS, "Skill (%)"], rows)


def _changes(results: Results) -> str:
    rows = [
        [
            name,
            results.change(name, "full", "mae"),
            f"{PUBLISHED[name][3] - PUBLISHED['full'][3]:+.3f}",
            results.change(name, "full", "rmse"),
            f"{PUBLISHED[name][4] - PUBLISHED['full'][4]:+.3f}",
        ]
        for name in results.runs
        if name != "full"
    ]
    return table(["Variant", "MAE", "Published", "RMSE", "Published"], rows)


if __name__ == "__main__":
    sys.exit(main(run, SIZES, OUT))
