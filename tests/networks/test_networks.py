import copy
import math
from itertools import product

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box
from torch.nn.functional import conv2d, cosine_similarity
from torch.testing import assert_close

from distrl.configs.schema import NetworkConfig
from distrl.networks import Fourier, Impala, Nature, Network
from distrl.networks.hadamax import Hadamax
from distrl.networks.heads import DuelingHead, ImplicitHead, Stream
from distrl.networks.impala import SpectralConvolution
from distrl.networks.linear import Linear, draw_noise, linear_layers
from distrl.networks.weights import Weights

FRAMES = Box(0, 255, (4, 84, 84), np.uint8)


def nature(space=FRAMES, scale=255, centre=False):
    return Nature(space, [32, 64, 64], [8, 4, 3], [4, 2, 1], scale, centre)


def pixels(size=84):
    return torch.randint(256, (3, 4, size, size), dtype=torch.uint8)


@pytest.mark.parametrize("size", [84, 42])
def test_the_rearranged_torso_is_the_plain_one(size):
    torso, x = nature(Box(0, 255, (4, size, size), np.uint8)).double(), pixels(size)
    plain = x.double() / 255
    for layer, stride in zip(torso.convolutions, (4, 2, 1), strict=True):
        plain = conv2d(plain, layer.weight, layer.bias, stride).relu()
    plain, fast = plain.permute(0, 2, 3, 1).flatten(1), torso(x)
    assert_close(fast, plain)
    assert_close(*(torch.autograd.grad(y.square().sum(), list(torso.parameters())) for y in (fast, plain)))


def test_centred_filters_ignore_a_plain_background():
    torso, x = nature(scale=16, centre=True).double(), pixels() // 2
    assert_close(torso(x), torso(x + 87))


def test_the_papers_network_has_its_size_and_initialisation():
    network = Network(nature(), Stream(3136, 6, 1, NetworkConfig()))
    assert sum(weight.numel() for weight in network.parameters()) == 1_687_206
    for layer in (*network.torso.convolutions, network.head.hidden[0]):
        bound = layer.weight[0].numel() ** -0.5
        assert 0.99 * bound < layer.weight.abs().max() <= bound
        assert 0.7 * bound < layer.bias.abs().max() <= bound


def test_bf16_agrees_with_fp32_and_keeps_the_output_layer_exact():
    network, x = Network(nature(), Stream(3136, 6, 11, NetworkConfig())), pixels()
    weights = Weights(copy.deepcopy(network), torch.device("cpu"))
    weights.compute_in(torch.bfloat16)
    lowered = weights.online
    assert lowered.head.hidden[0].weight.dtype == torch.bfloat16
    assert torch.equal(lowered.head.output.weight, network.head.output.weight)
    assert_close(lowered(x), network(x), atol=1e-3, rtol=0)
    gradients = [torch.autograd.grad(n(x).square().sum(), list(n.parameters())) for n in (network, lowered)]
    for exact, rounded in zip(*gradients, strict=True):
        assert cosine_similarity(exact.flatten(), rounded.float().flatten(), dim=0, eps=0) > 0.98


def test_impala_has_fifteen_convolutions_and_halves_three_times():
    torso = Impala(FRAMES, [16, 32, 32])
    assert sum(isinstance(module, torch.nn.Conv2d) for module in torso.modules()) == 15
    assert torso(pixels() / 255).shape == (3, 32 * 11 * 11)


@pytest.mark.parametrize("side", [6, 4])
def test_impalas_last_pool_is_the_adaptive_one(side):
    pooled, plain, x = Impala(FRAMES, [4, 4, 4], pooled_size=side), Impala(FRAMES, [4, 4, 4]), pixels() / 255
    plain.load_state_dict(pooled.state_dict())
    expected = torch.nn.AdaptiveMaxPool2d(side)(plain(x).view(-1, 11, 11, 4).permute(0, 3, 1, 2))
    assert torch.equal(pooled(x), expected.permute(0, 2, 3, 1).flatten(1))
    if side == 6:
        with torch.profiler.profile() as profile:
            pooled(x)
        assert not any("adaptive" in event.name for event in profile.events())


@pytest.mark.parametrize(("order", "count"), [(1, 15), (2, 80), (3, 255), (4, 624)])
def test_fourier_feature_counts(order, count):
    assert Fourier(Box(-np.inf, np.inf, (1, 4)), order, 3.0)(torch.randn(2, 1, 4)).shape == (2, count)


