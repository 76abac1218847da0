"""The fast path. Each part runs on the CPU where it can, and on CUDA where there is one."""

import warnings
from dataclasses import replace

import numpy as np
import pytest
import torch

from nbtools import data, losses, methods, models
from nbtools.runs import Loss, Run, train
from nbtools.runs.loss import LOSSES, loss_names
from nbtools.training import Method, Recipe, Speed, epochs, fit
from nbtools.training.augment import Augmenter
from nbtools.training.loop import Loop
from nbtools.training.speed import forbid_synchronisation

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_cuda)]
PLAIN = [name for name in loss_names() if not issubclass(LOSSES.get(name, object), Method)]
MOVED = Recipe(0.02, 3, 32, schedule="steps", drops=(1,), shift=2, flip=True, dense_decay=0.01)
GRAPHS = Speed(graphs=True)
# A fallback warns, and must not pass for the fast path.
pytestmark = pytest.mark.filterwarnings("error:training goes on without")


@pytest.fixture(scope="module")
def images():
    # 330 is no multiple of 32, so the batches have two sizes.
    return [part[:330] for part in data.fashion_mnist().train]


def curve(images, device, speed, model=models.cnn, loss=None, recipe=MOVED):
    loss = (loss or losses.SymmetricCrossEntropy()).to(device)
    steps = epochs(model().to(device), loss, *images, recipe, progress=False, speed=speed)
    return np.array([epoch.loss.item() for epoch in steps])


@pytest.mark.parametrize("device", DEVICES)
def test_augmenting_gives_each_image_one_of_its_padded_crops_or_their_mirrors(device):
    originals = torch.rand(600, 3, 5, 7, generator=torch.Generator().manual_seed(0))
    augmenter, batch = Augmenter(originals.to(device), 2, True), torch.arange(600).flip(0)
    augmenter.redraw(torch.Generator().manual_seed(0))
    padded = torch.nn.functional.pad(originals[batch], (2, 2, 2, 2), mode="replicate")
    crops = [padded[:, :, y : y + 5, x : x + 7] for y in range(5) for x in range(5)]
    moves = torch.stack(crops + [crop.flip(3) for crop in crops])
    matches = (moves == augmenter(batch.to(device)).cpu()).flatten(2).all(2)
    assert (matches.sum(0) == 1).all(), "each image is exactly one move of its original"
    assert matches.any(1).all(), "every move occurs"


def test_augmenting_needs_images():
    with pytest.raises(ValueError, match="shift and flip need images"):
        fit(models.point_net(), losses.CrossEntropy(), *data.blobs(20), Recipe(flip=True))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    "speed",
    [Speed(channels_last=True), Speed("bfloat16", True, True), Speed("float16", False, True)],
    ids=lambda speed: speed.precision,
)
@pytest.mark.slow
def test_a_faster_way_follows_the_plain_curve(images, device, speed):
    settings = {"model": models.mlp} if (device, speed.precision) == ("cpu", "float16") else {}
    plain, fast = (curve(images, device, way, **settings) for way in (Speed(), speed))
    # Loss scaling skips the first few steps while it finds its scale.
    np.testing.assert_allclose(fast, plain, rtol=0.3 if speed.precision == "float16" else 0.05)
    assert fast[-1] < 0.85 * fast[0]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.slow
def test_float16_skips_a_step_that_overflows(images, device):
    model, recipe = models.mlp().to(device), Recipe(1e-4, 3, 32)
    loss = losses.SymmetricCrossEntropy(alpha=300)
    first = model.head.weight.detach().clone()
    fit(model, loss, *images, recipe, progress=False, speed=Speed("float16", graphs=True))
    assert all(parameter.isfinite().all() for parameter in model.parameters())
    assert not torch.equal(first, model.head.weight)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.slow
def test_a_compiled_model_follows_the_plain_curve(images, device, monkeypatch):
    if device == "cpu":  # tracing is what can break; generating C++ would take minutes
        real = torch.compile
        monkeypatch.setattr(torch, "compile", lambda *a, **k: real(*a, backend="aot_eager", **k))
    even = [part[:320] for part in images]
    fast = curve(even, device, Speed(graphs=True, compile=True), models.mlp)
    np.testing.assert_allclose(fast, curve(even, device, Speed(), models.mlp), rtol=0.03)


@pytest.mark.slow
def test_training_goes_on_if_the_compiler_fails(images, monkeypatch):
    def broken(graph, inputs):
        raise OSError("no compiler")

    real = torch.compile
    monkeypatch.setattr(torch, "compile", lambda *a, **k: real(*a, backend=broken, **k))
    with pytest.warns(UserWarning, match="without torch.compile"):
        fallen_back = curve(images, "cpu", Speed(compile=True))
    np.testing.assert_array_equal(fallen_back, curve(images, "cpu", Speed()))


