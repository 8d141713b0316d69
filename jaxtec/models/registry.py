"""The names by which configs and model files refer to networks and priors."""

import dataclasses
import os
import runpy
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from jaxtec.errors import JaxtecError, unknown_choice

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
        # The user names the files to run. A model file, which may be a stranger's, never does.
        listed = os.getenv("JAXTEC_NETWORKS", "") if kind == "network" else ""
        own = {Path(path).stem: Path(path) for path in listed.split(os.pathsep) if path}
        if name in own:
            return _own_network(own[name].expanduser().resolve())
        hint = " For a network of your own, set JAXTEC_NETWORKS=FILE.py." * (kind == "network")
        raise JaxtecError(f"{unknown_choice(kind, name, [*CLASSES[kind], *own])}{hint}")
    module, attribute = CLASSES[kind][name].split(":")
    return getattr(import_module(module), attribute)


def default_settings(kind: str, name: str) -> dict[str, Any]:
    """The fields of a network or prior that a config may set, with their defaults."""
    if (kind, name) == ("network", "none"):
        return {}
    fields = dataclasses.fields(find_class(kind, name))
    return {field.name: field.default for field in fields if field.name not in _SET_BY_THE_RUN}


@cache
def _own_network(path: Path) -> Any:
    from jaxtec.models.network import Network

    try:
        names = runpy.run_path(str(path), run_name=path.stem)
    except Exception as error:  # the file is the user's own program
        raise JaxtecError(f"JAXTEC_NETWORKS names {path}, which failed with {error!r}.") from error
    classes = {each for each in names.values() if isinstance(each, type)}
    found = [each for each in classes if issubclass(each, Network) and each.__module__ == path.stem]
    if len(found) != 1:
        raise JaxtecError(f"{path} must define one subclass of Network, but has {len(found)}.")
    return found[0]
