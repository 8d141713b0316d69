"""A prior and a network that corrects it, as pure functions from TECU to TECU."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxtec.grid import Grid
from jaxtec.models.priors.fields import LastFrame
from jaxtec.models.priors.simple import Forecast, Prior, TrainingMean
from jaxtec.models.registry import find_class
from jaxtec.models.scaling import LinearScale, scaled_drivers, tec_scale
from jaxtec.models.spread import spread
from jaxtec.series.examples import Batch
from jaxtec.series.filling import between
from jaxtec.series.samples import Array, FieldLayout, Inputs, Prediction, WindowShape

if TYPE_CHECKING:
    from jaxtec.models.network import Network

# "prior", "scalers" and "spread" are fitted in closed form; "network" holds Flax's collections.
Variables = dict[str, Any]


class TrainingOutput(NamedTuple):
    error: Array  # in the units of the network's output, in which the loss is taken
    weights: Array  # of each cell in the loss
    auxiliary_loss: Array
    network_state: dict[str, Any]


@dataclass(frozen=True)
class Predictor:
    shape: WindowShape
    prior: Prior
    network: "Network | None" = None
    grid: Grid | None = None  # None: any grid will do
    scaling: str = "level"
    lead_step: int = 1  # training saw only every so many leads; the rest are interpolated
    fields: FieldLayout | None = None  # None: hourly TEC

    @classmethod
    def of(
        cls,
        config: Mapping[str, Any],
        shape: WindowShape,
        grid: Grid,
        lead_step: int = 1,
        fields: FieldLayout | None = None,
    ) -> "Predictor":
        """The predictor that a complete config describes."""
        model, network = config["model"], None
        prior = find_class("prior", model["prior"])(**hashable(config["prior"]))
        if model["network"] != "none":
            network = find_class("network", model["network"])(
                grid=grid,
                history=shape.history,
                horizon=shape.horizon,
                dtype=_dtype(model["precision"]),
                **hashable(config["network"]),
            )
        return cls(shape, prior, network, grid, model["scaling"], lead_step, fields)

    @property
    def uses_lanes(self) -> bool:
        return self.network is not None and self.network.uses_lanes

    def init_network(self, key: Array, variables: Variables, inputs: Inputs) -> dict[str, Any]:
        if self.network is None:
            return {"params": {}}
        if not isinstance(self.prior, TrainingMean | LastFrame):  # these add nothing to the frames
            self.network.require_use_of_prior()
        scaled, _, _ = self.network_inputs(variables, inputs)
        collections = self.network.init({"params": key, "noise": key}, scaled)
        return {name: tree for name, tree in collections.items() if name != "losses"}

    def predict(self, variables: Variables, inputs: Inputs, hours: int) -> Prediction:
        """TEC and its expected error for the first `hours` leads."""
        tec = self.forecast(variables, inputs, hours)
        if self.fields:  # one figure for each lead and channel
            rms = (
                variables["spread"]["rms"][:hours, None, None] if "spread" in variables else jnp.nan
            )
            return Prediction(tec, jnp.broadcast_to(rms, tec.shape))
        return Prediction(tec, spread(variables.get("spread", {}), inputs, tec))

    def forecast(self, variables: Variables, inputs: Inputs, hours: int) -> Array:
        if self.network is None:
            reach = min(hours + -hours % self.lead_step, self.shape.horizon)
            tec = self.prior(variables.get("prior", {}), inputs, reach)
        else:
            scaled, base, scale = self.network_inputs(variables, inputs)
            tec = scale.corrected(base, self.network.apply(variables["network"], scaled))
        if self.fields:
            return tec[:, :hours]
        return jnp.maximum(self._with_unseen_leads(tec, inputs)[:, :hours], 0)

    def in_training(
        self, variables: Variables, batch: Batch, keys: Array, progress: Array
    ) -> TrainingOutput:
        """`keys` has a random key for each sample."""
        from jaxtec.models.network import Lesson

        assert self.network is not None
        scaled, base, scale = self.network_inputs(variables, batch.inputs)
        observed = jnp.isfinite(batch.targets)
        targets = scale.scaled(jnp.where(observed, batch.targets, base))
        state: Any
        correction, state = self.network.apply(
            variables["network"],
            scaled._replace(lesson=Lesson(targets, observed, progress, keys)),
            train=True,
            rngs={"noise": keys[0]},
            mutable=["losses", "weights", "batch_stats"],
        )
        auxiliary = sum(jax.tree.leaves(state.pop("losses", {})), jnp.zeros(()))
        weights = math.prod(jax.tree.leaves(state.pop("weights", {})), start=jnp.ones(()))
        error = correction + scale.difference(base, batch.targets)
        return TrainingOutput(error, weights, auxiliary, state)

    def scaled_error(self, variables: Variables, batch: Batch, tec: Array) -> Array:
        """A forecast's error in the units of the network's output; NaN where nothing was seen."""
        scale = tec_scale(self.scaling, variables["scalers"], batch.inputs)
        return scale.difference(tec, batch.targets)

    def network_inputs(
        self, variables: Variables, inputs: Inputs
    ) -> tuple[Any, Array, LinearScale]:
        """What the network is given, the prior in TECU, and the scale between the two."""
        from jaxtec.models.network import NetworkInputs

        base = self.prior(variables.get("prior", {}), inputs, self.shape.horizon)
        scale = tec_scale(self.scaling, variables["scalers"], inputs)
        scaled = NetworkInputs(
            frames=scale.scaled(inputs.maps),
            present=inputs.present,
            prior=scale.scaled(base),
            drivers=scaled_drivers(self.scaling, variables["scalers"], inputs.drivers),
            known=jnp.isfinite(inputs.drivers),
            hour=inputs.hour,
            day_of_year=inputs.day_of_year,
        )
        return scaled, base, scale

    def _with_unseen_leads(self, tec: Forecast, inputs: Inputs) -> Any:
        step = self.lead_step
        if step == 1 or self.grid is None:
            return tec
        seen = jnp.concatenate([inputs.maps[:, -1:], tec[:, step - 1 :: step]], 1)
        before, after = seen[:, :-1], seen[:, 1:]
        unseen = [
            between(before, after, since, step - since, self.grid) for since in range(1, step)
        ]
        return jnp.stack([*unseen, after], 2).reshape(tec.shape)


def hashable(settings: Mapping[str, Any]) -> dict[str, Any]:
    """JSON turns tuples into lists, which a static argument of `jit` may not hold."""
    return {name: tuple(v) if isinstance(v, list) else v for name, v in settings.items()}


def _dtype(precision: str) -> Any:
    if precision == "auto":
        return jnp.float32 if jax.default_backend() == "cpu" else jnp.bfloat16
    return getattr(jnp, precision)
