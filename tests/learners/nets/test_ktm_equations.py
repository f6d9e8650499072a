"""KTMnet's composed form against its paper's layers, applied one by one."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from scipy.signal import convolve2d, correlate
from scipy.special import softmax

from forecog.learners.nets.ktm_network import KtmNetwork, fuse, fusion_masks, initial_gamma, initial_weights
from forecog.learners.nets.problem import resize
from tests.learners.nets.cases import random_weights

WIDTHS = (3, 1, 4)
PEOPLE = 6
GAMMA = 0.05
CONSTANTS = {"gamma": GAMMA, "dropout": 0.0, "alpha": 2.0, "beta": 75.0, "l1": 0.01, "centre_l1": 0.003}


def weights_of(network):
    weights = random_weights(network.shapes(sum(WIDTHS)))
    weights["heads.kernel"] /= np.sqrt(len(weights["heads.kernel"]))
    return weights | {name: weights[name] * mask for name, mask in fusion_masks(WIDTHS).items()}


def fused_by_modality(weights, x):
    """L1 to L3: n, 2n and n linear units for each modality, concatenated."""
    parts = []
    for end, width in zip(np.cumsum(WIDTHS), WIDTHS, strict=True):
        own, wide = slice(end - width, end), slice(2 * (end - width), 2 * end)
        hidden = x[..., own] @ weights["widen.kernel"][own, wide] + weights["widen.bias"][wide]
        parts.append(hidden @ weights["narrow.kernel"][wide, own] + weights["narrow.bias"][own])
    return parts


def transposed_convolution(image, kernel, dilation):
    """Each pixel adds a copy of the dilated kernel around itself, which is what true convolution does."""
    dilated = np.zeros((2 * dilation + 1,) * 2)
    dilated[::dilation, ::dilation] = kernel
    return convolve2d(image, dilated, mode="same")


def one_person(network, weights, x):
    x = np.concatenate(fused_by_modality(weights, x))
    if network.body == "dense":
        x = np.maximum(x @ weights["dense.kernel"] + weights["dense.bias"], 0)
    if network.body in ("gaussian", "tensorised"):
        x = np.array([np.exp(-GAMMA * np.linalg.norm(x - centre) ** 2) for centre in weights["centres"].T])
    if network.body == "tensorised":
        tensor = np.dstack(
            [
                transposed_convolution(x.reshape(10, 10), weights[f"spread.{d}.kernel"][:, :, 0, c], d) + bias
                for d in (1, 2)
                for c, bias in enumerate(weights[f"spread.{d}.bias"])
            ]
        )
        assert tensor.shape == (10, 10, 20)
        kernels = np.moveaxis(weights["features.kernel"], -1, 0)
        x = np.dstack([correlate(tensor, kernel, mode="valid") for kernel in kernels]) + weights["features.bias"]
        x = (np.maximum(x, 0) if network.activation == "relu" else x).ravel()
    outputs = x @ weights["heads.kernel"] + weights["heads.bias"]
    return np.maximum(outputs[:4], 0), softmax(outputs[4:])


def layer_by_layer_loss(weights, batch):
    """With XLA's own convolutions, so that JAX can differentiate it."""
    x = jnp.concatenate(fused_by_modality(weights, batch["inputs"]), axis=1)
    maps = jnp.exp(-GAMMA * ((x[:, :, None] - weights["centres"]) ** 2).sum(axis=1)).reshape(-1, 10, 10, 1)
    spread = [
        lax.conv_transpose(
            maps, weights[f"spread.{d}.kernel"].swapaxes(2, 3), (1, 1), "SAME", (d, d), transpose_kernel=True
        )
        + weights[f"spread.{d}.bias"]
        for d in (1, 2)
    ]
    layout = ("NHWC", "HWIO", "NHWC")
    x = lax.conv_general_dilated(
        jnp.concatenate(spread, -1), weights["features.kernel"], (1, 1), "VALID", None, None, layout
    )
    x = jax.nn.relu(x + weights["features.bias"]).reshape(len(x), -1)
    outputs = x @ weights["heads.kernel"] + weights["heads.bias"]
    squared_error = jnp.mean((jax.nn.relu(outputs[:, :4]) - batch["scores"]) ** 2, where=batch["measured"])
    cross_entropy = -(batch["classes"] * jax.nn.log_softmax(outputs[:, 4:])).sum() / batch["classes"].sum()
    penalties = 0.01 * abs(weights["heads.kernel"]).sum() + 0.003 * abs(weights["centres"]).sum()
    return 2 * squared_error + 75 * cross_entropy + penalties


