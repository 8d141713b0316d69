"""What defines each comparison model, against its equations in NumPy."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import ndimage
from scipy.special import erf, expit, softmax
from scipy.stats import entropy

from jaxtec import ops
from jaxtec.grid import Grid
from jaxtec.models import met2net, predrnn, simvp, stormer, tau, wast
from jaxtec.models.counting import example_inputs
from jaxtec.models.network import Lesson

GRID = Grid.of(np.arange(4), np.arange(6))  # a region, so padded with zeros
KEY = jax.random.key(0)


@pytest.fixture(autouse=True)
def plain_forms():
    """They compile fast, and tests/ops holds the tuned forms to them."""
    with ops.reference_forms():
        yield


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def random_like(shapes):
    random = np.random.default_rng(0)

    def draw(path, spec):
        values = 0.4 * random.standard_normal(spec.shape)
        return (1 + values**2 if "'var'" in str(path) else values).astype(spec.dtype)

    return jax.tree.map_with_path(draw, shapes)


def weights(module, *inputs):
    return random_like(jax.eval_shape(module.init, KEY, *inputs))


def applied(module, *inputs):
    """The result on random variables, with the parameters and statistics."""
    variables = weights(module, *inputs)
    result = jax.jit(module.apply)(variables, *inputs)
    return result, variables["params"], variables.get("batch_stats")


def lesson_inputs(history, horizon, channels=(), progress=0.0):
    inputs = random_like(example_inputs(GRID, history, horizon, 0, 2, channels))
    observed = np.ones(inputs.prior.shape, bool)
    observed[:, 1], observed[0, 0, :2] = False, False
    lesson = Lesson(normal(*observed.shape), observed, np.float32(progress), jax.random.split(KEY))
    return jax.device_put(inputs._replace(lesson=lesson))


def taught(network):
    return jax.jit(
        lambda variables, inputs: network.apply(variables, inputs, mutable=["losses", "weights"])
    )


def close(ours, expected):
    np.testing.assert_allclose(ours, expected, rtol=0, atol=1e-4 * np.abs(expected).max())


def gelu(x):
    return x * (1 + erf(x / 2**0.5)) / 2


def linear(w, x):
    return x @ w["kernel"] + w.get("bias", 0)


def filtered(x, kernel):
    return ndimage.correlate(x, kernel[None], mode="constant")


def depthwise(w, x, dilation=1):
    kernel = np.zeros((*(dilation * (n - 1) + 1 for n in w["kernel"].shape[:2]), x.shape[-1]))
    kernel[::dilation, ::dilation] = w["kernel"]
    maps = [filtered(x[..., c], kernel[..., c]) for c in range(x.shape[-1])]
    return np.stack(maps, -1) + w.get("bias", 0)


def conv(x, kernel):
    inputs, outputs = map(range, kernel.shape[2:])
    return np.stack(
        [sum(filtered(x[..., c], kernel[..., c, f]) for c in inputs) for f in outputs], -1
    )


def batch_norm(w, stats, name, x):
    normed = (x - stats[name]["mean"]) / np.sqrt(stats[name]["var"] + 1e-5)
    return normed * w[name]["scale"] + w[name]["bias"]


def standardised(w, x, axes):
    normed = (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 1e-5)
    return normed * w["scale"] + w["bias"]


def large_kernel(w, x):
    return linear(w["mix"], depthwise(w["dilated"], depthwise(w["local"], x), dilation=3))


def squeeze_excite(w, x):
    hidden = np.maximum(linear(w["squeeze"], x.mean((1, 2), keepdims=True)), 0)
    return expit(linear(w["excite"], hidden))


def test_simvp_block_gates_a_large_kernel():
    x = normal(2, 13, 12, 3)
    ours, w, stats = applied(simvp.Block(simvp.GatedAttention, 2, False, False), x)
    normed = batch_norm(w, stats, "attention_norm", x)
    both = large_kernel(w["attention"]["large_kernel"], gelu(linear(w["before"], normed)))
    attended = linear(w["after"], both[..., :3] * expit(both[..., 3:])) + normed
    x = x + w["attention_scale"]["scale"] * attended
    hidden = depthwise(w["mlp_filter"], linear(w["widen"], batch_norm(w, stats, "mlp_norm", x)))
    close(ours, x + w["mlp_scale"]["scale"] * linear(w["narrow"], gelu(hidden)))


def test_simvp_loses_nothing_by_not_decoding_the_frames_that_it_drops(monkeypatch):
    network = simvp.SimVP(GRID, 2, history=5, channels=2, coder_layers=2, width=4, blocks=1)
    inputs = lesson_inputs(5, 2)._replace(lesson=None)
    whole, _, _ = applied(network, inputs)
    monkeypatch.setattr(simvp, "tracing_references", lambda: False)
    close(applied(network.clone(name="cropped"), inputs)[0], whole)


def test_tau_multiplies_two_attentions():
    x = normal(2, 13, 12, 8)
    ours, w, _ = applied(tau.TemporalAttention(False), x)
    close(ours, x * large_kernel(w["statical"], x) * squeeze_excite(w["dynamical"], x))


def test_tau_divergence_compares_changes_between_observed_leads():
    inputs = lesson_inputs(1, 4)
    forecast, (targets, observed) = jax.device_get((inputs.prior, inputs.lesson[:2]))
    total, cells = np.zeros((2, 2))
    for sample in range(2):
        for before, after in (0, 2), (2, 3):
            seen = observed[sample, before] & observed[sample, after]
            changes = [(x[sample, after] - x[sample, before])[seen] for x in (forecast, targets)]
            total[sample] += entropy(*(softmax(change.astype(float) / 0.1) for change in changes))
            cells[sample] += seen.sum()
    divergence = jax.jit(
        jax.value_and_grad(lambda x: tau.difference_divergence(x, inputs.lesson, 0.1))
    )
    value, gradient = divergence(forecast)
    close(value, np.mean(total / cells))
    assert np.isfinite(gradient).all()
    assert not np.asarray(gradient)[~observed].any()


def test_tau_adds_the_divergence_of_its_whole_forecast():
    sizes = {"channels": 2, "coder_layers": 2, "width": 4, "blocks": 0}
    network, inputs = tau.TAU(GRID, 3, history=2, **sizes), lesson_inputs(2, 3)
    correction, state = taught(network)(weights(network, inputs._replace(lesson=None)), inputs)
    divergence = jax.jit(tau.difference_divergence, static_argnums=2)
    expected = 0.1 * divergence(inputs.prior + correction, inputs.lesson, 0.1)
    assert expected > 0
    close(state["losses"]["divergence"][0], expected)


PREDRNN = predrnn.PredRNN(GRID, 3, history=2, layers=2, width=3, kernel_size=3, patch=1)


def test_predrnn_zigzags_its_memory_feeds_itself_and_decouples():
    inputs = lesson_inputs(2, 3, progress=1)  # the end of training is like a forecast
    variables = weights(PREDRNN, inputs._replace(lesson=None))
    ours, state = taught(PREDRNN)(variables, inputs)
    w, frames, prior = jax.device_get((variables["params"], inputs.frames, inputs.prior))

    def updated(state, admit, keep, candidate):
        increment = expit(admit) * np.tanh(candidate)
        return expit(keep + 1) * state + increment, (increment @ w["adapter"]).reshape(2, -1, 3)

    memory = np.zeros((2, 4, 6, 3))
    hidden, cell, corrections, cosines = [memory] * 2, [memory] * 2, [], []
    for step in range(4):
        x = (frames[:, step] if step < 2 else prior[:, step - 2] + corrections[-1])[..., None]
        for index in range(2):
            own = w[f"layer_{index}"]
            *gates, show = np.split(
                conv(np.concatenate([x, hidden[index]], -1), own["temporal"]), 4, -1
            )
            cell[index], a = updated(cell[index], *gates)
            gates = np.split(conv(np.concatenate([x, memory], -1), own["spatial"]), 3, -1)
            memory, b = updated(memory, *gates)
            both = np.concatenate([cell[index], memory], -1)
            x = hidden[index] = expit(show + conv(both, own["output"])) * np.tanh(
                both @ own["fusion"]
            )
            cosines.append((a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1))
        corrections.append((x @ w["readout"])[..., 0])
    close(ours, np.stack(corrections[1:], 1))
    close(state["losses"]["decoupling"][0], 0.1 * np.abs(cosines).mean())


def test_predrnn_is_shown_observed_targets_early_in_training_and_never_others():
    inputs = lesson_inputs(2, 8)
    variables, step = (
        weights(PREDRNN.clone(horizon=8), inputs._replace(lesson=None)),
        taught(PREDRNN.clone(horizon=8)),
    )

    def with_changed(cells):
        lesson = inputs.lesson._replace(targets=inputs.lesson.targets + cells)
        return step(variables, inputs._replace(lesson=lesson))[0]

    np.testing.assert_array_equal(with_changed(~inputs.lesson.observed), with_changed(0))
    assert not np.allclose(with_changed(inputs.lesson.observed), with_changed(0))


@pytest.mark.parametrize(
    ("progress", "history", "forecast"),
    [(0, 0.5, 0.5), (0.375, 1 - 0.5 / np.e, 0.4), (0.7, 1, 0)],
)
def test_predrnn_sampling_moves_in_opposite_directions(progress, history, forecast):
    draws = jax.random.uniform(KEY, (2000, 8))
    shown = np.asarray(predrnn.sampled_steps(draws, jnp.float32(progress), 5))
    assert shown[:, 0].all()
    assert (shown[:, 1:5].mean(), shown[:, 5:].mean()) == pytest.approx(
        (history, forecast), abs=0.02
    )


def test_wast_block_mixes_long_and_short_kernels_and_then_time():
    x = normal(2, 7, 9, 4)
    ours, w, stats = applied(wast.Block(11, 2, False, False), x)

    def normed(name, x):
        return batch_norm(w, stats, f"{name}_norm", x)

    def attended(name, x):
        def gate(axis, side):
            hidden = linear(w[name]["squeeze"], x.mean(axis, keepdims=True))
            hidden = batch_norm(w[name], stats[name], "norm", hidden)
            return expit(linear(w[name][side], hidden * np.clip(hidden + 3, 0, 6) / 6))

        return x * gate(2, "rows") * gate(1, "columns")

    y = normed("frequency", x)
    down, across, local = (normed(n, depthwise(w[n], y)) for n in ("meridional", "zonal", "local"))
    assert w["meridional"]["kernel"].shape == (11, 5, 4)
    x = x + w["frequency_scale"]["scale"] * (
        attended("low", down + across) + attended("high", local)
    )
    y = np.maximum(normed("widen", linear(w["widen"], normed("temporal", x))), 0)
    y = np.maximum(normed("filter", depthwise(w["filter"], y)), 0)
    y = normed("narrow", linear(w["narrow"], y * squeeze_excite(w["gate"], y)))
    close(ours, x + w["temporal_scale"]["scale"] * y)


def test_wast_frequency_loss_focuses_on_the_worst_high_frequencies():
    error, observed = normal(1, 2, 23, 24, 1), np.ones((1, 2, 23, 24, 1), bool)
    observed[0, 0], observed[0, 1, 3] = False, False
    seen = np.pad((error * observed)[0, 1, ..., 0], ((0, 1), (0, 0)))
    low_band = (seen[::2, ::2] + seen[1::2, ::2] + seen[::2, 1::2] + seen[1::2, 1::2]) / 2
    size = np.abs(np.fft.fft2(low_band)) / 12
    terms = np.log1p(size) / np.log1p(size).max() * size**2
    terms[[0, 0, 0, 1, -1], [0, 1, -1, 0, 0]] = 0  # within a radius of 1.2
    value, gradient = jax.jit(jax.value_and_grad(wast.focal_frequency_loss))(error, observed)
    close(value, terms.mean())
    assert np.isfinite(gradient).all()
    assert not np.asarray(gradient)[~observed].any()


def test_wast_returns_each_haar_band_to_its_place_and_adds_the_frequency_loss():
    network = wast.WaST(GRID, 4, history=4, channels=2, outer_kernel=3, inner_kernel=3)
    inputs, volume, seen = lesson_inputs(4, 4), normal(2, 4, 6, 4, 2), {}
    stand_ins = {
        "stem": lambda x: jnp.asarray(volume),
        "low_bands": lambda x: jnp.concatenate([x, x], -1),
        "embedding": lambda x: 0,
        "high_bands": lambda x: x * np.arange(2, 8).repeat(2),  # a gain for each group
        "after_bottom": lambda x: x[..., :2],
        "head": lambda x: x[..., :1],
    }

    def stand_in(call, arguments, options, context):
        if not context.module.path:
            return call(*arguments, **options)
        seen[context.module.name] = arguments[0]
        return stand_ins.get(context.module.name, lambda x: x)(arguments[0])

    join = np.zeros((3, 3, 16, 8), np.float32)
    join[1, 1, :8] = np.eye(8)  # passes the way up, and not the skip

    @jax.jit
    def run(inputs):
        with nn.intercept_methods(stand_in):
            maps, state = network.apply({"params": {"join": join}}, inputs, mutable="losses")
        error, observed = inputs.prior + maps - inputs.lesson.targets, inputs.lesson.observed
        loss = wast.focal_frequency_loss(error[..., None], observed[..., None])
        return seen["exit_0"], state["losses"]["frequency"][0], loss

    expected = 0
    for band, highs in enumerate(np.ndindex(2, 2, 2)):  # along latitude, longitude and time
        part = volume
        for axis, high in enumerate(highs, 1):
            partner = part.take(np.arange(part.shape[axis]) ^ 1, axis)
            part = (part - partner if high else part + partner) / 2
        expected += max(band, 1) * part
    ours, sown, loss = run(inputs)
    close(ours, expected.reshape(ours.shape))
    assert loss > 0
    close(sown, 0.001 * loss)


def test_stormer_merges_a_token_for_each_frame_with_one_query():
    frames = normal(2, 3, 4, 6, 1)
    ours, w, _ = applied(stormer.Embedding(8, 2, 2), frames)
    squares = frames.reshape(2, 3, 2, 2, 3, 2).swapaxes(3, 4).reshape(2, 3, 6, 4)
    tokens = squares @ w["kernel"] + w["variable"][:, None]
    keys, values = (np.tensordot(tokens, w[name], 1) for name in ("keys", "values"))
    shares = softmax((keys * w["query"]).sum(-1, keepdims=True) / 2, axis=1)
    merged = linear(w["out"], (shares * values).sum(1).reshape(2, 6, 8))
    close(ours, standardised(w["norm"], merged + w["position"].reshape(6, 8), -1))


STORMER = stormer.Stormer(GRID, 4, history=2, patch=2, width=8, depth=2, heads=2, drawn_leads=2)


def test_stormer_blocks_start_shut_and_its_forecast_as_the_newest_frame():
    x, block = normal(2, 5, 8), stormer.Block(2, 2)
    (y, _), _ = jax.jit(block.init_with_output)(KEY, x, normal(2, 8))
    np.testing.assert_array_equal(y, x)
    inputs = lesson_inputs(2, 4)._replace(lesson=None)
    correction, _ = jax.jit(STORMER.init_with_output)(KEY, inputs)
    close(inputs.prior + correction, np.repeat(inputs.frames[:, -1:], 4, 1))


def test_stormer_trains_the_drawn_leads_of_its_forecast():
    inputs, network = lesson_inputs(2, 4), STORMER.clone(zero_head=True)
    variables = weights(network, inputs._replace(lesson=None))
    forecast = np.asarray(jax.jit(network.apply)(variables, inputs._replace(lesson=None)))
    assert not np.allclose(forecast[:, 0], forecast[:, 1], atol=1e-3)
    correction, state = taught(network)(variables, inputs)
    drawn = np.asarray(state["weights"]["leads"][0] > 0)
    assert drawn.sum() == 4
    close(correction, forecast * drawn)


def test_stormer_draws_only_observed_leads_and_without_bias():
    observed = np.tile([[False, True, False, True, True], [False] * 5], (3000, 1))
    draws = jax.random.uniform(KEY, observed.shape)
    for count in 1, 9:
        _, shares = jax.jit(stormer.draw_leads, static_argnums=2)(draws, observed, count)
        assert not np.asarray(shares)[~observed].any()
        np.testing.assert_allclose(np.asarray(shares)[::2].mean(0), observed[0], atol=0.07)


def test_met2net_attends_across_whole_variables():
    x = normal(6, 4, 5, 4)  # three variables of two samples
    ours, w, _ = applied(met2net.VariableAttention(3, 2), x)

    def projected(name, x):
        return standardised(w[f"{name}_norm"], linear(w[name], x), (1, 2, 3))

    mixed = np.empty_like(x)
    for part in (np.s_[s::2, ..., h : h + 2] for s in (0, 1) for h in (0, 2)):
        q, k, v = (projected(n, x)[part].reshape(3, -1) for n in ("queries", "keys", "values"))
        mixed[part] = (softmax(q @ k.T / 40**0.5, axis=1) @ v).reshape(3, 4, 5, 2)
    close(ours, projected("out", mixed) * expit(projected("out", mixed)))


def test_met2net_routes_each_loss_to_its_parts_and_averages_once_a_step():
    network = met2net.Met2Net(
        GRID, 2, history=2, channels=2, width=4, blocks=1, heads=2, mlp_ratio=1
    )
    inputs = lesson_inputs(2, 2)
    variables = weights(network, inputs._replace(lesson=None))

    @jax.jit
    def step(state, inputs, shares):
        def loss(parameters):
            correction, new = network.apply(
                {"params": parameters, "batch_stats": state},
                inputs,
                True,
                mutable=["losses", "batch_stats"],
            )
            latent = new["losses"]["latent"][0]
            return shares[0] * (correction**2).sum() + shares[1] * latent, (
                new["batch_stats"],
                latent,
            )

        return jax.grad(loss, has_aux=True)(variables["params"])

    def reached(gradients):
        return {name for name, part in gradients.items() if any(map(np.any, jax.tree.leaves(part)))}

    before = variables["batch_stats"]
    gradients, (after, latent) = jax.device_get(step(before, inputs, (1, 0)))
    assert reached(gradients) == {"encoders", "decoder_0"}
    changed = inputs.lesson._replace(targets=inputs.lesson.targets + ~inputs.lesson.observed)
    gradients, (again, same) = jax.device_get(step(after, inputs._replace(lesson=changed), (0, 1)))
    assert reached(gradients) == {"translator"}
    assert same == latent > 0

    for part in "encoders", "translator":
        trees = before["averages"], variables["params"], after["averages"], again["averages"]
        for old, weight, new, kept in zip(*(jax.tree.leaves(t[part]) for t in trees), strict=True):
            close(new, 0.9 * old + 0.1 * weight)
            np.testing.assert_array_equal(kept, new)
