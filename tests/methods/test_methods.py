"""Each later method against its definition, worked out example by example."""

import math

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from nbtools import methods
from nbtools.experiments import compare
from nbtools.methods.divide import chance_of_right
from nbtools.runs import Loss, Run, recorded, train
from nbtools.training import Recipe
from nbtools.training.method import Task


def prepared(method, logits, labels, peer=None):
    """With an identity for the network, the inputs are the logits."""
    method.prepare(Task(logits, labels, logits.shape[1], Recipe(), lambda: peer))
    return lambda rows: method.step(nn.Identity(), logits[rows], labels[rows], torch.tensor(rows))


def test_elr_starts_its_targets_at_zero_and_keeps_one_for_each_example():
    p, labels = torch.tensor([[0.8, 0.2], [0.4, 0.6]]), torch.tensor([1, 1])
    step = prepared(methods.EarlyLearningRegularisation(), p.log(), labels)
    for row, weight in [(0, 0.3), (1, 0.3), (0, 0.7 * 0.3 + 0.3)]:
        expected = -p[row, 1].log() + 3 * math.log(1 - weight * p[row] @ p[row])
        assert step([row]).item() == pytest.approx(expected.item())


def test_elr_stays_finite_on_a_prediction_that_is_sure():
    step = prepared(methods.EarlyLearningRegularisation(), 99 * torch.eye(3), torch.arange(3))
    assert all(step([0, 1, 2]).isfinite() for _ in range(100))


def test_in_co_teaching_each_network_learns_from_the_others_choice():
    logits, labels = torch.tensor([[3.0, 0], [1, 0], [0, 1], [0, 2]]), torch.zeros(4).long()
    method = methods.CoTeaching(drop=0.5, ramp_epochs=2)
    step = prepared(method, logits, labels, peer=torch.neg)
    ours, theirs = (F.cross_entropy(z, labels, reduction="none") for z in (logits, -logits))
    for epochs_done, kept in [(0, 4), (1, 3), (2, 2), (9, 2)]:
        method.start_epoch(None, epochs_done)
        assert step([0, 1, 2, 3]).isclose(ours[-kept:].mean() + theirs[:kept].mean())


def test_mixup_blends_the_labels_as_it_blends_the_inputs():
    seen, method = [], methods.Mixup()
    torch.manual_seed(0)
    value = method.step(lambda x: seen.append(x) or 2 * x, torch.eye(6), torch.arange(6), None)
    assert value.isclose(F.cross_entropy(2 * seen[0], seen[0])) and not seen[0].equal(torch.eye(6))
    with pytest.raises(ValueError, match="must be floats"):
        prepared(method, torch.eye(3).long(), torch.arange(3))


def test_divide_replaces_the_doubted_labels_after_its_warm_up():
    true = torch.arange(40) % 4
    logits = 3 * F.one_hot(true) + torch.linspace(0, 0.3, 160).view(40, 4)
    given, method = torch.where(torch.arange(40) < 10, (true + 1) % 4, true), methods.Divide()
    step = prepared(method, logits, given)
    identity = nn.PReLU(init=1.0)  # `predict` needs a parameter, to know the device
    method.start_epoch(identity, 3)
    assert step([0]).isclose(F.cross_entropy(logits[0], given[0]))
    method.start_epoch(identity, 4)
    assert step([0]).isclose(F.cross_entropy(logits[0], (2 * logits[0]).softmax(0)))
    assert step([20]).isclose(F.cross_entropy(logits[20], given[20]))
    assert chance_of_right(torch.ones(5)).tolist() == [1] * 5


@pytest.mark.parametrize(
    ("method", "remedy"),
    [
        (methods.EarlyLearningRegularisation(), "shape="),
        (methods.CoTeaching(), "peer="),
        (methods.CoTeaching(peer=nn.Identity()), "start_epoch"),
        (methods.Divide(), "fit"),
    ],
)
def test_in_a_loop_of_your_own_a_method_says_what_it_lacks(method, remedy):
    with pytest.raises(RuntimeError, match=remedy):
        method.step(nn.Identity(), torch.eye(2), torch.arange(2), torch.arange(2))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["elr", "co_teaching", "mixup"])
def test_the_defaults_end_well_above_ce(name):
    ours, ce = train(Run(Loss(name), rate=0.4)), Run(rate=0.4)
    assert ours.accuracy("last") > recorded([ce])[0].accuracy("last") + 0.05


@pytest.mark.parametrize("base", [Run(rate=0.6), Run(noise="asymmetric", rate=0.4)])
@pytest.mark.parametrize("model", ["mlp", "cnn4"])
def test_compare_finds_the_main_comparison_shipped(base, model):
    names = ["gce", "small_loss", "co_teaching", "elr", "mixup", "forward"]
    result = compare({name: name for name in names}, base, recorded, convolutional=model == "cnn4")
    models = {name: tuned.stopped[0].run.model for name, tuned in result.items()}
    assert models == dict.fromkeys(["CE", "SL", *names], model)


@pytest.mark.slow
def test_compare_takes_one_by_name_and_finds_its_shipped_runs():
    result = compare({"co": Loss("co_teaching", drop=0.6)}, Run(rate=0.6), recorded)
    assert list(result) == ["CE", "SL", "co"] and len(result["co"].accuracy("picked")) == 3