def test_fourier_features_by_hand():
    features = Fourier(Box(-1, 2, (1, 1)), 3, 3.0)(torch.zeros(1, 1, 1))  # A third of the way along.
    assert features[0].tolist() == pytest.approx([0.5, -0.5, -1])


@pytest.mark.parametrize(("dimensions", "order"), [(1, 3), (2, 1), (3, 2), (6, 4)])
def test_fourier_features_follow_their_definition_in_order(dimensions, order):
    x = torch.rand(5, dimensions)
    coefficients = torch.tensor(list(product(range(order + 1), repeat=dimensions))[1:], dtype=torch.float64)
    features = Fourier(Box(0, 1, (1, dimensions)), order, 3.0)(x[:, None])
    assert_close(features.double(), (torch.pi * x.double() @ coefficients.T).cos(), atol=2e-5, rtol=0)


def test_fourier_features_in_bf16_are_only_rounded():
    network = Network(Fourier(Box(0, 1, (1, 6)), 4, 3.0), torch.nn.Identity())
    x = torch.rand(5, 1, 6).bfloat16().float()
    exact = network.features(x)
    Weights(network, torch.device("cpu")).compute_in(torch.bfloat16)
    assert_close(network.features(x), exact.bfloat16())


def test_dueling_actions_average_to_the_value():
    head, x = DuelingHead(8, 4, 5, NetworkConfig(hidden=[6])), torch.randn(3, 8)
    assert_close(head(x, False).mean(1, keepdim=True), head.value(x, False))
    assert_close(head(x, False).diff(dim=1), head.advantage(x, False).diff(dim=1))


def test_a_shared_bias_is_the_same_for_every_action():
    head = Stream(8, 4, 5, NetworkConfig(hidden=[], bias="shared"))
    assert_close(head(torch.zeros(1, 8), False)[0], head.output.bias.expand(4, 5))


def test_a_noisy_layer_is_a_linear_one_with_factorised_noise():
    layer, x = Linear(5, 3, 3, noise=0.1), torch.randn(4, 5)
    assert_close(layer.weight_sigma, torch.full((3, 5), 0.1 / math.sqrt(5)))
    torch.manual_seed(1)
    noise = torch.randn(8)
    noise_in, noise_out = (noise.sign() * noise.abs().sqrt()).split([5, 3])
    weight = layer.weight + layer.weight_sigma * torch.outer(noise_out, noise_in)
    torch.manual_seed(1)
    assert_close(layer(x, acting=False), x @ weight.T + layer.bias + layer.bias_sigma * noise_out)


@pytest.mark.parametrize("biases", [0, 2, 6])
def test_noise_added_to_the_weights_has_the_values_and_gradients_of_noise_added_to_the_outputs(biases):
    layer, x = Linear(5, 6, biases, noise=0.5).double(), torch.randn(4, 5).double().requires_grad_()
    noise = draw_noise([layer], x, acting=False)
    outputs = [layer(x, acting, noise) for acting in (False, True)]
    assert_close(*outputs)
    assert_close(*(torch.autograd.grad(y.square().sum(), [x, *layer.parameters()]) for y in outputs))


@pytest.mark.parametrize(("kernels", "strides"), [([8, 4, 3], [4, 2, 1]), ([5, 5], [5, 5])])
def test_gradients_are_laid_out_as_their_weights_so_that_one_kernel_copies_them_all(kernels, strides):
    torso = Nature(FRAMES, [8] * len(kernels), kernels, strides, 255, False)
    weights = list(torso.to(memory_format=torch.channels_last).parameters())
    gradients = torch.autograd.grad(torso(pixels()).sum(), weights)
    assert [gradient.stride() for gradient in gradients] == [weight.stride() for weight in weights]


def test_torch_func_takes_each_examples_gradient_through_a_noisy_layer():
    layer, x = Linear(5, 3, 3, noise=0.5), torch.randn(4, 5)
    noise = draw_noise([layer], x, acting=False)
    each = torch.func.vmap(torch.func.grad(lambda row: layer(row, False, noise).square().sum()))(x)
    assert_close(each, *torch.autograd.grad(layer(x.requires_grad_(), False, noise).square().sum(), x))


def test_noise_is_fresh_each_call_shared_by_a_batch_and_not_by_emulators():
    layer, x = Linear(5, 3, 3, noise=0.1), torch.ones(2, 5)
    assert not torch.equal(layer(x, False), layer(x, False))
    assert_close(*layer(x, acting=False))
    assert not torch.allclose(*layer(x, acting=True))


