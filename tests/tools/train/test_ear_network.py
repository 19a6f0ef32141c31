import math

import pytest

pytest.importorskip("torch")
pytest.importorskip("cv2")

import torch
from edgesight.tools.train.ear.grow import grow, narrow_network
from edgesight.tools.train.ear.imagenet import factorise, renamed
from edgesight.tools.train.ear.loss import Classifier
from edgesight.tools.train.ear.network import Depthwise, EdgeEar
from edgesight.tools.train.ear.recipe import PAPER, make_recipe
from edgesight.tools.train.ear.whitening import whiten
from torch.nn import functional
from torch.utils.flop_counter import FlopCounterMode


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize(
    ("gamma", "count"), [(None, 1_983_420), (0.5, 1_513_084), (0.6, 1_770_492), (0.7, 2_027_900)]
)
def test_the_parameters_are_the_papers(gamma, count):
    assert sum(weight.numel() for weight in EdgeEar(gamma).parameters()) == count


def test_the_cost_is_the_papers():
    with FlopCounterMode(display=False) as counter:
        assert EdgeEar().eval()(torch.zeros(1, 3, 128, 128)).shape == (1, 512)
    assert counter.get_total_flops() / 2 == pytest.approx(129.03e6, rel=0.005)


@pytest.mark.parametrize(
    ("height", "width", "kernel"), [(8, 8, 7), (2, 2, 9), (3, 6, 5), (1, 1, 9)]
)
def test_the_quick_depthwise_gradients_are_torchs(height, width, kernel):
    layer = Depthwise(5, kernel).double()
    maps, pull = torch.randn(2, 3, height, width, 5).double()
    wanted = [maps.requires_grad_(), layer.weight, layer.bias]
    quick = torch.autograd.grad(layer.train()(maps), wanted, pull)
    torch.testing.assert_close(quick, torch.autograd.grad(layer.eval()(maps), wanted, pull))


@pytest.mark.parametrize("gamma", [None, 0.5])
def test_growing_keeps_the_embeddings_and_new_weights_can_learn(gamma):
    narrow, full = narrow_network(gamma), EdgeEar(gamma)
    full.initialise(0.3)
    narrow.initialise(1.0)
    for weight in narrow.parameters():
        weight.data += 0.1 * torch.randn_like(weight) * (weight.ndim == 1)
    grow(narrow, full)
    images = torch.randn(4, 3, 64, 64)
    before, after = narrow(images), full(images)
    assert (after - before).norm() < 0.15 * (before - before.mean(0)).norm()

    optimiser = torch.optim.SGD(full.parameters(), 1e-4)
    for _ in range(3):
        optimiser.zero_grad()
        full(images).sin().sum().backward()
        optimiser.step()
    for name, weight in full.named_parameters():
        assert weight.grad.reshape(len(weight), -1).any(1).all(), name


def test_timms_names_find_their_layers():
    state = EdgeEar().state_dict()
    for name, shape in {
        "stem.1.weight": (32,),
        "stages.1.downsample.1.weight": (64, 32, 2, 2),
        "stages.1.blocks.2.pos_embd.token_projection.bias": (64,),
        "stages.2.blocks.0.conv_dw.weight": (100, 1, 7, 7),
        "stages.2.blocks.0.mlp.fc2.weight": (100, 400),
        "stages.2.blocks.8.convs.1.weight": (34, 1, 3, 3),
        "stages.2.blocks.8.xca.qkv.weight": (300, 100),
    }.items():
        assert state[renamed(name)].shape == shape


def test_a_matrix_of_low_rank_is_factorised_exactly():
    matrix = torch.randn(20, 4) @ torch.randn(4, 9)
    up, down = factorise(matrix, 4)
    torch.testing.assert_close(up @ down, matrix, atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("loss", "own", "other"),
    [
        ("arcface", 8 * math.cos(0.5 + 0.2), 8 * math.sin(0.5)),
        ("cosface", 16 * (math.cos(0.5) - 0.2), 16 * math.sin(0.5)),
    ],
)
@pytest.mark.parametrize("smoothing", [0.0, 0.1])
def test_margin_losses(loss, own, other, smoothing):
    classifier = Classifier(2, make_recipe("paper", loss=loss, label_smoothing=smoothing))
    classifier.people.weight.data = 3 * torch.eye(2, 512)
    embedding = functional.pad(7 * torch.tensor([[math.cos(0.5), math.sin(0.5)]]), (0, 510))
    expected = math.log1p(math.exp(other - own)) + smoothing / 2 * (own - other)
    assert classifier(embedding, torch.tensor([0])).item() == pytest.approx(expected, abs=1e-4)


def test_schedules():
    assert [PAPER.rate_at(0, step, 4) for step in (0, 2, 4)] == pytest.approx([3e-3, 1.5e-3, 0])
    recipe = make_recipe("quick", prelude=((64, 8),), epochs=1)  # equal work
    rates = [recipe.rate_at(phase, step, 1000) for phase in (0, 1) for step in (0, 300, 1000)]
    assert rates == pytest.approx([2e-3 / 60, 2e-3, 2e-3 / 1.4, 1e-3 / 1.4 / 60, 5e-4, 0])


def test_whitening_shrinks_what_varies_within_a_person():
    people = torch.arange(400) % 4
    features = 5 + torch.randn(400, 8) * torch.tensor([30.0] + 7 * [1.0])
    features[:, 1:5] += 8 * functional.one_hot(people)
    layer = torch.nn.Linear(8, 32)
    whiten(layer, features, people)

    def separation(rows):
        unit = functional.normalize(rows - rows.mean(0))
        cosines, same = unit @ unit.T, people[:, None] == people
        return cosines[same].mean() - cosines[~same].mean()

    assert separation(layer(features)) > 2 * separation(features)
    assert layer(features).mean(0).abs().max() < 1e-4
