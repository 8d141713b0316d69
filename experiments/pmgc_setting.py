"""The runs that the PMGC paper's experiments share: what one has trained, the others reuse."""

from experiments.runner import Size
from jaxtec.times import Period

OUT = "runs/pmgc-experiments"
# Each storm with the days before it that forecasts start from, and its recovery.
STORM_WEEKS = tuple(map(Period.parse, ("2023-04-20..2023-04-27", "2024-05-07..2024-05-14")))
_SMALL = {
    "network.coder_layers": 2,  # on the thinned grid, the latent cells keep about their size
    "network.channels": 8,
    "network.temporal_rank": 6,
    "network.channel_rank": 32,
    "network.width": 48,
    "network.blocks": 2,
    "network.hidden": 96,
    "network.prototypes": 4,
    "network.fusion_groups": 4,
    "network.context_width": 32,
    "network.zero_head": True,
    "train.steps": 600,
    "train.batch_size": 4,
    "train.micro_batch": 4,
    "train.learning_rate": 3e-3,
    "train.validate_every": 150,
}
SIZES = {
    "small": Size("pmgc:paper", _SMALL, stride=3, held_out=STORM_WEEKS),
    "paper": Size("pmgc:paper", held_out=STORM_WEEKS),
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
