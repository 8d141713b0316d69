"""The runs that the PMGC paper's experiments share: what one has trained, the others reuse."""

from experiments.runner import Size
from jaxtec.times import Period

OUT = "runs/pmgc-experiments"
# Each storm with the days before it that forecasts start from, and its recovery.
_STORM_WEEKS = tuple(map(Period.parse, ("2023-04-20..2023-04-27", "2024-05-07..2024-05-14")))
SIZES = {
    "small": Size(
        "pmgc",
        {
            "model.prior": "dual-baseline",
            "model.scaling": "standard",
            "train.driver_dropout": 0.0,
            "train.steps": 600,
            "train.validate_every": 150,
        },
        stride=2,
        held_out=_STORM_WEEKS,
    ),
    "paper": Size("pmgc:paper", held_out=_STORM_WEEKS),
}
VARIANTS = {
    "full": {},
    "no-dual-baseline": {"model.prior": "none"},
    "l1-loss": {"train.loss": "l1"},
    "l2-loss": {"train.loss": "l2"},
    "no-pmsc": {"network.fast_branch": False},
    "no-conditioning": {"network.conditioning": False},
    "no-sa": {"network.slow_branch": False},
}
