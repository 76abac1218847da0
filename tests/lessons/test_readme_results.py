"""The README's results are those of the recorded runs."""

import re
from pathlib import Path

import numpy as np
import pytest

from nbtools.experiments.convolutional import (
    NOISES,
    convolutional_comparison,
    convolutional_on_clean_labels,
)
from nbtools.experiments.correction import correction_comparison
from nbtools.experiments.later_methods import whole_course
from nbtools.experiments.protocol import accuracies, over_seeds
from nbtools.experiments.symmetric_learning import comparison
from nbtools.runs import Run, recorded

README = (Path(__file__).parents[2] / "README.md").read_text(encoding="utf-8")
SECTION = README.partition("## What the experiments find")[2].partition("\n## ")[0]
METHODS = {
    "CE on clean labels": "clean",
    "CE": "CE",
    "SL": "SL",
    "generalised cross entropy (GCE)": "GCE",
    "small-loss selection": "small loss",
    "co-teaching": "co-teaching",
    "early-learning regularisation (ELR)": "ELR",
    "mixup": "mixup",
    "CE, selected with T": "CE, selected with T",
    "backward correction with T, clipped as by its authors": "clipped backward",
    "backward correction with T, guarded against negative risk": "guarded backward",
    "forward correction with T": "forward",
}


@pytest.fixture(scope="module")
def results():
    corrections, course = correction_comparison(), whole_course()
    return {noise: course[noise[0]] | corrections[noise] for noise in NOISES}


def percent(share):
    return f"{100 * share:.1f}"


def test_the_table_gives_each_methods_mean_when_stopped_early(results):
    header, *rows = re.findall(r"^\| (.*?) ?\| (.*) \|$", SECTION, re.M)
    noisy = {"dense": results, "convolutional": convolutional_comparison()}
    clean = {
        "dense": comparison()["symmetric", 0]["CE"],
        "convolutional": convolutional_on_clean_labels(),
    }
    columns = [
        noisy[network][kind, float(rate)] | {"clean": clean[network]}
        for network, kind, rate in re.findall(r"(\w+), (\w+) noise ([\d.]+)", header[1])
    ]
    assert dict(rows) == {
        label: " | ".join(
            percent(accuracies(column[name], "picked").mean()) if name in column else "not run"
            for column in columns
        )
        for label, name in METHODS.items()
    }


def test_the_networks_disagree_under_asymmetric_noise(results):
    def beat_ce_in_every_seed(methods):
        ce = methods["CE"].accuracy("picked")
        return {name for name, tuned in methods.items() if all(tuned.accuracy("picked") > ce)}

    noise = "asymmetric", 0.4
    assert {"co-teaching", "ELR", "guarded backward"} <= beat_ce_in_every_seed(results[noise])
    assert beat_ce_in_every_seed(convolutional_comparison()[noise]) == set()


def test_the_sentences_under_it_quote_the_runs():
    text = " ".join(SECTION.split())
    untuned = np.mean([record.accuracy("last") for record in recorded(over_seeds(Run(rate=0.6)))])
    assert f"CE gets {percent(untuned)} under the symmetric noise" in text
    forward = convolutional_comparison()["asymmetric", 0.4]["forward"]
    assert "seeds get {}, {} and {}".format(*map(percent, forward.accuracy("picked"))) in text
    assert (forward.class_accuracy("picked").min(1) < 0.01).sum() == 1
