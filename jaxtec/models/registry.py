"""The names by which configs and model files refer to networks and priors."""

import dataclasses
from importlib import import_module
from typing import Any

from jaxtec.errors import unknown_choice

# Imported on use, so that one model does not pay for loading the others.
CLASSES = {
    "network": {
        "pmgc": "jaxtec.models.pmgc:PMGC",
        "convlstm": "jaxtec.models.convlstm:ConvLSTM",
        "simvp": "jaxtec.models.simvp:SimVP",
        "tau": "jaxtec.models.tau:TAU",
        "predrnn": "jaxtec.models.predrnn:PredRNN",
        "wast": "jaxtec.models.wast:WaST",
        "stormer": "jaxtec.models.stormer:Stormer",
        "met2net": "jaxtec.models.met2net:Met2Net",
    },
    "prior": {
        "none": "jaxtec.models.priors.simple:TrainingMean",
        "persistence": "jaxtec.models.priors.simple:Persistence",
        "recent-mean": "jaxtec.models.priors.simple:RecentMean",
        "dual-baseline": "jaxtec.models.priors.simple:DualBaseline",
        "spectral": "jaxtec.models.priors.spectral:SpectralPrior",
        "blend": "jaxtec.models.priors.blend:BlendPrior",
        "last-frame": "jaxtec.models.priors.fields:LastFrame",
        "linear": "jaxtec.models.priors.fields:LinearPrior",
        "sarima": "jaxtec.models.statistical.sarima:Sarima",
        "holt-winters": "jaxtec.models.statistical.holt_winters:HoltWinters",
    },
}
_SET_BY_THE_RUN = {"grid", "history", "horizon", "dtype", "parent", "name"}


def find_class(kind: str, name: str) -> Any:
    if name not in CLASSES[kind]:
        raise unknown_choice(kind, name, CLASSES[kind])
    module, attribute = CLASSES[kind][name].split(":")
    return getattr(import_module(module), attribute)


def default_settings(kind: str, name: str) -> dict[str, Any]:
    """The fields of a network or prior that a config may set, with their defaults."""
    if (kind, name) == ("network", "none"):
        return {}
    fields = dataclasses.fields(find_class(kind, name))
    return {field.name: field.default for field in fields if field.name not in _SET_BY_THE_RUN}
