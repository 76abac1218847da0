"""The course's second standard setting: Wang et al.'s four-layer network, with shifts and flips."""

import itertools
from dataclasses import replace

from nbtools.experiments.later_methods import shipped_searches
from nbtools.experiments.protocol import Tuned, over_grid, over_seeds, tune
from nbtools.experiments.registry import experiment
from nbtools.experiments.searches import Candidates
from nbtools.runs import PRESETS, Loss, Record, Run, Source, recorded
from nbtools.training import Recipe

NOISES = (("symmetric", 0.6), ("asymmetric", 0.4))
_EARLIER = ("CE", "GCE", "SL", "small loss", "clipped backward", "guarded backward", "forward")
METHODS = (*_EARLIER, "ELR", "co-teaching", "mixup")
_PRESET = PRESETS["convolutional"]
AT_CE_RATE = {
    "dense": Run(recipe=Recipe(lr=0.001)),
    "convolutional": replace(_PRESET, recipe=replace(_PRESET.recipe, lr=0.1)),
}


def on_convolutions(run: Run) -> Run:
    """`run`, with this setting's network and recipe."""
    return replace(run, model=_PRESET.model, recipe=_PRESET.recipe)


def at_higher_rates(search: Candidates) -> Candidates:
    """A dense network's search, moved to where this network's best learning rates lie."""
    return [(loss, round(10 * lr, 10)) for loss, lr in search]


@experiment
def convolutional_comparison(
    source: Source = recorded,
) -> dict[tuple[str, float], dict[str, Tuned]]:
    """By (noise kind, rate), then by method."""
    results = {}
    for kind, rate in NOISES:
        base = on_convolutions(Run(noise=kind, rate=rate))
        dense = shipped_searches(base)
        searches = {name: at_higher_rates(dense[name]) for name in METHODS}
        results[kind, rate] = tune(searches, base, source)
    return results


@experiment
def convolutional_on_clean_labels(source: Source = recorded) -> list[Record]:
    """CE under each seed, not tuned: how much there is to win back."""
    return source(over_seeds(_PRESET))


@experiment
def grid_on_both_networks(
    source: Source = recorded,
) -> dict[tuple[str, float, float, float], list[Record]]:
    """By (network, symmetric rate, alpha, beta), with one seed. (..., 1, 0) is CE.

    Each network has the learning rate that tuning chose for its early-stopped CE at rate 0.6.
    """
    grid = {}
    for (network, base), rate, alpha, beta in itertools.product(
        AT_CE_RATE.items(), (0.4, 0.6, 0.8), (0.01, 0.1, 1.0), (0.0, 0.1, 1.0)
    ):
        loss = Loss("ce") if (alpha, beta) == (1, 0) else Loss("sl", alpha=alpha, beta=beta)
        grid[network, rate, alpha, beta] = replace(base, loss=loss, rate=rate)
    return over_grid(grid, source, seeds=[0])
