import jax
import numpy as np
import pytest
import xarray as xr

from jaxtec import ops
from jaxtec.config import load_config
from jaxtec.grid import Grid
from jaxtec.models.convlstm import ConvLSTM, driver_features
from jaxtec.models.counting import count, example_inputs
from jaxtec.models.network import NetworkInputs
from jaxtec.models.scaling import fit_scalers, scaled_drivers, tec_scale
from jaxtec.ops.recurrent import Gates, conv_lstm
from jaxtec.series import splits
from jaxtec.series.examples import Examples
from jaxtec.series.maps import MapSeries
from jaxtec.series.samples import WindowShape
from jaxtec.series.simulation import simulate
from jaxtec.times import HOUR

GRID = Grid.regular(30, 60)


def random_like(shapes, scale=0.3):
    random = np.random.default_rng(0)
    return jax.tree.map(lambda s: scale * random.standard_normal(s.shape, np.float32), shapes)


def random_case(network, drivers=2):
    inputs = random_like(example_inputs(network.grid, 48, 24, drivers, batch=2), 1)
    inputs = inputs._replace(hour=np.float32([3, 23]), day_of_year=np.float32([1, 200]))
    return random_like(jax.eval_shape(network.init, jax.random.key(0), inputs)), inputs


def as_the_paper_says(weights, inputs: NetworkInputs, sample):
    lat, lon = np.meshgrid(np.radians(GRID.lat), np.radians([*GRID.lon, 180]), indexing="ij")
    frames = np.concatenate([inputs.frames[sample], inputs.frames[sample, :, :, :1]], -1)
    layers = [weights["encoder"][f"layer_{n}"] for n in range(len(weights["encoder"]))]
    states = [np.zeros((2, *lat.shape, len(layer["bias"]) // 4)) for layer in layers]
    for age in range(23, -1, -1):
        days, hour = divmod(inputs.hour[sample] - age, 24)
        turns = 2 * np.pi * np.array([hour / 24, (inputs.day_of_year[sample] + days) / 365.25])
        waves = [wave(angle + 0 * lat) for angle in (lat, lon, *turns) for wave in (np.sin, np.cos)]
        below = np.stack([frames[-1 - age], *waves], -1)
        for layer, state in zip(layers, states, strict=True):
            both = np.pad(np.concatenate([below, state[0]], -1), ((1, 1), (1, 1), (0, 0)))
            patches = np.lib.stride_tricks.sliding_window_view(both, (3, 3), (0, 1))
            gates = np.einsum("yxcij,ijcf->yxf", patches, layer["kernel"]) + layer["bias"]
            i, f, _, o = np.split(1 / (1 + np.exp(-gates)), 4, -1)
            state[1] = f * state[1] + i * np.tanh(np.split(gates, 4, -1)[2])
            state[0] = below = o * np.tanh(state[1])
    latent = inputs.drivers[sample, -1] @ weights["drivers"]["kernel"] + weights["drivers"]["bias"]
    fused = np.concatenate([below, np.tile(latent, (*lat.shape, 1))], -1)
    maps = np.moveaxis(fused @ weights["head"]["kernel"] + weights["head"]["bias"], -1, 0)
    maps[..., 0] = (maps[..., 0] + maps[..., -1]) / 2
    return maps[..., :-1]


def test_the_network_follows_the_equations():
    network = ConvLSTM(GRID, 24, hidden=(4, 3), driver_width=3)
    variables, inputs = random_case(network)
    found = jax.jit(network.apply)(variables, inputs)
    for sample in range(2):
        expected = as_the_paper_says(variables["params"], inputs, sample)
        np.testing.assert_allclose(found[sample], expected, atol=1e-4)


def test_the_tuned_recurrence_has_the_plain_ones_gradients():
    shape = jax.ShapeDtypeStruct
    layers = [Gates(shape((3, 3, n + 3, 12), "f"), shape((12,), "f")) for n in (2, 3)]
    arguments = random_like((shape((2, 3, 5, 6, 2), "f"), layers))

    def gradients():
        def loss(arguments):
            return (conv_lstm(*arguments, wrap=True) ** 2).sum()

        return jax.tree.leaves(jax.jit(jax.value_and_grad(loss))(arguments))

    tuned = gradients()
    with ops.reference_forms():
        for found, expected in zip(tuned, gradients(), strict=True):
            np.testing.assert_allclose(found, expected, atol=1e-4 * np.abs(expected).max())


def test_a_stride_keeps_the_level_and_has_no_seam():
    grid = Grid.regular(10, 18)
    rows, columns = ConvLSTM(grid, 24, stride=3, earth_padding=True)._interpolation()
    np.testing.assert_allclose(np.concatenate([rows.sum(0), columns.sum(0)]), 1)
    np.testing.assert_allclose(columns[0, [-2, -1, 0, 1]], [0, 1 / 2, 1, 2 / 3])


def test_the_paper_config_is_the_studys():
    config = load_config("convlstm:paper")
    network = ConvLSTM(Grid.regular(), 24, **config.network)
    size = count(network, example_inputs(network.grid, 48, 24, 5))
    assert size.parameters == 149_816
    assert size.parts["encoder"].macs == 24 * 71 * 73 * 9 * (41 * 128 + 64 * 128 + 48 * 64)
    train = config.train
    assert (train.learning_rate, train.weight_decay, train.clip) == (6e-4, 1e-5, 1)
    assert (train.batch_size, train.epochs, train.patience, train.threshold) == (128, 100, 10, 1e-6)
    assert (config.seed, train.loss, config.model.scaling) == (42, "smooth-l1", "log1p")


def test_the_blocks_of_2014_to_2018_have_the_studys_hours_and_seasons():
    times = np.arange("2014-01-01T00", "2019-01-01T01", dtype="datetime64[h]")
    axes = {"time": times.astype("datetime64[ns]"), "lat": [0.0], "lon": [0.0]}
    series = MapSeries.of(xr.DataArray(np.ones((len(times), 1, 1)), axes))
    split = splits.blocks(series, load_config("convlstm:paper").data.block_days)
    expected = {
        "train": (28_800, [24.9, 25.1, 25.0, 25.0]),
        "validation": (7_200, [20.3, 26.7, 27.0, 26.0]),
        "test": (7_200, [21.7, 26.3, 26.3, 25.7]),
    }
    for part, (hours, shares) in expected.items():
        seasons = (split[part].times.astype("datetime64[M]").astype(int) + 1) % 12 // 3
        assert (len(seasons), len(split[part].periods())) == (hours, 20)
        np.testing.assert_allclose(100 * np.bincount(seasons) / hours, shares, atol=0.051)


def test_trends_are_differences_of_daily_means():
    ramp = jax.numpy.arange(48.0).reshape(1, 48, 1)
    np.testing.assert_allclose(driver_features(ramp, trends=True).ravel(), [47, 11.5, 24])


@pytest.fixture(scope="module")
def examples():
    maps, drivers = simulate(8, GRID)
    shape = WindowShape(24, 48, 24, ("dst", "bz"))
    return Examples.of(MapSeries.of(maps), drivers, shape)


def test_log1p_standardises_and_inverts(examples):
    tec, inputs = examples.series.source.values, examples.inputs(np.array([0]))
    scale = tec_scale("log1p", fit_scalers(examples), inputs)
    scaled = scale.scaled(tec)
    assert (scaled.mean(), scaled.std()) == pytest.approx((0, 1), abs=0.05)
    np.testing.assert_allclose(scaled * scale.unit + scale.offset, np.log1p(tec), atol=1e-5)
    restored = scale.corrected(tec[::-1], scale.difference(tec, tec[::-1]))
    np.testing.assert_allclose(restored, tec, rtol=1e-4)


def test_min_max_drivers_fall_back_on_the_training_median(examples):
    times = examples.series.times
    dst = examples.drivers.dst.sel(time=times[1:] - HOUR).values
    values = np.float32([[dst.min(), np.nan], [dst.max(), np.nan], [np.nan, np.nan]])
    scaled = scaled_drivers("log1p", fit_scalers(examples), values)
    middle = (np.median(dst) - dst.min()) / np.ptp(dst)
    np.testing.assert_allclose(scaled, [[0, 0], [1, 0], [middle, 0]], atol=1e-5)
