"""Each paper's equations, against values worked out by hand."""

from dataclasses import replace
from math import log, sqrt, tanh

import numpy as np
import pytest
import torch
from torch import tensor

from nextpick_training.models.papers.gmf import Gmf
from nextpick_training.models.papers.losses import cross_entropy, weighted_squared
from nextpick_training.models.papers.mlp import Mlp
from nextpick_training.models.papers.neumf import Neumf
from nextpick_training.models.papers.npe import Hyperparameters, Npe
from nextpick_training.models.papers.sampling import Batch, Pairs
from tests.support.planted import clicks, log_of, scores

LOG = log_of([(0, 0), (0, 1), (1, 2)])
USER, BOTH_ITEMS = tensor([0]), tensor([[0, 1]])


def with_weights(module, **weights):
    values = {name.replace("__", "."): tensor(value) for name, value in weights.items()}
    module.load_state_dict(module.state_dict() | values)
    return module.eval()


def npe(**hparams):
    return with_weights(
        Npe(2, 3, replace(Hyperparameters(dim=2), **hparams)),
        h__weight=[[1.0, -1.0], [0.0, 2.0]],
        w__weight=[[1.0, 2.0], [-1.0, 1.0], [2.0, 0.5]],
        v__weight=[[3.0, 1.0], [1.0, -2.0], [5.0, 5.0]],
    )


def npe_logits(network):
    """User 0 picked items 0 and 1, with 2 as the negative. User 1 picked 2, against 0."""
    return network(tensor([0, 0, 1]), tensor([[0, 2], [1, 2], [2, 0]])).detach()


def test_npe_as_the_paper_writes_it():
    # h_0 = (1, 0). Item 0 sees relu(v_1) = (1, 0): (1, 2) . (2, 0) = 2.
    # Item 1 sees v_0: (0, 1) . (4, 1) = 1. Item 2 sees relu(v_0 + v_1): (2, .5) . (5, 0) = 10.
    # User 1's only item has no context: (2, .5) . (0, 2) = 1. Item 0: (1, 2) . (5, 7) = 19.
    logits = npe_logits(npe(activation="relu", literal=True))
    np.testing.assert_allclose(logits, [[2, 10], [1, 10], [1, 19]])


def test_npe_with_a_bias_and_a_scaled_context():
    network = with_weights(npe(activation="none"), b__weight=[[0.5], [0.0], [-1.0]])
    # (1, 2) . (2, -3) + .5; (-1, 1) . (4, 0); (2, .5) . ((1, -1) + (4, -1) / sqrt(2)) - 1.
    negative = 0.5 + 7.5 / sqrt(2)
    expected = [[-3.5, negative], [-4, negative], [0, 19.5]]
    np.testing.assert_allclose(npe_logits(network), expected, atol=1e-6)


def test_npe_with_tanh():
    expected = tanh(1) * 2 * tanh(1) + tanh(2) * (tanh(-1) + tanh(-2))
    assert npe_logits(npe(activation="tanh"))[0, 0] == pytest.approx(expected)


def test_the_context_never_holds_the_target():
    network = npe()
    network(tensor([0, 0]), tensor([[0, 2], [1, 2]]))[0, 0].backward()
    assert network.v.weight.grad.any(dim=1).tolist() == [False, True, False]


def test_dropout_acts_only_in_training():
    network = npe(dropout=0.5)
    assert torch.equal(npe_logits(network), npe_logits(network))
    network.train()
    assert len({npe_logits(network).sum().item() for _ in range(20)}) > 1


@pytest.mark.parametrize("activation", ["none", "tanh", "relu"])
@pytest.mark.parametrize("literal", [False, True])
def test_npe_is_served_with_its_activation(activation, literal):
    network = npe(activation=activation, literal=literal)
    served = scores(network.scorer(Pairs(LOG)), LOG.histories[0])
    assert served[2] == pytest.approx(npe_logits(network)[0, 1].item())


def test_bought_together_is_w_dot_v():
    network = with_weights(npe(activation="none"), b__weight=[[9.0], [8.0], [7.0]])
    np.testing.assert_allclose(
        scores(network.other_scorers(Pairs(LOG))["together"], clicks(0)), [5, -2, 6.5]
    )


def gmf(generalised=True):
    tables = {"p__weight": [[1.0, 2.0]], "q__weight": [[3.0, -1.0], [0.5, 2.0]]}
    output = {"h": [2.0, 0.5], "b": [-1.0]} if generalised else {}
    return with_weights(Gmf(1, 2, 2, generalised), **tables, **output)


def mlp():
    return with_weights(
        Mlp(1, 2, (2, 2, 1)),
        p__weight=[[2.0]],
        q__weight=[[1.0], [-3.0]],
        user_half__weight=[[1.0], [-1.0]],
        user_half__bias=[0.0, 1.0],
        item_half__weight=[[1.0], [-1.0]],
        layers__0__weight=[[2.0, -1.0]],
        layers__0__bias=[1.0],
        output__weight=[[0.5]],
        output__bias=[0.25],
    )


def test_gmf():
    # (2, .5) . (3, -2) - 1 and (2, .5) . (.5, 4) - 1.
    assert gmf()(USER, BOTH_ITEMS).tolist() == [[4, 2]]


def test_mf_is_gmf_with_fixed_unit_weights():
    network = gmf(generalised=False)
    assert network(USER, BOTH_ITEMS).tolist() == [[1, 4.5]]
    assert [n for n, w in network.named_parameters() if w.requires_grad] == ["p.weight", "q.weight"]


def test_mlp():
    # Item 0: relu(3, -2) = (3, 0), then relu(7), then 3.75. Item 1: (0, 2), relu(-1), 0.25.
    assert mlp()(USER, BOTH_ITEMS).tolist() == [[3.75, 0.25]]


def test_neumf_adds_its_branches_and_pretraining_averages_them():
    network = Neumf(gmf(), mlp())
    assert network(USER, BOTH_ITEMS).tolist() == [[7.75, 2.25]]
    network.halve()
    assert network(USER, BOTH_ITEMS).tolist() == [[3.875, 1.125]]


def test_the_losses():
    # The probabilities are (3/4, 1/2) and (1/2, 1/4). The second user has no true negative.
    logits = tensor([[log(3), 0.0], [0.0, -log(3)]])
    batch = Batch(None, None, targets=tensor([1.0, 0.4]), has_negatives=tensor([1.0, 0.0]))
    assert cross_entropy(logits, batch) == pytest.approx(-(log(3 / 4) + 2 * log(1 / 2)) / 4)
    assert weighted_squared(logits, batch) == pytest.approx((1 / 16 + 0.5 / 4 + 0.01) / 4)
