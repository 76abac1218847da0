"""`nbtools sweep`: train experiments, a paper's comparison, or a grid of your own."""

import argparse
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from nbtools import _checks, experiments
from nbtools.cli._run_options import OPTIONS, build_run
from nbtools.data.sets import describe
from nbtools.experiments.papers import COMPARISONS
from nbtools.experiments.protocol import SEEDS
from nbtools.experiments.registry import experiments_by_name
from nbtools.runs import Record, Sweep

EXPERIMENTS, LARGE_EXPERIMENTS = experiments_by_name(large=False), experiments_by_name(large=True)
_RECORDED = EXPERIMENTS | LARGE_EXPERIMENTS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "experiments",
        nargs="*",
        metavar="EXPERIMENT",
        help=f"all, which is {', '.join(EXPERIMENTS)}; "
        f"with downloaded data, {', '.join(LARGE_EXPERIMENTS)}; "
        f"or a paper's comparison, which --epochs, --model and --seed can shrink: "
        f"{', '.join(COMPARISONS)}",
    )
    parser.add_argument("--store", type=Path, help="folder for the records (default: the cache)")
    parser.add_argument("--workers", type=int, help="processes (default: one for each core)")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="train on this Dask cluster")
    grid = parser.add_argument_group("your own grid, in place of an experiment")
    for name, (kind, text) in OPTIONS.items():
        grid.add_argument(f"--{name}", nargs="+", type=kind, help=text)
    grid.add_argument("--seed", nargs="+", type=int, help="(default: 0 1 2)")


def run(arguments: argparse.Namespace) -> int:
    names = arguments.experiments
    grid = {name: values for name in OPTIONS if (values := getattr(arguments, name))}
    seeds = list(dict.fromkeys(arguments.seed or SEEDS))
    for name in names:
        _checks.one_of("experiment", name, ["all", *_RECORDED, *COMPARISONS])
    if names and set(names) <= set(COMPARISONS):
        if set(grid) - {"epochs", "model", "data", "lr"} or any(len(v) > 1 for v in grid.values()):
            raise ValueError("a comparison takes seeds, and one each of epochs, model, data and lr")
    elif names and grid == {"data": ["cifar10-jpeg"]}:
        pass  # to repeat the shipped runs, where that copy is at hand
    elif bool(grid or arguments.seed) == bool(names):
        raise ValueError("name experiments or give a grid, such as --loss ce sl, but not both")

    sweep = Sweep(arguments.store, workers=arguments.workers, scheduler=arguments.scheduler)
    if grid.get("data") == ["cifar10-jpeg"]:
        sweep.cifar10 = "cifar10-jpeg"
    if not names:
        settings = [dict(zip(grid, row, strict=True)) for row in itertools.product(*grid.values())]
        runs = {tuple(row.values()) or "": build_run(row) for row in settings}
        _print_table(experiments.over_grid(runs, sweep, seeds), list(grid) or [None])
    for name, experiment in _RECORDED.items():
        if name in names or ("all" in names and name in EXPERIMENTS):
            print(name, flush=True)
            experiment(sweep)
    for name in (name for name in names if name in COMPARISONS):
        changes = {option: values[0] for option, values in grid.items()}
        base = replace(build_run({"recipe": name, **changes}), rate=0.0)
        print(f"{name}: {base.model} for {base.recipe.epochs} epochs", flush=True)
        _print_table(COMPARISONS[name](base, sweep, seeds), ["noise", "rate", "method"])
    diverged = sum(record.diverged for record in sweep.trained)
    print(f"Trained {len(sweep.trained)} runs ({diverged} diverged). Records: {sweep.folder}")
    return 0


def _print_table(results: Mapping[Any, Sequence[Record]], key_names: list) -> None:
    titles = dict.fromkeys(describe(records[0].run.data).title for records in results.values())
    seeds = len(next(iter(results.values())))
    over = "with one seed" if seeds == 1 else f"over {seeds} seeds"
    print(f"Test accuracy in percent on {' and '.join(titles)}, {over}")
    print(experiments.table(results).rename_axis(key_names).to_string())