@pytest.fixture
def batch():
    rng = np.random.default_rng(2)
    return {
        "inputs": rng.normal(size=(PEOPLE, sum(WIDTHS))),
        "scores": rng.uniform(0, 3, (PEOPLE, 4)),
        "measured": rng.random((PEOPLE, 4)) < 0.7,
        "classes": (np.array([0, 1, 2, 3, -1, 1])[:, None] == np.arange(4)).astype(float),
    }


@pytest.mark.parametrize(
    "structure",
    [
        {},
        {"kernel_size": 4, "filters": 8, "activation": "linear"},
        {"kernel_size": 1, "filters": 3},
        {"kernel_size": 10, "filters": 3},
        {"body": "gaussian"},
        {"body": "dense"},
        {"body": "direct"},
    ],
    ids=str,
)
def test_outputs_and_loss_are_the_papers(batch, structure):
    network = KtmNetwork(4, 4, **structure)
    weights = weights_of(network)
    scores, chances = map(np.array, zip(*(one_person(network, weights, x) for x in batch["inputs"]), strict=True))
    ours, log_chances = network.forward(weights, batch["inputs"], GAMMA)
    assert scores.any()
    np.testing.assert_allclose(ours, scores, atol=1e-9)
    np.testing.assert_allclose(np.exp(log_chances), chances, atol=1e-9)

    squared_error = ((scores - batch["scores"])[batch["measured"]] ** 2).mean()
    expected = 2 * squared_error - 75 * np.log(chances[batch["classes"] == 1]).mean()
    padded = {name: resize(array, (10, array.shape[1])) for name, array in batch.items()}
    assert network(weights, padded, CONSTANTS, None) == pytest.approx(expected)


@pytest.mark.parametrize(("kernel_size", "filters"), [(3, 64), (4, 8)])
def test_gradients_are_those_of_the_layers_one_by_one(batch, kernel_size, filters):
    network = KtmNetwork(4, 4, kernel_size=kernel_size, filters=filters)
    weights, masks = weights_of(network), fusion_masks(WIDTHS)
    loss, gradients = jax.jit(jax.value_and_grad(network))(weights, batch, CONSTANTS, np.uint32(0))
    expected_loss, expected = jax.device_get(jax.jit(jax.value_and_grad(layer_by_layer_loss))(weights, batch))
    assert loss == pytest.approx(expected_loss, rel=1e-5)
    for name, gradient in jax.device_get(gradients).items():
        assert expected[name].any()
        tolerance = 1e-4 * np.abs(expected[name]).max()
        np.testing.assert_allclose(gradient * masks.get(name, 1), expected[name], atol=tolerance, err_msg=name)


def test_the_default_has_the_papers_4096_features():
    assert KtmNetwork(4, 4).shapes(36)["heads.kernel"] == (4096, 8)


def test_gamma_comes_from_the_mean_distance_to_the_centres(batch):
    weights = initial_weights(KtmNetwork(4, 4), WIDTHS, np.random.default_rng(0))
    fused = np.concatenate(fused_by_modality(weights, batch["inputs"]), axis=1)
    np.testing.assert_allclose(fuse(weights, batch["inputs"]), fused, atol=1e-9)
    mean = np.mean([np.linalg.norm(x - centre) for x in fused for centre in weights["centres"].T])
    assert initial_gamma(weights, batch["inputs"]) == pytest.approx(1 / (2 * mean**2))