def test_an_implicit_prediction_is_made_at_the_levels_it_carries():
    head = ImplicitHead(8, Stream(8, 4, 1, NetworkConfig(hidden=[6])), cosines=5, levels=7, acting_levels=2)
    x = torch.randn(3, 8)
    quantiles, taus = head(x, acting=False).chunk(2, -1)
    assert head(x, acting=True).shape == (3, 4, 4)
    assert len(taus.unique()) == 3 * 7
    for row, level in np.ndindex(3, 7):
        cosines = torch.cos(math.pi * torch.arange(1, 6) * taus[row, 0, level])
        expected = head.head((x[row] * head.embedding(cosines).relu())[None], False)
        assert_close(quantiles[row, :, level], expected[0, :, 0])


def test_an_output_layer_may_start_at_zero():
    head = Stream(8, 4, 5, NetworkConfig(hidden=[6], zero_output=True))
    assert not head(torch.randn(3, 8), False).any()
    assert head.hidden[0].weight.all()


@pytest.mark.parametrize(
    ("kernels", "strides", "paddings", "features"),
    [([5, 5], [5, 5], [0, 0], 3 * 3 * 8), ([8, 4, 3], [4, 2, 1], [2, 2, 1], 11 * 11 * 8)],
    ids=["patches", "padded"],
)
def test_the_recipes_torsos_are_plain_convolutions_on_bytes_and_on_floats(
    kernels, strides, paddings, features
):
    torso, x = Nature(FRAMES, [8] * len(kernels), kernels, strides, 255, False, paddings).double(), pixels()
    plain = x.double() / 255
    for layer, stride, padding in zip(torso.convolutions, strides, paddings, strict=True):
        plain = conv2d(plain, layer.weight, layer.bias, stride, padding).relu()
    plain, fast = plain.permute(0, 2, 3, 1).flatten(1), torso(x)
    assert fast.shape == (3, features)
    assert_close([fast, torso(x.double() / 255)], [plain, plain])
    assert_close(*(torch.autograd.grad(y.square().sum(), list(torso.parameters())) for y in (fast, plain)))


def test_spectral_norm_is_torchs_in_values_and_gradients():
    ours, x = SpectralConvolution(4).double(), torch.randn(2, 4, 5, 5, dtype=torch.float64)
    theirs = torch.nn.Conv2d(4, 4, 3, padding=1).double()
    theirs.load_state_dict(ours.state_dict(), strict=False)
    theirs = torch.nn.utils.parametrizations.spectral_norm(theirs)
    for _ in range(1000):  # Both power iterations converge.
        outputs = ours(x), theirs(x)
    assert_close(*outputs, atol=1e-5, rtol=0)
    weights = ours.weight, theirs.parametrizations.weight.original
    gradients = (torch.autograd.grad(y.square().sum(), w) for y, w in zip(outputs, weights, strict=True))
    assert_close(*gradients, atol=1e-3, rtol=0)


def test_the_layers_of_a_head_have_noise_of_their_own():
    head = DuelingHead(6, 1, 6, NetworkConfig(hidden=[6], noisy=True))
    drawn = torch.cat(list(draw_noise(linear_layers(head), torch.zeros(2000, 6), acting=True).values()), 1)
    assert_close(drawn.T.cov(), torch.eye(4 * 12) * (2 / math.pi) ** 0.5, atol=0.09, rtol=0)  # E|ε|


def test_hadamax_has_the_papers_size():
    torso = Hadamax(FRAMES, [32, 64, 64])
    assert sum(weight.numel() for weight in torso.parameters()) == 156_608
    assert torso(pixels() / 255).shape == (3, 7_744) and torso.map_shape == (11, 11, 64)


@pytest.mark.parametrize(("kernels", "strides"), [([8, 4, 3], [4, 2, 1]), ([5, 5, 3], [5, 5, 3])])
def test_layer_norm_is_over_each_pixels_channels_in_every_form(kernels, strides):
    torso, x = Nature(FRAMES, [8, 8, 8], kernels, strides, 255, False, layer_norm=True), pixels()
    expected = x / 255
    for layer in torso.convolutions:
        y = torch.nn.functional.conv2d(expected, layer.weight, layer.bias, layer.stride)
        expected = ((y - y.mean(1, True)) / (y.var(1, correction=0, keepdim=True) + 1e-6).sqrt()).relu()
    for observation in (x, x / 255):
        assert_close(torso(observation), expected.permute(0, 2, 3, 1).flatten(1), atol=1e-4, rtol=0)
