"""Any config as something to time: random weights, simulated maps and compiled programs."""

import math
import statistics
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any, Self

import jax
import numpy as np
from ml_collections import ConfigDict

from benchmarks.timing import seconds
from jaxtec import sharding
from jaxtec.config import load_config, window_shape
from jaxtec.forecasting.loading import load
from jaxtec.grid import Grid
from jaxtec.io.fields import as_fields
from jaxtec.models.counting import Count, count, example_inputs, traced_macs
from jaxtec.models.predictor import Predictor, Variables
from jaxtec.models.scaling import fit_scalers
from jaxtec.series.examples import Batch, Examples
from jaxtec.series.fields import FieldSeries
from jaxtec.series.maps import MapSeries
from jaxtec.series.simulation import simulate
from jaxtec.training.state import initial_state, stored
from jaxtec.training.step import make_train_step
from jaxtec.windows import training_batches
from jaxtec.workflows.datasets import driver_names

_ADAM_FIRST_SHARE = 0.1  # of the gradient, in the first moment after one step


class Program:
    """A jitted function, compiled for these arguments."""

    def __init__(self, function: Any, *arguments: Any) -> None:
        self.arguments = arguments
        start = time.perf_counter()
        traced = function.trace(*arguments)
        self.compiled = traced.lower().compile()
        self.compile_s = time.perf_counter() - start
        self.macs = traced_macs(traced.jaxpr.jaxpr)

    def __call__(self) -> Any:
        return self.compiled(*self.arguments)

    @property
    def peak_bytes(self) -> int:
        """All of the buffers that XLA reserves for a call, weights and inputs included."""
        memory = self.compiled.memory_analysis()
        kinds = (
            getattr(memory, f"{kind}_size_in_bytes") for kind in ("argument", "output", "temp")
        )
        return (sum(kinds) - memory.alias_size_in_bytes) * self.devices

    @property
    def devices(self) -> int:
        return max(len(leaf.devices()) for leaf in jax.tree.leaves(self.arguments))


class TrainingStep(Program):
    """Each call consumes the state and goes on from the new one."""

    def __call__(self) -> Any:
        state, loss = super().__call__()
        self.arguments = (state, *self.arguments[1:])
        return state, loss

    def first_gradients(self) -> Any:
        """Takes the first step, and reads its clipped gradients back from the optimiser."""
        moments = stored(sharding.to_host(self()[0]))["mu"]
        return jax.tree.map(lambda leaf: leaf / _ADAM_FIRST_SHARE, moments)


@dataclass(frozen=True, eq=False)
class Subject:
    config: ConfigDict
    predictor: Predictor
    examples: Examples

    @classmethod
    def of(cls, spec: str, batch: int, grid: Grid | None = None, precision: str = "auto") -> Self:
        # Without dropout, so that a twin can be given the very same drivers.
        overrides = {"train.batch_size": batch, "train.driver_dropout": 0.0}
        config = load_config(spec, overrides | {"model.precision": precision})
        shape = window_shape(config, driver_names(config.data.driver_names))
        frames, layout = shape.context + shape.horizon + 48, None
        if config.data.kind == "fields":
            noise = np.random.default_rng(0).random((frames, *config.data.frame), np.float32)
            series, drivers = FieldSeries.of_fields(as_fields(noise), config.data.padding), None
            layout = series.layout
        else:
            series, drivers = _simulated(grid, days=frames // 24)
        predictor = Predictor.of(config.to_dict(), shape, series.grid, fields=layout)
        predictor = load().predictor if config.name == "shipped" else predictor
        return cls(config, predictor, Examples.of(series, drivers, predictor.shape).thinned(32))

    @cached_property
    def batch(self) -> Batch:
        return self.examples.batch(np.arange(self.config.train.batch_size) % len(self.examples))

    @cached_property
    def variables(self) -> Variables:
        """A fitted prior and scalers, and a network with every weight random and non-zero."""
        if self.config.name == "shipped":  # its recipe needs years of maps
            return load().variables
        fitted = {
            "prior": self.predictor.prior.fit(self.examples),
            "scalers": fit_scalers(self.examples),
        }
        random = np.random.default_rng(0)

        def draw(path: Any, leaf: jax.ShapeDtypeStruct) -> np.ndarray:
            values = random.standard_normal(leaf.shape, np.float32)
            if leaf.ndim > 1:
                return values / math.prod(leaf.shape[:-1]) ** 0.5
            return 0.1 * values + (path[-1].key in ("scale", "var"))

        start = self.predictor.init_network
        shapes = jax.eval_shape(start, jax.random.key(0), fitted, self.batch.inputs)
        return fitted | {"network": jax.tree.map_with_path(draw, shapes)}

    @cached_property
    def scaled(self) -> tuple[Any, Any]:
        """What the network is given, and the correction that would make its forecast right."""

        def scale(variables: Variables, batch: Batch) -> tuple[Any, Any]:
            inputs, base, scale = self.predictor.network_inputs(variables, batch.inputs)
            return inputs, scale.difference(batch.targets, base)

        return jax.device_get(jax.jit(scale)(self.variables, self.batch))

    @cached_property
    def size(self) -> Count:
        """The network's parameters, and its MACs for one sample."""
        network, shape = self.predictor.network, self.predictor.shape
        if network is None:
            return Count(0, 0)
        sizes = shape.context, shape.horizon, len(shape.drivers)
        channels = self.batch.targets.shape[4:]
        return count(network, example_inputs(network.grid, *sizes, channels=channels))

    def network(self) -> Program:
        """The network alone, from scaled inputs to the residual."""
        apply = self.predictor.network.apply
        return self._over_batch(apply, self.variables["network"], self.scaled[0])

    def forecast(self, leads: int) -> Program:
        """What a Forecaster runs: the prior, the network and the expected error."""
        predict = partial(self.predictor.predict, hours=leads)
        return self._over_batch(predict, self.variables, self.batch.inputs)

    def training_step(self) -> TrainingStep:
        """The step that `jaxtec train` takes."""
        state = initial_state(self.variables, self.config.train)
        return TrainingStep(
            make_train_step(self.predictor, self.config, 1000, self._mesh),
            *sharding.replicate((state, jax.random.PRNGKey(0)), self._mesh),
            sharding.split_batch(self.batch, self._mesh),
        )

    def input_seconds(self) -> float:
        """To put a batch together and on the device, with nothing to hide the wait behind."""
        # As many windows as a month gives: Grain shuffles a few dozen far more slowly.
        examples = self.examples.select(np.arange(512) % len(self.examples))
        with closing(training_batches(examples, self.config.train.batch_size, 0)) as batches:
            place = partial(seconds, lambda: sharding.split_batch(next(batches), self._mesh), 24)
            return statistics.median(place() for _ in range(3))

    @property
    def _mesh(self) -> jax.sharding.Mesh:
        return sharding.batch_mesh(self.config.train.batch_size, self.predictor.uses_lanes)

    def _over_batch(self, function: Callable[..., Any], shared: Any, batch: Any) -> Program:
        return Program(
            sharding.jit(sharding.over_batch(function, self._mesh, gather=True)),
            sharding.replicate(shared, self._mesh),
            sharding.split_batch(batch, self._mesh),
        )


@cache
def _simulated(grid: Grid | None, days: int) -> tuple[MapSeries, Any]:
    maps, drivers = simulate(days, grid)
    return MapSeries.of(maps), drivers
