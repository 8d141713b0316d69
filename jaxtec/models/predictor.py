"""A prior and a network that corrects it, as pure functions from TECU to TECU."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import jax
import jax.numpy as jnp

from jaxtec.grid import Grid
from jaxtec.models.priors.simple import Forecast, Prior
from jaxtec.models.registry import find_class
from jaxtec.models.scaling import scaled_drivers, tec_offset_and_unit
from jaxtec.models.spread import spread
from jaxtec.series.filling import between
from jaxtec.series.samples import Array, Inputs, Prediction, WindowShape

if TYPE_CHECKING:
    from jaxtec.models.network import Network

# "prior", "scalers" and "spread" are fitted in closed form; "network" holds Flax's collections.
Variables = dict[str, Any]


class TrainingOutput(NamedTuple):
    tec: Array
    unit: Array  # TECU per unit of the network's output, in which the loss is taken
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

    @classmethod
    def of(
        cls, config: Mapping[str, Any], shape: WindowShape, grid: Grid, lead_step: int = 1
    ) -> Self:
        """The predictor that a complete config describes."""
        model, network = config["model"], None
        prior = find_class("prior", model["prior"])(**_hashable(config["prior"]))
        if model["network"] != "none":
            network = find_class("network", model["network"])(
                grid=grid,
                horizon=shape.horizon,
                dtype=_dtype(model["precision"]),
                **_hashable(config["network"]),
            )
        return cls(shape, prior, network, grid, model["scaling"], lead_step)

    def init_network(self, key: Array, variables: Variables, inputs: Inputs) -> dict[str, Any]:
        if self.network is None:
            return {"params": {}}
        scaled, _, _ = self.network_inputs(variables, inputs)
        collections = self.network.init({"params": key, "noise": key}, scaled)
        return {name: tree for name, tree in collections.items() if name != "losses"}

    def predict(self, variables: Variables, inputs: Inputs, hours: int) -> Prediction:
        """TEC and its expected error for the first `hours` leads."""
        tec = self.forecast(variables, inputs, hours)
        return Prediction(tec, spread(variables.get("spread", {}), inputs, tec))

    def forecast(self, variables: Variables, inputs: Inputs, hours: int) -> Forecast:
        if self.network is None:
            reach = min(hours + -hours % self.lead_step, self.shape.horizon)
            tec = self.prior(variables.get("prior", {}), inputs, reach)
        else:
            scaled, base, unit = self.network_inputs(variables, inputs)
            tec = base + unit * self.network.apply(variables["network"], scaled)
        return jnp.maximum(self._with_unseen_leads(tec, inputs)[:, :hours], 0)

    def forecast_in_training(
        self, variables: Variables, inputs: Inputs, key: Array
    ) -> TrainingOutput:
        assert self.network is not None
        scaled, base, unit = self.network_inputs(variables, inputs)
        correction, state = self.network.apply(
            variables["network"],
            scaled,
            train=True,
            rngs={"noise": key},
            mutable=["losses", "batch_stats"],
        )
        auxiliary = sum(jax.tree.leaves(state.pop("losses", {})), jnp.zeros(()))
        return TrainingOutput(base + unit * correction, unit, auxiliary, state)

    def network_inputs(self, variables: Variables, inputs: Inputs) -> tuple[Any, Array, Array]:
        """What the network is given, the prior in TECU, and the unit of the network's output."""
        from jaxtec.models.network import NetworkInputs

        base = self.prior(variables.get("prior", {}), inputs, self.shape.horizon)
        offset, unit = tec_offset_and_unit(self.scaling, variables["scalers"], inputs)
        known = jnp.isfinite(inputs.drivers)
        scaled = NetworkInputs(
            frames=(inputs.maps - offset) / unit,
            present=inputs.present,
            prior=(base - offset) / unit,
            drivers=scaled_drivers(variables["scalers"], inputs, known),
            known=known,
            hour=inputs.hour,
            day_of_year=inputs.day_of_year,
        )
        return scaled, base, unit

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


def _hashable(settings: Mapping[str, Any]) -> dict[str, Any]:
    """JSON turns tuples into lists, which a static argument of `jit` may not hold."""
    return {name: tuple(v) if isinstance(v, list) else v for name, v in settings.items()}


def _dtype(precision: str) -> Any:
    if precision == "auto":
        return jnp.float32 if jax.default_backend() == "cpu" else jnp.bfloat16
    return getattr(jnp, precision)
