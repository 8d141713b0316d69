"""Finding a model by name or path."""

import logging
from pathlib import Path

from jaxtec import sharding
from jaxtec.errors import JaxtecError, unknown_choice
from jaxtec.forecasting.forecaster import Forecaster
from jaxtec.forecasting.model_file import FILE_NAME, read_model
from jaxtec.io.paths import PathLike
from jaxtec.models.predictor import Predictor
from jaxtec.models.registry import find_class
from jaxtec.models.spread import baseline_spread
from jaxtec.series.samples import WindowShape

log = logging.getLogger(__name__)

SHIPPED = Path(__file__).parent.parent / "weights" / "shipped.safetensors"
BASELINES = ("persistence", "recent-mean", "dual-baseline", "sarima", "holt-winters")


def load(model: PathLike | None = None) -> Forecaster:
    """The shipped model, or the one in a work directory or model file, or a built-in baseline."""
    sharding.configure()
    if model in ("shipped", *BASELINES) and Path(str(model), FILE_NAME).is_file():
        log.warning(f"Using the built-in {model}. For the work directory, write ./{model}.")
    if model is None or model == "shipped":
        return read_model(SHIPPED)
    if model in BASELINES:
        prior = find_class("prior", str(model))()
        shape = WindowShape(context=prior.context, horizon=168)
        return Forecaster(
            str(model), Predictor(shape, prior), {"spread": baseline_spread(str(model))}
        )
    path = Path(model).expanduser()
    if (path / FILE_NAME).is_file():
        return read_model(path / FILE_NAME)
    if path.is_dir():
        from jaxtec.forecasting.checkpoints import best_so_far

        return best_so_far(path)
    if path.is_file():
        return read_model(path)
    built_in = unknown_choice("built-in model", str(model), ["shipped", *BASELINES])
    raise JaxtecError(f"{model} is neither a work directory nor a model file. {built_in}")