def test_under_a_method_the_pass_after_each_epoch_has_the_steps_precision(images):
    model, formats = models.mlp(), []
    training = epochs(model, methods.Mixup(), *images, Recipe(epochs=2), speed=Speed("bfloat16"))
    next(training)
    model.register_forward_hook(lambda model, _, out: formats.append((model.training, out.dtype)))
    assert next(training).logits.dtype == torch.float32
    assert set(formats) == {(True, torch.bfloat16), (False, torch.bfloat16)}


@pytest.mark.parametrize(("generation", "precision"), [(7, "float16"), (8, "bfloat16")])
def test_the_precision_suits_the_gpu(monkeypatch, generation, precision):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (generation, 5))
    assert Speed.tuned("cuda").precision == precision
    assert Speed.tuned("cpu") == Speed.tuned("mps") == Speed()


@pytest.mark.parametrize(("native", "precision"), [(True, "bfloat16"), (False, "float32")])
def test_convolutions_on_a_cpu_get_bfloat16_only_where_it_is_native(monkeypatch, native, precision):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: native)
    assert Speed.tuned("cpu", convolutions=True) == Speed(precision, channels_last=True)


@needs_cuda
@pytest.mark.parametrize("name", PLAIN)
def test_a_graph_repeats_the_plain_steps_with_every_loss(images, name):
    T, settings = Run(rate=0.2).transition_matrix(), {"model": models.mlp}
    method = Loss(name, ramp_steps=20) if name == "small_loss" else Loss(name)
    plain = curve(images, "cuda", Speed(), loss=method.build(T), **settings)
    replayed = curve(images, "cuda", GRAPHS, loss=method.build(T), **settings)
    np.testing.assert_allclose(replayed, plain, rtol=0.01, atol=0.003)


@needs_cuda
@pytest.mark.parametrize("optimiser", ["sgd", "adam", "adagrad"])
@pytest.mark.parametrize("name", models.IMAGE_MODELS)
def test_every_network_learns_on_the_tuned_path(images, name, optimiser):
    recipe = Recipe(0.05 if optimiser == "sgd" else 0.003, 6, 30, optimiser)
    network = lambda: models.IMAGE_MODELS[name]((1, 28, 28))  # noqa: E731
    values = curve(images, "cuda", Speed.tuned("cuda"), network, losses.CrossEntropy(), recipe)
    assert values[-1] < 0.9 * values[0]


@needs_cuda
@pytest.mark.parametrize("speed", [Speed(), Speed("bfloat16", True, True), Speed("float16", True)])
def test_the_host_never_waits_within_an_epoch(images, speed):
    loss = losses.SymmetricCrossEntropy()
    loop = Loop(models.cnn().cuda(), loss, *images, MOVED, 0, speed)
    first = loop.epoch()
    with forbid_synchronisation():
        second = loop.epoch()
        with pytest.raises(RuntimeError, match="synchronizing"):
            second.loss.item()
    assert second.loss < first.loss


@needs_cuda
def test_training_goes_on_if_a_step_cannot_be_recorded(images):
    class Peeking(losses.CrossEntropy):
        def forward(self, logits, target):
            assert target.max().item() < 10
            return super().forward(logits, target)

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fallen_back = curve(images, "cuda", GRAPHS, models.mlp, Peeking())
    assert any("without a CUDA graph" in str(warning.message) for warning in caught)
    plain = curve(images, "cuda", Speed(), models.mlp, Peeking())
    np.testing.assert_allclose(fallen_back, plain, rtol=0.01)


@needs_cuda
@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
@pytest.mark.parametrize(("first", "second"), [("cuda", "cuda"), ("cuda", "cpu"), ("cpu", "cuda")])
def test_a_run_resumes_on_any_device(tmp_path, monkeypatch, first, second, precision):
    run = Run(rate=0.4, model="cnn", recipe=replace(MOVED, batch_size=128))
    speeds = {"cpu": Speed(), "cuda": Speed(precision, True, True)}
    epoch, started = Loop.epoch, []

    def interrupted(loop):
        started.append(loop.epochs_done)
        if started == [0, 1, 2]:
            raise KeyboardInterrupt
        return epoch(loop)

    unbroken = train(run, device="cuda", progress=False, speed=speeds["cuda"])
    monkeypatch.setattr(Loop, "epoch", interrupted)
    with pytest.raises(KeyboardInterrupt):
        train(run, device=first, speed=speeds[first], checkpoints=tmp_path, progress=False)
    resumed = train(run, device=second, speed=speeds[second], checkpoints=tmp_path, progress=False)
    assert started == [0, 1, 2, 2]
    np.testing.assert_allclose(resumed["train_loss"], unbroken["train_loss"], rtol=0.02)
