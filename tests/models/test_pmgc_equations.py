"""Each part of PMGC against its equation in float64 NumPy, with random non-zero weights."""

import jax
import numpy as np
import pytest
from scipy.special import erf, expit, softmax

from jaxtec.models.pmgc.adapter import TemporalAdapter, TemporalExpansion
from jaxtec.models.pmgc.block import Block
from jaxtec.models.pmgc.branches import FastBranch, SlowBranch
from jaxtec.models.pmgc.context import ContextEncoder
from jaxtec.models.pmgc.fusion import GatedMLP, SoftmaxFusion
from jaxtec.models.pmgc.kernels import KernelAdaptation, assemble
from jaxtec.models.pmgc.modulation import BandTokens, GatedFiLM


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


FEATURES, TOKENS, CONTEXT = normal(2, 6, 7, 8), normal(2, 3, 5), normal(2, 5)


def check(module, equation, *inputs):
    shapes = jax.eval_shape(module.init, jax.random.key(0), *inputs)["params"]
    random = np.random.default_rng(1)
    weights = jax.tree.map(lambda spec: 0.5 * random.standard_normal(spec.shape), shapes)
    actual = jax.jit(module.apply)({"params": weights}, *inputs)
    expected = equation(weights, *inputs)
    np.testing.assert_allclose(actual, expected, atol=2e-5 * np.abs(expected).max())


def linear(w, x):
    return x @ w["kernel"] + w.get("bias", 0)


def gelu(x):
    return x * (1 + erf(x / np.sqrt(2))) / 2


def norm(w, x):
    centred = x - x.mean(-1, keepdims=True)
    return centred / np.sqrt(x.var(-1, keepdims=True) + 1e-5) * w["scale"] + w["bias"]


