"""The GPU tests, then the CIFAR-10 recipe beside a plain DataLoader loop. Needs no Jupyter.

python -m benchmarks.gpu [tests] [ladder] [recipe] [sweep] [profile] [--epochs N] [--workers N]
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from itertools import islice

import torch
import torch.nn.functional as F
from PIL import Image
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms

from nbtools.data.sets import describe, shared_set
from nbtools.models import IMAGE_MODELS
from nbtools.runs import PRESETS, Run, Sweep, given_labels, train
from nbtools.training import Speed, best_device, epochs

PARTS = {"tests", "ladder", "recipe", "sweep", "profile"}
AT_ONCE = (1, 2, 4, 8)
TESTS = ["tests/training/test_speed.py", "tests/losses/test_drop_in.py"]
DEVICE = best_device()


class Pictures(Dataset):
    """Like torchvision's CIFAR10: bytes in memory, and one PIL image at a time."""

    def __init__(self, images: torch.Tensor, labels: torch.Tensor, transform: Callable) -> None:
        self.images = (images * 255).round().byte().permute(0, 2, 3, 1).contiguous().numpy()
        self.labels, self.transform = labels.tolist(), transform

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        return self.transform(Image.fromarray(self.images[index])), self.labels[index]


def loader_epochs(run: Run, workers: int) -> Iterator[float]:
    """The usual loop in float32, with the run's network and recipe. Yields test accuracies."""
    images, recipe = shared_set(run.data), run.recipe
    torch.backends.cudnn.benchmark = True
    mean = images.train.inputs.mean(0).to(DEVICE)
    crop = transforms.RandomCrop(32, recipe.shift, padding_mode="edge")
    moves = transforms.Compose([crop, transforms.RandomHorizontalFlip(), transforms.ToTensor()])
    options = {
        "num_workers": workers,
        "persistent_workers": workers > 0,
        "pin_memory": DEVICE.type == "cuda",
    }
    training = Pictures(images.train.inputs, given_labels(run)[0], moves)
    loader = DataLoader(training, recipe.batch_size, shuffle=True, **options)
    test_loader = DataLoader(Pictures(*images.test, transforms.ToTensor()), 512, **options)

    model = IMAGE_MODELS[run.model]((3, 32, 32)).to(DEVICE)
    (dense,) = [weight for weight in model.features.parameters() if weight.ndim == 2]
    others = [weight for weight in model.parameters() if weight is not dense]
    groups = [{"params": others}, {"params": [dense], "weight_decay": recipe.dense_decay}]
    optimiser = torch.optim.SGD(groups, recipe.lr, momentum=0.9)
    for epoch in range(recipe.epochs):
        for group in optimiser.param_groups:
            group["lr"] = recipe.rate(epoch, len(loader))
        model.train()
        for inputs, labels in loader:
            inputs, labels = (part.to(DEVICE, non_blocking=True) for part in (inputs, labels))
            optimiser.zero_grad()
            F.cross_entropy(model(inputs - mean), labels).backward()
            optimiser.step()
        model.eval()
        with torch.no_grad():
            hits = [model(x.to(DEVICE) - mean).argmax(1).cpu() == y for x, y in test_loader]
        yield torch.cat(hits).float().mean().item()


def second_epoch(steps: Iterator) -> tuple[float, float]:
    """Seconds for the first epoch, with its set-up, and for the second."""
    times = [time.perf_counter()]
    for _ in islice(steps, 2):
        if DEVICE.type == "cuda":
            torch.cuda.synchronize()
        times.append(time.perf_counter())
    return times[1] - times[0], times[2] - times[1]


def ladder(run: Run) -> None:
    tuned = Speed.tuned(DEVICE)
    rungs = {
        "data and augmentation on the device": Speed(),
        f"+ {tuned.precision}": Speed(tuned.precision),
        "+ channels-last": Speed(tuned.precision, True),
        "+ CUDA graph": Speed(tuned.precision, True, True),
        "+ torch.compile": Speed(tuned.precision, True, True, True),
    }
    print("| seconds | first epoch, with set-up | second epoch |\n|---|---|---|")
    inputs, labels = shared_set(run.data).train.inputs, given_labels(run)[0]
    for name, speed in islice(rungs.items(), None if DEVICE.type == "cuda" else 1):
        model, loss = IMAGE_MODELS[run.model]((3, 32, 32)).to(DEVICE), run.loss.build()
        steps = epochs(model, loss, inputs, labels, run.recipe, progress=False, speed=speed)
        print("| {} | {:.2f} | {:.3f} |".format(name, *second_epoch(steps)), flush=True)


