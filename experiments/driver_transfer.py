"""Whether a choice of drivers made with the ConvLSTM carries over to PMGC-SimVP."""

import sys

from experiments.results import beside, table
from experiments.runner import Experiment, Size, main

SIZES = {
    "small": Size("pmgc", {"model.prior": "persistence", "train.validate_every": 100}, stride=4),
    "paper": Size("pmgc:paper"),
}
_STUDY = "f107,dst,au,speed,alpha_ratio"


def run(experiment: Experiment) -> None:
    """Trains PMGC-SimVP without drivers, with the ConvLSTM study's five, and with the list in
    --config.data.driver_names, such as the drivers.txt of `jaxtec select-drivers`."""
    variants = {
        "none": experiment.train("none", {"data.driver_names": "none"}),
        "study": experiment.train("study", {"data.driver_names": _STUDY}),
        "chosen": experiment.train("chosen"),
    }
    results = experiment.score(variants)
    rows = [
        [
            name,
            ", ".join(models[0].shape.drivers),
            beside(results.mean(name, "rmse")),
            f"{100 * results.mean(name, 'skill'):z.1f} %",
            "" if name == "none" else results.change(name, "none"),
        ]
        for name, models in variants.items()
    ]
    header = "List", "Drivers", "RMSE (TECU)", "Skill", "RMSE minus none (95 % interval)"
    experiment.publish("transfer", f"Test set: {results.counts()}.", table(header, rows))


if __name__ == "__main__":
    sys.exit(main(run, SIZES, "runs/driver-transfer"))
