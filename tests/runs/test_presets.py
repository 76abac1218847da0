"""The papers' networks, schedules and comparisons."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from nbtools import cli, data, losses, models
from nbtools.data import sets
from nbtools.estimate import anchor_points
from nbtools.experiments import papers
from nbtools.losses.selection import SmallLoss
from nbtools.runs import PRESETS, Run, given_labels, train
from nbtools.training import Recipe, fit


@pytest.mark.parametrize(
    ("name", "depth", "features"),
    [("cnn4", 4, 128), ("cnn8", 8, 256), ("dense", 3, 128), ("resnet14", 14, 64)],
)
def test_a_network_has_its_papers_depth(name, depth, features):
    model = models.IMAGE_MODELS[name]()
    weights = [w for w in model.parameters() if w.ndim > 1 and w.shape[2:] != (1, 1)]
    assert (len(weights), model.head.in_features) == (depth, features)


def test_the_rate_drops_after_the_named_epochs_and_decays_by_step():
    recipe = PRESETS["wang-cifar10"].recipe
    steps = replace(recipe, lr_decay=0)
    rates = [steps.rate(done, 352) for done in (0, 39, 40, 79, 80, 119)]
    assert rates == pytest.approx([0.01, 0.01, 0.001, 0.001, 0.0001, 0.0001])
    assert recipe.rate(10, 1000) == pytest.approx(0.005)
    assert recipe.lasting(12).drops == (4, 8) and recipe.lasting(120) == recipe


def test_dense_decay_shrinks_only_the_hidden_linear_weights():
    def no_loss(logits, labels):
        return 0 * logits.sum()

    images, labels = (part[:8] for part in data.fashion_mnist().train)
    before, recipe = models.cnn4(), Recipe(0.5, 1, weight_decay=0.1, dense_decay=0.2)
    after = fit(models.cnn4(), no_loss, images, labels, recipe)
    for name, weight in before.named_parameters():
        share = 0.85 if weight.shape == (128, 64 * 7 * 7) else 0.95
        torch.testing.assert_close(after.get_parameter(name), share * weight)


def test_the_extras_for_estimating_t_agree_with_the_probabilities():
    keep = ("estimated_T", "validation_loss", "validation_probabilities")
    keep += ("sample_probabilities", "test_probabilities")
    record = train(Run(rate=0.4, recipe=Recipe(epochs=1), keep=keep), device="cpu")
    p, labels = record["validation_probabilities"][0], given_labels(record.run)[1]
    np.testing.assert_allclose(record["estimated_T"][0], anchor_points(p), atol=1e-6)
    assert record["validation_loss"][0] == pytest.approx(-np.log(p[range(2000), labels]).mean())
    trousers = record["test_probabilities"][0][data.fashion_mnist().test.labels == 1]
    np.testing.assert_allclose(
        record["sample_probabilities"][0, 100:200], trousers[:100], atol=1e-5
    )


def test_small_loss_drops_the_largest_losses_once_it_has_ramped_up():
    logits = torch.randn(10, 3, generator=torch.Generator().manual_seed(0), requires_grad=True)
    labels, select = torch.arange(10) % 3, SmallLoss(drop=0.4, ramp_steps=2)
    ascending, order = losses.CrossEntropy(reduction="none")(logits, labels).sort()
    for kept in (10, 8, 6, 6):
        value = select(logits, labels)
        torch.testing.assert_close(value, ascending[:kept].mean())
    value.backward()
    assert (logits.grad[order].abs().sum(1) > 0).tolist() == [True] * 6 + [False] * 4


@pytest.fixture
def tiny_sets(monkeypatch):
    """A few coarse clothes in place of every set, so that a whole comparison takes seconds."""
    full = data.fashion_mnist()
    splits = {
        name: data.Split(split.inputs[:size, :, 2::3, 2::3].contiguous(), split.labels[:size])
        for name, size in (("train", 64), ("validation", 200), ("test", 100))
        for split in [getattr(full, name)]
    }
    monkeypatch.setattr(sets, "_loaded", lambda name: replace(full, **splits))
    # After one step two classes often share an anchor, and then the estimate has no inverse.
    estimate = papers.estimated_matrix
    monkeypatch.setattr(
        papers, "estimated_matrix", lambda first: 0.4 * estimate(first) + 0.6 * np.eye(10)
    )


@pytest.mark.filterwarnings("ignore:T is nearly singular")
@pytest.mark.parametrize(
    ("arguments", "runs", "method"),
    [
        ("wang-mnist", 56, "hard bootstrap"),
        ("wang-cifar10 --model cnn8-quarter", 56, "SL"),
        ("patrini-mnist", 19, "backward, estimated T"),
        ("patrini-cifar10", 19, "forward, estimated T"),
    ],
)
@pytest.mark.slow
def test_one_command_runs_a_papers_comparison(tiny_sets, tmp_path, capsys, arguments, runs, method):
    command = f"sweep {arguments} --epochs 1 --seed 0 --workers 1 --store".split()
    assert cli.main([*command, str(tmp_path)]) == 0
    printed = capsys.readouterr().out
    assert f"Trained {runs} runs" in printed and method in printed