def profile(run: Run) -> None:
    """Where the second epoch's time goes, on the path that `train` takes for the whole recipe."""
    inputs, labels = shared_set(run.data).train.inputs, given_labels(run)[0]
    speed = Speed.tuned(DEVICE, run.recipe.epochs * len(labels) // run.recipe.batch_size)
    model, loss = IMAGE_MODELS[run.model]((3, 32, 32)).to(DEVICE), run.loss.build()
    steps = epochs(model, loss, inputs, labels, run.recipe, progress=False, speed=speed)
    next(steps).loss.item()
    with torch.profiler.profile() as profiler:
        next(steps).loss.item()
    order = "self_device_time_total" if DEVICE.type == "cuda" else "self_cpu_time_total"
    print(profiler.key_averages().table(sort_by=order, row_limit=20), flush=True)


def whole_run(run: Run, workers: int | None) -> str:
    """A table row: the DataLoader loop with `workers`, or with None the trainer."""
    shared_set(run.data)
    start = time.perf_counter()
    with tempfile.TemporaryDirectory() as scratch:
        if workers is None:
            os.environ["TORCHINDUCTOR_CACHE_DIR"] = scratch  # as on a first run
            accuracy = train(run, progress=False, checkpoints=scratch).accuracy("last")
        else:
            # A spawned process spawns its own too, which is not how a loader starts on Linux.
            multiprocessing.set_start_method(None, force=True)
            *_, accuracy = loader_epochs(run, workers)
        took = time.perf_counter() - start
    memory = f"{torch.cuda.max_memory_allocated() / 1e9:.2f}" if DEVICE.type == "cuda" else "-"
    return f"{took:.1f} | {memory} | {accuracy:.2%}"


def recipe(run: Run, workers: int) -> None:
    print(f"| {run.recipe.epochs} epochs | seconds | peak GPU memory, GB | test accuracy |")
    print("|---|---|---|---|")
    for name, way in (("nbtools", None), (f"DataLoader, {workers} workers", workers)):
        # A new process for each, so that neither inherits the other's warm-up or memory.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            print(f"| {name} | {fresh.submit(whole_run, run, way).result()} |", flush=True)


def sweep(run: Run) -> None:
    """The same runs from an empty store, with several processes sharing the device."""
    runs = [replace(run, seed=seed) for seed in range(max(AT_ONCE))]
    print("| runs at once | runs an hour, with start-up |\n|---|---|")
    for workers in AT_ONCE:
        with tempfile.TemporaryDirectory() as scratch:
            start = time.perf_counter()
            Sweep(scratch, workers=workers, progress=False)(runs)
            print(f"| {workers} | {3600 * len(runs) / (time.perf_counter() - start):.1f} |")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="see above (default: all)")
    parser.add_argument("--epochs", type=int, default=120)
    parser.add_argument("--model", default="cnn8", help="on a CPU, try cnn8-quarter")
    parser.add_argument("--data", default="cifar10", choices=("cifar10", "cifar10-jpeg"))
    parser.add_argument("--workers", type=int, default=min(8, os.cpu_count() or 1))
    arguments = parser.parse_args()
    parts = set(arguments.parts) or PARTS
    if unknown := parts - PARTS:
        parser.error(f"unknown part {unknown.pop()!r}")
    name = torch.cuda.get_device_name() if DEVICE.type == "cuda" else f"{DEVICE} (no CUDA device)"
    print(f"{name}, {os.cpu_count()} cores, torch {torch.__version__}", flush=True)
    if "tests" in parts:
        pytest = [sys.executable, "-m", "pytest", "-q", "-rfs", "--noconftest", "-o", "addopts="]
        if failed := subprocess.call([*pytest, *TESTS]):
            return failed
    preset = PRESETS["wang-cifar10"]
    schedule = preset.recipe.lasting(arguments.epochs)
    run = replace(preset, rate=0.4, data=arguments.data, model=arguments.model, recipe=schedule)
    print(f"CE with {run.model} on {describe(run.data).title}, symmetric noise 0.4", flush=True)
    if "ladder" in parts:
        ladder(replace(run, recipe=preset.recipe))
    if "recipe" in parts:
        recipe(run, arguments.workers)
    if "sweep" in parts:
        sweep(run)
    if "profile" in parts:
        profile(replace(run, recipe=preset.recipe))
    return 0


if __name__ == "__main__":
    sys.exit(main())