def on_earth(x, kernel):
    """A depthwise filter of one sample: longitudes wrap and latitudes stop at the edge."""
    result = np.zeros(x.shape)
    for i, j in np.ndindex(kernel.shape[:2]):
        rows = np.clip(np.arange(len(x)) + i - len(kernel) // 2, 0, len(x) - 1)
        result += kernel[i, j] * np.roll(x[rows], kernel.shape[1] // 2 - j, axis=1)
    return result


def adapter(w, frames):
    channels = range(frames.shape[-1])
    modes = [np.moveaxis(frames[..., c], 1, -1) @ w["temporal"][c] for c in channels]
    return linear(w["widen"], linear(w["mix"], np.concatenate(modes, -1)))


def expansion(w, z):
    modes = np.split(linear(w["mix"], linear(w["narrow"], z)), len(w["temporal"]), -1)
    leads = [part @ kernel for part, kernel in zip(modes, w["temporal"], strict=True)]
    return np.moveaxis(np.stack(leads, -1), -2, 1)


def context(w, drivers, known):
    pooled = []
    for values, flags in zip(drivers, known, strict=True):
        age = np.arange(len(values))[::-1]
        hours = np.column_stack([values * flags, 1 - flags, age / len(age)])
        tokens = gelu(linear(w["embed"], hours))
        heads = [
            softmax(tokens @ query / np.sqrt(len(query)) - np.exp(log_decay) * age) @ tokens
            for query, log_decay in zip(w["queries"], w["log_decay"], strict=True)
        ]
        pooled.append(np.concatenate(heads))
    return linear(w["merge"], np.array(pooled))


def slow(w, z):
    return np.stack([on_earth(on_earth(x, w["meridional"][:, None]), w["zonal"][None]) for x in z])


def fast(w, z, changes=None):
    alpha, result = softmax(linear(w["router"], z), -1), np.zeros(z.shape)
    for b, k in np.ndindex(len(z), alpha.shape[-1]):
        kernel = w[f"kernel_{k}"].copy()
        centre = slice(len(kernel) // 2 - 1, len(kernel) // 2 + 2)
        kernel[centre, centre] += 0 if changes is None else changes[b, k, :, :, None]
        result[b] += alpha[b, :, :, k, None] * on_earth(z[b], kernel)
    return result


def bands(w, vector):
    return np.stack([gelu(norm(w["norm"], vector * e)) for e in w["embeddings"]], 1)


def modulation(w, z, tokens):
    rows = np.repeat(linear(w["film"], tokens), z.shape[1] // tokens.shape[1], 1)[:, :, None]
    gates, width = expit(linear(w["gates"], z)), z.shape[-1]
    gamma, beta = 1 + gates * rows[..., :width], gates * rows[..., width:]
    return z * gamma + beta


def adaptation(w, z, tokens):
    pooled = (softmax(linear(w["attention"], z), axis=(1, 2)) * z).sum((1, 2))
    a = np.tanh(linear(w["coefficients"], np.hstack([tokens.mean(1), pooled])))
    return (a.reshape(len(z), -1, len(w["prototypes"]), 1, 1) * w["prototypes"]).sum(2)


def fusion(w, sources):
    scores = np.stack(np.split(linear(w["scores"], sum(sources)), len(sources), -1))
    shares = np.repeat(softmax(scores, 0), sources[0].shape[-1] // scores.shape[-1], -1)
    return linear(w["project"], (shares * np.stack(sources)).sum(0))


def mlp(w, z):
    return linear(w["project"], gelu(linear(w["gate"], z)) * linear(w["value"], z))


def block(w, z, vector):
    x = norm(w["branch_norm"], z)
    tokens = bands(w["bands"], vector) if "bands" in w else None
    local = modulation(w["modulation"], x, tokens) if "modulation" in w else x
    changes = adaptation(w["adaptation"], local, tokens) if "adaptation" in w else None
    sources = [x, slow(w["slow"], x)] if "slow" in w else [x]
    z = z + fusion(
        w["fusion"], [*sources, fast(w["fast"], local, changes) if "fast" in w else local]
    )
    return z + mlp(w["mlp"], norm(w["mlp_norm"], z))


PARTS = {
    "adapter": (TemporalAdapter(3, 4, 6), adapter, normal(2, 9, 3, 4, 5)),
    "expansion": (TemporalExpansion(3, 4, 5, 9), expansion, FEATURES),
    "context": (ContextEncoder(6, 3), context, normal(2, 7, 4), normal(2, 7, 4, seed=1) > 0),
    "no drivers": (ContextEncoder(6, 3), context, normal(2, 7, 0), normal(2, 7, 0) > 0),
    "slow": (SlowBranch((3, 5), wrap=True), slow, FEATURES),
    "slow, longer than the grid": (SlowBranch((11, 17), wrap=True), slow, FEATURES),
    "fast, static": (FastBranch((3, 5), wrap=True), fast, FEATURES),
    "fast, dynamic": (FastBranch((3, 5, 7), wrap=True), fast, FEATURES, normal(2, 3, 3, 3)),
    "bands": (BandTokens(3), bands, CONTEXT),
    "modulation": (GatedFiLM(), modulation, FEATURES, TOKENS),
    "adaptation": (KernelAdaptation(3, 4), adaptation, FEATURES, TOKENS),
    "fusion": (SoftmaxFusion(2), fusion, [normal(2, 6, 7, 8, seed=seed) for seed in range(3)]),
    "mlp": (GatedMLP(10), mlp, FEATURES),
    "block": (Block((3, 5), (3, 5), 3, 4, 2, 10, wrap=True), block, FEATURES, CONTEXT),
    "block, no slow": (Block(None, (3,), 3, 4, 2, 10, wrap=True), block, FEATURES, CONTEXT),
    "block, no fast": (Block((3, 3), None, 3, 4, 2, 10, wrap=True), block, FEATURES, CONTEXT),
    "block, no context": (Block((3, 3), (3,), 3, 4, 2, 10, wrap=True), block, FEATURES, None),
}


@pytest.mark.parametrize("name", PARTS)
def test_part_follows_its_equation(name):
    check(*PARTS[name])


def test_a_change_reaches_only_the_centre_of_its_own_samples_kernel():
    base, changes = normal(5, 5, 4), normal(2, 3, 3)
    expected = np.stack([base, base])
    expected[:, 1:4, 1:4] += changes[..., None]
    np.testing.assert_allclose(assemble(*jax.device_put((base, changes))), expected)
