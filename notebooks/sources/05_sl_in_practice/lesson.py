# %% [markdown]
# # 05 · Does SL work in practice?
#
# *About 65 minutes. You need noisy validation labels from [lesson 01](01_class_bias.ipynb), SL from
# [lesson 03](03_symmetric_cross_entropy.ipynb), and GCE from [lesson 04](04_noise_tolerance.ipynb).*

# %%
import numpy as np
import torch
import torch.nn.functional as F

from nbtools import data, experiments, training, views
from nbtools.course import check, claim, passes
from nbtools.experiments import convolutional, symmetric_learning
from nbtools.experiments.protocol import accuracies
from nbtools.runs import Loss, Run, Sweep, train

views.use_style()

# %% [markdown]
# Here is a result that makes symmetric cross entropy (SL) look very good. We take 10,000 Fashion-MNIST
# images, and make 60% of their labels wrong by symmetric noise. We train a **small dense network**, with
# two hidden layers of 128 units, for 20 epochs at a learning rate of 0.05. We do that once with cross
# entropy (CE) and once with SL. The runs were recorded in advance, each with three random seeds.

# %%
grid = symmetric_learning.sl_grid()  # grid[noise rate, α, β] holds one record for each seed
ce_runs = grid[0.6, 1, 0]  # SL with α = 1 and β = 0 is CE
sl_runs = grid[0.6, 0.1, 1]

results = symmetric_learning.comparison()  # results[kind of noise, noise rate][name of the loss]
clean_runs = results["symmetric", 0]["CE"]  # no wrong labels, and a well-chosen learning rate

print(f"CE on noisy labels: {accuracies(ce_runs, 'last').mean():.1%} test accuracy")
print(f"SL on noisy labels: {accuracies(sl_runs, 'last').mean():.1%}")
print(f"CE on clean labels: {accuracies(clean_runs, 'last').mean():.1%}")

# %% tags=["plumbing"]
# What this lesson's figures share
CLEAN = 100 * accuracies(clean_runs, "picked").mean()
CLEAN_LINE = {"color": views.COLOURS["clean"], "ls": ":", "lw": 1.5}
ON_CLEAN = {f"CE on clean labels: {CLEAN:.0f}%": CLEAN_LINE}
DOTS = {name: {"color": views.COLOURS[name], "marker": "o", "ls": ""} for name in ("CE", "SL")}
RECORDED = "Small dense network on Fashion-MNIST"


def percent(runs, when="picked"):
    """Each seed's test accuracy, at the "last" epoch or the one "picked" by early stopping."""
    return 100 * accuracies(runs, when)


def dots(ax, row, values, loss):
    ax.plot(values, [row] * len(values), "o", color=views.COLOURS[loss], alpha=0.75, ms=5)


def name_rows(ax, names):
    ax.set_yticks(range(len(names)), list(names))
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.grid(axis="y")


# %% tags=["verify"]
from nbtools.course.verdicts import standing

first_lead = percent(sl_runs, "last") - percent(ce_runs, "last")
claim(
    "SL leads by 16 points. On clean labels CE reaches 86%, with or without early stopping.",
    [
        round(first_lead.mean()) == 16,
        round(CLEAN) == round(percent(clean_runs, "last").mean()) == 86,
    ],
    f"Leads by seed: {first_lead.round(1)}. Clean labels: {CLEAN:.1f}%.",
)

# %% [markdown]
# SL leads CE by 16 **points**, which is short for percentage points of test accuracy.
# The accuracy on clean labels shows how much the noise costs, so the figures below mark it for
# comparison.
#
# But nobody chose a learning rate to suit CE, and nobody stopped CE before it memorised the wrong
# labels. **How many of the 16 points will be left when each loss gets its own learning rate, and stops
# early?** Write down a guess. By the end you will be able to
#
# - separate the effect of a loss from the effect of its learning rate;
# - tune and compare losses without any clean labels;
# - say where SL helps, and where it does not.
#
# We begin with this small dense network, because it trains in seconds. Wang et al. used convolutional
# networks, so **a later section repeats the main comparison on one of theirs**. Not every result is the same.
#
# ## How does α change what is memorised?
# *7 minutes*
#
# SL is $\alpha$ times CE plus $\beta$ times the reverse cross entropy (RCE). Lesson 03 showed that its
# gradient is CE's gradient, times a weight for each example:
#
# $$w = \alpha + \beta\,|A|\,p_{\tilde y}.$$
#
# Here $p_{\tilde y}$ is the probability that the network gives to the example's label. The constant
# $A$, which replaces $\log 0$ in RCE, appears only in a product with $\beta$, so we fix $A = -4$.
# Unless we say otherwise, SL has $\alpha = 0.1$ and $\beta = 1$.
#
# A wrong label counts as **memorised** when the network predicts that label for its training image.
#
# **Your task.** At the noise rate $\eta = 0.6$, keep $\beta = 1$, move $\alpha$, and watch both panels.
# What is the largest $\alpha$ at which SL ends above 75%? Then compare $\alpha = \beta = 1$ with
# $\alpha = \beta = 0.1$. Both mix CE and RCE in the same ratio: are the results the same?

# %% tags=["plumbing"]
# Widget: the recorded grid over η, α and β
RATES, ALPHAS, BETAS = [0, 0.2, 0.4, 0.6, 0.8], [0.01, 0.03, 0.1, 0.3, 1.0], [0.1, 0.3, 1.0]


def both_curves(run):
    return 100 * np.array([run.test_accuracy, np.nan_to_num(run["wrong_memorised"])])


curves = {key: np.stack([both_curves(run) for run in runs], 1) for key, runs in grid.items()}
grid_figure, grid_panels = views.panels(2, height=3.7)
grid_panels[0].set(ylim=(0, 100), ylabel="test accuracy (%)")
grid_panels[0].axhline(CLEAN, **CLEAN_LINE)
grid_panels[1].set(ylim=(-1, 57), ylabel="wrong labels memorised (%)")
for ax in grid_panels:
    ax.set(xlim=(1, 20), xlabel="epoch", xticks=[1, 5, 10, 15, 20])
    ax.grid(axis="y")
grid_figure.suptitle(
    f"{RECORDED}, learning rate 0.05: mean and range of three recorded seeds", size=10.5
)
views.legend(grid_figure, {"CE": views.COLOURS["CE"], "SL": views.COLOURS["SL"]} | ON_CLEAN)


def draw_grid(rate, alpha, beta, live):
    shown = {"CE": curves[rate, 1, 0], "SL": curves[rate, alpha, beta]}
    for name, pair in shown.items():
        for panel, seeds in zip(grid_panels, pair, strict=True):
            views.plot_seeds(panel, seeds, views.COLOURS[name])
    ce, sl = (pair[0, :, -1].mean() for pair in shown.values())
    grid_panels[0].set_title(f"CE ends at {ce:.0f}%, SL at {sl:.0f}%")
    grid_panels[1].set_title("" if live is None else "Dashed: the SL that you have just trained")
    if live is not None:
        for panel, curve in zip(grid_panels, both_curves(live), strict=True):
            panel.plot(np.arange(len(curve)) + 1, curve, color="black", ls="--", lw=1)


views.Explorer(
    grid_figure,
    draw_grid,
    {
        "rate": views.slider("noise rate η", RATES, 0.6),
        "alpha": views.slider("α (weight of CE)", ALPHAS, 0.1),
        "beta": views.slider("β (weight of RCE)", BETAS, 1.0),
    },
    live=lambda rate, alpha, beta: train(Run(Loss("sl", alpha=alpha, beta=beta), rate=rate)),
    alt="Test accuracy and memorised wrong labels by epoch, under CE and under SL.",
)

# %% tags=["verify"]
ends = {key: pair[0, :, -1].mean() for key, pair in curves.items()}
learnt = {key: pair[1, :, -1].mean() for key, pair in curves.items()}
# Paper: wang/alpha holds.
claim(
    "At every noisy η and every β, each tenfold cut in α leaves fewer wrong labels memorised.",
    [learnt[r, a, b] < learnt[r, round(10 * a, 2), b] for r, a, b in grid if r > 0 and a <= 0.1]
    + [learnt[0.6, 0.1, 1] < learnt[0.6, 1, 0] / 2],
    f"At η = 0.6, β = 1: from {learnt[0.6, 1, 1]:.0f}% at α = 1 to {learnt[0.6, 0.01, 1]:.0f}%.",
)
claim(
    "At η = 0.6 it takes α = 0.03 to end above 75%. A tenth of the loss gains five points.",
    [max(a for a in ALPHAS if ends[0.6, a, 1] > 75) == 0.03]
    + [[round(ends[0.6, x, x]) for x in (1, 0.1)] == [60, 65]],
    ", ".join(f"{key}: {ends[key]:.1f}%" for key in [(0.6, 0.03, 1), (0.6, 1, 1), (0.6, 0.1, 0.1)]),
)

# %% [markdown] tags=["answer"]
# At $\alpha = 0.1$, SL memorises less than half as many wrong labels as CE, and so loses less accuracy.
# Most wrong labels have a low probability, so their weight is close to $\alpha$, and a smaller $\alpha$
# slows memorising further. Of the values on the slider, 0.03 is the largest $\alpha$ at which SL ends
# above 75%.
#
# The ratio alone does not decide the result. With $\alpha = \beta = 1$, SL ends at 60%, and with
# $\alpha = \beta = 0.1$ it ends at 65%. The second loss is a tenth of the first, so it takes smaller
# steps. The next section measures how much that matters.

# %% [markdown] tags=["guess"]
# ## Which part of SL raises the accuracy?
# *4 minutes*
#
# SL differs from CE in two ways: it adds RCE, and it multiplies CE by 0.1. An **ablation** tries such
# changes one at a time. Below, "0.1 × CE" is SL without its RCE term, so it gives every example the same
# weight, as CE does. Will it end any higher than CE? Guess, then run.

# %% tags=["plumbing"]
# Figure: SL taken apart
parts = symmetric_learning.ablations()
rows = {  # the experiment's name: the row's name, and its colour
    "CE": ("CE", "CE"),
    "0.1 CE": ("0.1 × CE", "CE"),
    "CE, lr 0.005": ("CE, 0.1 × learning rate", "CE"),
    "5 CE": ("5 × CE", "CE"),
    "RCE": ("RCE", "RCE"),
    "5 RCE": ("5 × RCE", "RCE"),
    "SL": ("SL = 0.1 × CE + RCE", "SL"),
}
figure, ax = views.panels(width=7.4, height=3.6)
for row, (name, (_, colour)) in enumerate(rows.items()):
    seeds = percent(parts[name], "last")
    dots(ax, row, seeds, colour)
    ax.text(seeds.max() + 0.7, row, f"{seeds.mean():.0f}%", va="center")
ax.axvline(CLEAN, **CLEAN_LINE)
name_rows(ax, [label for label, _ in rows.values()])
ax.set_xlabel("test accuracy at the last epoch (%)")
figure.suptitle(f"{RECORDED}, η = 0.6: a dot for each recorded seed", size=10.5)
views.legend(figure, ON_CLEAN)
views.show(figure, "The last epoch's accuracy under CE, RCE, multiples of each, and SL.")

# %% tags=["verify"]
SHIRT = data.fashion_mnist().classes.index("shirt")
end = {name: percent(runs, "last") for name, runs in parts.items()}
shirts = {name: np.mean([r["class_accuracy"][-1, SHIRT] for r in parts[name]]) for name in parts}
fitted = {name: np.mean([r["wrong_memorised"][-1] for r in parts[name]]) for name in parts}
claim(
    "0.1 × CE gains 11 points, as a tenth of the learning rate does. It and 5 × CE memorise less.",
    [
        round((end["0.1 CE"] - end["CE"]).mean()) == 11,
        *(abs(end["0.1 CE"] - end["CE, lr 0.005"]) < 0.5),
    ]
    + [fitted[name] < fitted["CE"] - 0.1 for name in ("0.1 CE", "5 CE")],
    "Memorised: " + ", ".join(f"{name} {share:.0%}" for name, share in fitted.items()) + ".",
)
# Paper: wang/ablation holds in part. On the small dense network RCE alone ends above SL, and 0.1 CE
# gets two thirds of SL's gain.
claim(
    "RCE alone ends highest, but gets under a fifth of the shirts right.",
    [max(end, key=lambda name: end[name].mean()) == "RCE", shirts["RCE"] < 0.2],
    "Shirts right: " + ", ".join(f"{name} {shirts[name]:.0%}" for name in ("RCE", "SL")) + ".",
)

# %% [markdown] tags=["answer"]
# 0.1 × CE ends 11 points higher than CE, which is two thirds of SL's lead, with no RCE at all. A step
# of gradient descent is the learning rate times the gradient, so 0.1 × CE is the same as CE at a tenth
# of the learning rate. With smaller steps, the network memorises fewer wrong labels in its 20 epochs.
# (5 × CE takes larger steps, and yet it also memorises fewer than CE. We have not tested why.)
#
# RCE alone ends highest. But it gets fewer than a fifth of the shirts right, which this figure does not
# show. As lesson 04 explained, RCE gives a small weight to a class that is not yet learnt. The main
# finding is that **changing the loss also changes the size of the steps**. If two losses share one
# learning rate, we cannot tell which of those changes we have measured.

# %% [markdown]
# ## A fair comparison tunes every loss by the same rule
# *10 minutes*
#
# To **tune** a loss is to try several settings and keep the best. We must not choose on the test set,
# because then it would no longer be a fair test. And a user with noisy data has no clean labels. So we
# keep 2,000 images out of training, and choose on their **validation** labels, which are as noisy as the
# training labels. From here on the course follows this rule, separately for each kind of noise and each
# noise rate:
#
# 1. Give each loss **six candidates**. These are six learning rates, or three learning rates for each
#    of two values of the loss's own setting, such as $\alpha$. Train them with one seed.
# 2. **Choose by validation accuracy.** If you will stop early, score each candidate at its best epoch.
#    If you will not, score it at its last epoch. The candidate with the highest score is the winner.
# 3. If the winner has the lowest or highest learning rate, a better one may lie outside the range.
#    So **try one that is about three times lower or higher**, and choose again.
# 4. **Repeat the winner** with two more seeds. Only now look at the test set.
#
# Here are SL's candidates under symmetric noise at $\eta = 0.6$.
# [The manual](../docs/sweeps.md#comparing-methods) shows how to run such a search.

# %%
tuned = results["symmetric", 0.6]

for trial in tuned["SL"].trials:
    alpha = trial.run.loss.arguments["alpha"]
    lr = trial.run.recipe.lr
    best = trial["validation_accuracy"].max()  # over the 20 epochs
    print(f"α = {alpha:<4}  learning rate {lr:<6}  best validation accuracy {best:.1%}")

# %% tags=["verify"]
tried = [(t.run.loss.arguments["alpha"], t.run.recipe.lr) for t in tuned["SL"].trials]
peaks = [t["validation_accuracy"].max() for t in tuned["SL"].trials]
claim(
    "SL's first candidate wins at the edge, and a seventh is tried below it. All score under 40%.",
    [
        np.argmax(peaks) == 0,
        tried[0] == (0.1, 0.002),
        tried[6:] == [(0.1, 0.0006)],
        max(peaks) < 0.4,
    ],
    f"Candidates: {tried}.",
)

# %% [markdown]
# The scores are low because even a perfect classifier would agree with only about 40% of these labels.
# The first row wins. Its learning rate was the lowest of the six, so step 3 added the last row, which
# did worse.
#
# ### Exercise 1: choose without the test set
#
# `validation` and `test` are NumPy arrays of accuracies, with a row for each candidate and a column
# for each epoch. A user tunes and stops early. Return the one test accuracy that this user should
# report.
#
# <details><summary>Hint</summary>
#
# Choose a row, then a column in that row. Do not use `test` for either choice.
#
# </details>


# %%
def early_stopped(validation, test):
    # BEGIN SOLUTION
    candidate = validation.max(1).argmax()
    epoch = validation[candidate].argmax()
    return test[candidate, epoch]
    # END SOLUTION


check("05/early_stopped", early_stopped)

# %% [markdown] tags=["guess"]
# ## How many of the 16 points are left?
# *3 minutes*
#
# With 60% wrong labels and one shared learning rate, SL ends 16 points above CE. Now we tune both
# losses and stop both early, using only noisy validation labels.
#
# How large is SL's lead now? Guess, then run.

# %% tags=["plumbing"]
# Figure: what tuning leaves of SL's lead


def plot_leads(rows, title):
    """CE's and SL's seeds, from {row's name: (runs by loss, when)}, and SL's mean lead."""
    figure, ax = views.panels(width=7.8, height=1.9 + 0.3 * len(rows))
    ax.axvline(CLEAN, **CLEAN_LINE)
    for row, (runs, when) in enumerate(rows.values()):
        ce, sl = percent(runs["CE"], when), percent(runs["SL"], when)
        dots(ax, row - 0.12, ce, "CE")
        dots(ax, row + 0.12, sl, "SL")
        tie = ", a tie" if sl.min() <= ce.max() and ce.min() <= sl.max() else ""
        ax.text(88.5, row, f"{(sl - ce).mean():+.1f}{tie}", va="center")
    name_rows(ax, rows)
    ax.set(xlim=(54, 88), xlabel="test accuracy (%), with a dot for each recorded seed")
    ax.text(88.5, -0.6, "SL's lead", weight="bold")
    figure.suptitle(f"{RECORDED}, {title}", size=10.5)
    views.legend(figure, DOTS | ON_CLEAN)
    return figure


untuned = {"CE": ce_runs, "SL": sl_runs}
steps = {
    "not tuned, last epoch": (untuned, "last"),
    "not tuned, stopped early": (untuned, "picked"),
    "tuned, last epoch": (tuned, "last"),
    "tuned, stopped early": (tuned, "picked"),
}
views.show(
    plot_leads(steps, "symmetric noise η = 0.6"),
    "Tuning or early stopping brings CE close to SL. Both stay below the accuracy on clean labels.",
)

# %% tags=["verify"]
left = np.array([(percent(m["SL"], w) - percent(m["CE"], w)).mean() for m, w in steps.values()])
cost = CLEAN - percent(tuned["CE"]).mean()
stopped_at = [run["wrong_memorised"][run.row("picked")] for run in ce_runs]
stopped_at += [run["wrong_memorised"][-1] for run in tuned["CE"].finished]
claim(
    "Early stopping leaves three points, and tuning two: a third of what the noise costs tuned CE.",
    [*(left.round() == [16, 3, 2, 2]), 6 < cost < 7, 0.3 < left[-1] / cost < 0.37]
    + [max(stopped_at) < 0.15],
    f"Leads: {left.round(1)}. Cost: {cost:.1f}. "
    f"Stopped or tuned, CE memorises {max(stopped_at):.0%}.",
)

# %% [markdown] tags=["answer"]
# **On this network, two points are left.** Most of the 16 came from CE memorising wrong labels. Early
# stopping or a lower learning rate prevents most of that memorising, without a new loss.
#
# The dotted line is the accuracy on clean labels. Tuned CE is between six and seven points below it,
# which is what the noise costs. So SL's two points recover about a third of that cost.

# %% [markdown]
# ## SL gains most under heavy symmetric noise
# *4 minutes*
#
# We repeat the fair comparison under other noise. **Asymmetric** noise sends a class's wrong labels to
# one similar class, such as pullover to shirt. A name such as "symmetric 0.6" gives the kind of noise
# and its noise rate $\eta$.
#
# Results vary from seed to seed. So we call one loss **ahead** of another only if its worst seed beats
# the other's best seed. If neither is ahead, it is a **tie**: three seeds cannot tell them apart.

# %% tags=["plumbing"]
# Figure: SL's lead under each noise
noises = {f"{kind} {rate:g}": (runs, "picked") for (kind, rate), runs in results.items()}
views.show(
    plot_leads(noises, "tuned and stopped early"),
    "SL leads CE by ten points at symmetric noise 0.8, and by about two or less under the others.",
)


# %% tags=["verify"]
def against(loss, rival):
    """The standing and the mean lead, under each noise for which `loss` was tuned."""
    pairs = [(percent(r[loss]), percent(r[rival])) for r in results.values() if loss in r]
    return [standing(*pair) for pair in pairs], np.array([(a - b).mean() for a, b in pairs])


words, leads = against("SL", "CE")
won_back = leads[1:] / np.array([CLEAN - percent(r["CE"]).mean() for r in results.values()])[1:]
# Paper: wang/comparison holds in part. On the small dense network, against tuned, early-stopped CE,
# the lead is about two points or less, except at symmetric 0.8.
claim(
    "SL is ahead of tuned, early-stopped CE, except on clean labels and at asymmetric 0.3.",
    [
        words == ["level", *["ahead"] * 5, "level", "ahead"],
        *(leads.round() == [0, 1, 2, 2, 10, 1, 1, 1]),
    ]
    + [*(won_back[:4] > 0.3), won_back[-1] < 0.15],
    f"Leads: {leads.round(1)}. Share of the noise's cost won back: {won_back.round(2)}.",
)

# %% [markdown]
# Under symmetric noise SL recovers about a third or more of what the noise costs. That is one or two
# points up to $\eta = 0.6$. At $\eta = 0.8$ it is ten points, because there the noise costs much more.
#
# At asymmetric 0.4 SL recovers very little, and the weight $w$ suggests why. The weight separates right
# labels from wrong ones only if the network gives them different probabilities. At symmetric 0.6 the
# right label is six times as common as each wrong one. At asymmetric 0.4, in a class that the noise
# changes, it is only one and a half times as common as the wrong one. So we expect the network to find
# both likely.
#
# ## Would another loss do as well?
# *8 minutes*
#
# Here are six other losses, each written for one example, with $K$ classes.
#
# | loss | formula | idea |
# |:--|:--|:--|
# | label smoothing (LS) | $(1 - \varepsilon)\,\mathrm{CE} - \frac{\varepsilon}{K} \sum_k \log p_k$ | spread a share $\varepsilon$ of the label over all classes |
# | soft bootstrap | $b\,\mathrm{CE} - (1 - b) \sum_k p_k \log p_k$ | mix the label with the network's probabilities |
# | hard bootstrap | $b\,\mathrm{CE} - (1 - b) \log \max_k p_k$ | mix the label with the predicted class |
# | generalised CE (GCE) | $(1 - p_{\tilde y}^{\,q}) / q$ | give each example the weight $p_{\tilde y}^{\,q}$ |
# | mean absolute error (MAE) | $2\,(1 - p_{\tilde y})$ | give each example the weight $2\,p_{\tilde y}$ |
# | label smoothing + RCE | $\alpha\,\mathrm{LS} + \mathrm{RCE}$ | SL, with LS in place of CE |
#
# The two **bootstraps** (Reed et al. 2015) are new in this course. They replace a part of the label by
# the network's own prediction, which may be right where the label is wrong. The **trust** $b$ is the
# share of the given label in that mixture.
#
# ### Exercise 2: write the hard bootstrap
#
# From logits `z` of shape (N, K), N labels `given` and the `trust` $b$, return the mean loss.
#
# <details><summary>Hint</summary>
#
# Both terms are cross entropies, which `F.cross_entropy` computes from logits. The second takes
# `z.argmax(1)` as its labels.
#
# </details>


# %%
def hard_bootstrap(z, given, trust):
    # BEGIN SOLUTION
    predicted = z.argmax(1)
    return trust * F.cross_entropy(z, given) + (1 - trust) * F.cross_entropy(z, predicted)
    # END SOLUTION


check("05/hard_bootstrap", hard_bootstrap)

# %% tags=["verify"]
logits, label = torch.tensor([[2.0, -1.0, 0.5, 0.0]]), torch.tensor([2])
p, plain = logits.softmax(1)[0], F.cross_entropy(logits, label)
smoothed = 0.9 * plain - 0.1 * p.log().mean()
formulas = {  # at the first of each loss's values
    "label smoothing": smoothed,
    "soft bootstrap": 0.95 * plain - 0.05 * (p * p.log()).sum(),
    "hard bootstrap": 0.8 * plain - 0.2 * p.max().log(),
    "MAE": 2 * (1 - p[2]),
    "GCE": (1 - p[2] ** 0.7) / 0.7,
    "label smoothing + RCE": 0.1 * smoothed + 4 * (1 - p[2]),
}
built = {name: tuned[name].trials[0].run.loss.build(None, "cpu") for name in formulas}
claim(
    "The table's formulas are the losses that were trained.",
    [built[name](logits, label).isclose(value) for name, value in formulas.items()],
    "Compared on one example of four classes.",
)

# %% [markdown] tags=["answer"] summary="The values that tuning tried"
# Label smoothing: $\varepsilon$ = 0.1 and 0.3. Soft bootstrap: $b$ = 0.95 and 0.7. Hard bootstrap:
# $b$ = 0.8 and 0.6. GCE: $q$ = 0.7 and 0.9. Label smoothing + RCE: $\alpha$ = 0.1 and 1, at
# $\varepsilon = 0.1$. MAE has no setting, so it got six learning rates.

# %% [markdown] tags=["guess"]
# We tuned eight losses by the same rule, under four settings of the noise. The shaded band is the range
# of SL's three seeds, so a loss is ahead of SL if all its dots lie to the right of the band.
#
# Will any loss be ahead of SL? Guess, then run.

# %% tags=["plumbing"]
# Figure: every seed of every tuned method
figure, axes = views.panels(4, width=9.2, height=3.9, sharey=True)
for ax, (kind, rate) in zip(axes, symmetric_learning.HARD_NOISES, strict=True):
    scores = {name: percent(runs) for name, runs in results[kind, rate].items()}
    ax.axvspan(scores["SL"].min(), scores["SL"].max(), color=views.COLOURS["SL"], alpha=0.15, lw=0)
    ax.axvline(CLEAN, **CLEAN_LINE)
    for row, (name, seeds) in enumerate(scores.items()):
        dots(ax, row, seeds, name)
    name_rows(ax, scores)
    ax.set(title=f"{kind} {rate}", xlabel="test accuracy (%)")
    ax.locator_params(axis="x", nbins=4, integer=True)
    ax.margins(x=0.1)
figure.suptitle(f"{RECORDED}, tuned and stopped early. Each panel has its own scale", size=10.5)
views.legend(figure, {"one recorded seed": DOTS["CE"] | {"color": "grey"}} | ON_CLEAN)
views.show(figure, "Four panels, one for each noise, with three dots for each of eight losses.")

# %% tags=["verify"]
# Paper: wang/comparison holds in part. On the small dense network GCE does as well.
claim(
    "No loss is ahead of SL. GCE ties with it under four noises, the hard bootstrap under three.",
    ["ahead" not in against(name, "SL")[0] for name in tuned]
    + [against("GCE", "SL")[0] == ["level"] * 4]
    + [against("hard bootstrap", "SL")[0].count("level") == 3],
    f"GCE's leads over SL: {against('GCE', 'SL')[1].round(1)}.",
)
PULLOVER = data.fashion_mnist().classes.index("pullover")
mae_pullovers = results["asymmetric", 0.4]["MAE"].class_accuracy("picked")[:, PULLOVER]
claim(
    "At asymmetric 0.4, MAE is far behind CE, and gets no pullover right.",
    [against("MAE", "CE")[1][3] < -5, *(mae_pullovers == 0)],
    f"MAE's leads over CE: {against('MAE', 'CE')[1].round(1)}.",
)
# Paper: wang/enhancing holds. For label smoothing.
claim(
    "Label smoothing ties with CE. Adding RCE puts it ahead, and into a tie with SL.",
    [
        set(against("label smoothing", "CE")[0]) == {"level"},
        set(against("label smoothing + RCE", "label smoothing")[0]) == {"ahead"},
        set(against("label smoothing + RCE", "SL")[0]) == {"level"},
    ],
    f"What RCE adds: {against('label smoothing + RCE', 'label smoothing')[1].round(1)}.",
)

# %% [markdown] tags=["answer"]
# No loss is ahead of SL, but several tie with it. GCE ties in all four panels. Like SL, it gives
# unlikely labels a small weight. The hard bootstrap ties in three. Its second term raises the
# probability of the predicted class, and so weakens the effect of a label that differs from the
# prediction.
#
# Label smoothing changes right and wrong labels in the same way, and does no better than CE until RCE is
# added. MAE is far behind CE at asymmetric 0.4, where it gets no pullover right. Its weight can fall to
# 0, so it can leave a whole class unlearnt.

# %% [markdown] tags=["guess"]
# ## Does SL help the hardest class?
# *5 minutes*
#
# Wang et al. designed SL to help the hard classes, which CE does not learn well enough. In these images
# the hardest class is the shirt. Will shirts gain when tuned SL replaces tuned CE? Guess, then run.

# %% tags=["plumbing"]
# Figure: tuned CE and SL, class by class
classes = data.fashion_mnist().classes
clean_by_class = 100 * clean_runs.class_accuracy("picked").mean(0)
hardest_first = clean_by_class.argsort()
CLEAN_TICK = {"color": views.COLOURS["clean"], "marker": "|", "ms": 13, "mew": 2, "ls": ""}
figure, axes = views.panels(2, height=4.2, sharex=True, sharey=True)
for ax, (kind, rate) in zip(axes, [("symmetric", 0.6), ("asymmetric", 0.4)], strict=True):
    for name, shift in [("CE", -0.14), ("SL", 0.14)]:
        seeds = 100 * results[kind, rate][name].class_accuracy("picked")
        for row, k in enumerate(hardest_first):
            dots(ax, row + shift, seeds[:, k], name)
    ax.plot(clean_by_class[hardest_first], range(len(classes)), **CLEAN_TICK)
    name_rows(ax, [classes[k] for k in hardest_first])
    ax.set(title=f"{kind} {rate}", xlabel="test accuracy (%)")
figure.suptitle(f"{RECORDED}, tuned and stopped early: a dot for each recorded seed", size=10.5)
views.legend(figure, DOTS | {"CE on clean labels": CLEAN_TICK})
views.show(figure, "Each class's accuracy under tuned CE and tuned SL, for two kinds of noise.")

# %% tags=["verify", "varies"]
per_class = {
    noise: [100 * runs[name].class_accuracy("picked") for name in ("SL", "CE")]
    for noise, runs in results.items()
}
even, uneven = (
    np.subtract(*per_class[n]).mean(0) for n in [("symmetric", 0.6), ("asymmetric", 0.4)]
)
claim(
    "At symmetric 0.6 only shirts lose, by 8. At asymmetric 0.4 they gain 10; pullovers lose 25.",
    [hardest_first[0] == SHIRT, (even > 0).sum() == 9]
    + [np.round([even[SHIRT], uneven[SHIRT], uneven[PULLOVER]]).tolist() == [-8, 10, -25]],
    f"SL less CE, by class: {even.round(1)} and {uneven.round(1)}.",
)
gaps = [[np.ptp(each, axis=1) for each in pair] for pair in per_class.values()]
# Paper: wang/hard-classes didn't show here. On the small dense network, against tuned CE, SL does
# not narrow the gap between the best class and the worst.
claim(
    "The gap between the best class and the worst is never clearly narrower under SL.",
    [standing(*pair) != "behind" for pair in gaps],
    f"SL's gap less CE's: {np.round([(a - b).mean() for a, b in gaps], 1)}.",
)
winner = tuned["SL"].stopped[0].run
again = train(
    Run(winner.loss, rate=0.6, recipe=winner.recipe, keep=("clean_confidence",)), progress=False
)
p_right = again["clean_confidence"].mean(0).diagonal()
claim(
    "During tuned SL's training, shirts' right labels have the lowest probability, and so weight.",
    p_right[SHIRT] < np.delete(p_right, SHIRT).min() - 0.1,
    f"Mean over the epochs, by class: {p_right.round(2)}.",
)

# %% [markdown] tags=["answer"]
# At symmetric 0.6 the shirt *loses* eight points, in the mean of the three seeds. Every other class
# gains in the mean, although for many of them the dots of the two losses overlap. The weight suggests
# why shirts lose. During training, the right labels of shirts get a lower probability than those of any
# other class. So SL gives them the lowest weight, while CE gives every example the same weight.
#
# At asymmetric 0.4 shirts gain ten points, but pullovers lose 25. This noise labels many pullovers
# "shirt", and the two look alike. The likely cause is the one from lesson 04: where classes overlap, RCE
# favours whichever label the noise has made more common.
#
# SL does not clearly narrow the gap between the best class and the worst, under any noise that we
# tried. So on this network we do not see the help for hard classes that the paper reports.

# %% [markdown] tags=["guess"]
# ## Does SL gain more on a convolutional network?
# *10 minutes*
#
# Wang et al. used convolutional networks. So we repeat the fair comparison, under two noises, with the
# one that they used for MNIST. It has two convolutional layers and two dense layers, and it trains on
# our 10,000 images for 30 epochs. Each time it sees an image, we shift the image by up to two pixels,
# and half of the time we mirror it. This is called **augmentation**.
#
# On the dense network at symmetric 0.6, SL led by two points, and shirts lost accuracy. Will that happen
# again? Guess, then run.

# %% tags=["plumbing"]
# Figure: tuned CE and SL on a convolutional network
by_noise = {"convolutional": convolutional.convolutional_comparison(), "dense": results}
networks = {network: runs["symmetric", 0.6] for network, runs in by_noise.items()}
on_clean = {
    "dense": clean_runs.stopped,
    "convolutional": convolutional.convolutional_on_clean_labels(),
}


def by_class(records):
    """Test accuracy in percent at the picked epoch, for each seed and class."""
    return 100 * np.array([run["class_accuracy"][run.row("picked")] for run in records])


cases = [(network, noise) for noise in convolutional.NOISES for network in networks]
figure, (overall, each) = views.panels(2, width=9.2, height=4.2)
for name, shift in [("CE", -0.14), ("SL", 0.14)]:
    for row, (network, noise) in enumerate(cases):
        dots(overall, row + shift / 2, percent(by_noise[network][noise][name]), name)
    for row, k in enumerate(hardest_first):
        dots(each, row + shift, by_class(networks["convolutional"][name].stopped)[:, k], name)
overall.plot([percent(on_clean[network]).mean() for network, _ in cases], range(4), **CLEAN_TICK)
each.plot(by_class(on_clean["convolutional"]).mean(0)[hardest_first], range(10), **CLEAN_TICK)
name_rows(overall, [f"{network},\n{kind} {rate}" for network, (kind, rate) in cases])
name_rows(each, [classes[k] for k in hardest_first])
overall.set(title="Both networks, on all classes", xlabel="test accuracy (%)")
each.set(title="Convolutional, symmetric 0.6, by class", xlabel="test accuracy (%)")
figure.suptitle("Fashion-MNIST, tuned and stopped early: a dot for each recorded seed", size=10.5)
views.legend(figure, DOTS | {"CE on clean labels": CLEAN_TICK})
views.show(figure, "With convolutions, SL leads CE at symmetric 0.6, and ties at asymmetric 0.4.")

# %% tags=["verify"]
ce, sl = (networks["convolutional"][name] for name in ("CE", "SL"))
ceiling = percent(on_clean["convolutional"]).mean()
lead, lost = (percent(sl) - percent(ce)).mean(), ceiling - percent(ce).mean()
skewed = [percent(by_noise["convolutional"]["asymmetric", 0.4][name]) for name in ("SL", "CE")]
# Paper: wang/comparison holds in part. On Wang et al.'s four-layer network, SL is ahead of tuned CE
# at symmetric 0.6, and ties with it at asymmetric 0.4.
claim(
    "With convolutions, SL recovers three of seven lost points, but none under asymmetric noise.",
    [standing(percent(sl), percent(ce)) == "ahead", round(lead) == 3, round(lost) == 7]
    + [round(ceiling) == 90, standing(*skewed) == "level", *(np.mean(skewed, 1).round() == 85)],
    f"CE {percent(ce).mean():.1f}%, SL {percent(sl).mean():.1f}%, clean labels {ceiling:.1f}%.",
)
remembered = [run["wrong_memorised"][-1] for run in ce.stopped + sl.stopped]
claim(
    "At its last epoch, neither predicts more than 5% of the wrong labels, and SL is still ahead.",
    [max(remembered) < 0.05, standing(percent(sl, "last"), percent(ce, "last")) == "ahead"],
    f"Memorised, by run: {np.round(remembered, 3)}.",
)
gain = (by_class(sl.stopped) - by_class(ce.stopped)).mean(0)
# Paper: wang/hard-classes holds in part. On the four-layer network the hardest class gains in
# the mean, but less than some easy ones.
claim(
    "Eight classes gain in the mean. Shirts gain about four points, and sandals more.",
    [(gain > 0).sum() == 8, round(gain[SHIRT]) == 4, gain[classes.index("sandal")] > gain[SHIRT]]
    + [by_class(on_clean["convolutional"]).mean(0).argmin() == SHIRT]
    + [standing(*(by_class(runs.stopped)[:, SHIRT] for runs in (sl, ce))) == "level"],
    f"SL less CE, by class: {gain.round(1)}.",
)

# %% [markdown] tags=["answer"]
# **At symmetric 0.6, SL now leads by three points, and its worst seed beats CE's best.** This network reaches 90% on
# clean labels, and the noise costs tuned CE seven points. So SL recovers almost half of that cost.
#
# Eight of the ten classes gain in the mean. **Shirts now gain about four points**, although the dots of the two
# losses just overlap. That is closer to what the paper reports, but the hardest class does not gain most:
# sandals gain more. So a verdict from one network does not always hold for another.
#
# This lead does not come from less memorising. Even at the last epoch, CE predicts the wrong label for
# only about 4% of the wrongly labelled images. But under CE those labels still push the network in wrong
# directions at every step, while SL gives them a small weight $w$. That is the likely reason for its lead.
#
# **At asymmetric 0.4, SL and CE tie at 85%.** As on the dense network, SL does little against a wrong label that is
# almost as common as the right one. [Lesson 13](13_after_the_papers.ipynb) compares eight more methods on this network.

# %% [markdown]
# Now compare the two networks yourself. Each uses the learning rate that tuning chose for its CE at
# $\eta = 0.6$, so nothing here is tuned for SL. With $\beta = 0$, SL has no RCE term and is just
# $\alpha$ times CE.
#
# **Your task.** On the convolutional network, does SL gain from adding RCE, or from making $\alpha$ small,
# or does it need both? Then raise the noise rate to 0.8, and find the best $\alpha$. Keep that $\alpha$, switch to the
# dense network, and look at the shirts. Each curve is one seed, so ignore differences of about a point.

# %% tags=["plumbing"]
# Widget: both networks, over η, α and β
both = convolutional.grid_on_both_networks()
both_figure, (epoch_ax, class_ax) = views.panels(2, height=3.9)
epoch_ax.set(xlim=(1, 30), ylim=(0, 95), xlabel="epoch", ylabel="test accuracy (%)", title=" ")
epoch_ax.grid(axis="y")
class_ax.set(xlim=(-2, 102), xlabel="test accuracy (%)", title="Each class, stopped early")
name_rows(class_ax, [classes[k] for k in hardest_first])
both_figure.suptitle("Fashion-MNIST under symmetric noise: one recorded seed", size=10.5)
views.legend(both_figure, DOTS | {"CE on clean labels": CLEAN_LINE | {"marker": "|", "ms": 10}})


def draw_both(network, rate, alpha, beta):
    shown = {"CE": both[network, rate, 1, 0], "SL": both[network, rate, alpha, beta]}
    for (name, runs), shift in zip(shown.items(), (-0.12, 0.12), strict=True):
        views.plot_seeds(epoch_ax, [100 * runs[0].test_accuracy], views.COLOURS[name])
        class_ax.plot(by_class(runs)[0, hardest_first], np.arange(10) + shift, **DOTS[name])
    epoch_ax.axhline(percent(on_clean[network]).mean(), **CLEAN_LINE)
    class_ax.plot(by_class(on_clean[network]).mean(0)[hardest_first], range(10), **CLEAN_TICK)
    scores = [f"{name} {percent(runs)[0]:.0f}%" for name, runs in shown.items()]
    epoch_ax.set_title("Stopped early: " + ", ".join(scores))


views.Explorer(
    both_figure,
    draw_both,
    {
        "network": views.choice("network", networks, "convolutional"),
        "rate": views.slider("noise rate η", [0.4, 0.6, 0.8], 0.6),
        "alpha": views.slider("α (weight of CE)", [0.01, 0.1, 1.0], 0.1),
        "beta": views.slider("β (weight of RCE)", [0.0, 0.1, 1.0], 1.0),
    },
    alt="Test accuracy by epoch and by class, under CE and under SL, for either network.",
)

# %% tags=["verify"]
cnn = {key[1:]: runs for key, runs in both.items() if key[0] == "convolutional"}
over_ce = {key: (percent(runs) - percent(cnn[key[0], 1, 0]))[0] for key, runs in cnn.items()}
claim(
    "Each network has the learning rate that tuning chose for its CE.",
    [both[n, 0.6, 1, 0][0].run == runs["CE"].stopped[0].run for n, runs in networks.items()],
    "Compared with the winners at η = 0.6.",
)
# Paper: wang/ablation holds. On the four-layer network with one seed, for 0.1 CE and CE + RCE.
claim(
    "A small α alone never gains. At 0.4 and 0.6, adding RCE gains a point or two, both three.",
    [over_ce[rate, alpha, 0] < 0 for rate in (0.4, 0.6, 0.8) for alpha in (0.01, 0.1)]
    + [round(over_ce[rate, 1, 1]) in (1, 2) for rate in (0.4, 0.6)]
    + [round(over_ce[rate, alpha, 1]) == 3 for rate in (0.4, 0.6) for alpha in (0.01, 0.1)]
    + [0 < ceiling - percent(cnn[0.4, 0.1, 1])[0] < 1],
    ", ".join(f"{key}: {value:+.1f}" for key, value in over_ce.items() if value),
)
heavy = {key[1:]: gain for key, gain in over_ce.items() if key[0] == 0.8}
claim(
    "At 0.8, α = 0.01 gains six points. With α = 0.1, SL stops at epoch 5, and ends seven ahead.",
    [max(heavy, key=heavy.get) == (0.01, 1), round(heavy[0.01, 1]) == 6, abs(heavy[0.1, 1]) < 1]
    + [cnn[0.8, 0.1, 1][0].row("picked") + 1 == 5]
    + [round((percent(cnn[0.8, 0.1, 1], "last") - percent(cnn[0.8, 1, 0], "last"))[0]) == 7],
    ", ".join(f"{key}: {value:+.1f}" for key, value in heavy.items()),
)
shirts = [by_class(both["dense", rate, 0.01, 1])[0, SHIRT] for rate in (0.4, 0.6, 0.8)]
faster = by_class([run for run in tuned["SL"].trials if run.run.loss == Loss("sl", alpha=0.01)])
claim(
    "With α = 0.01, the dense network gets almost no shirt right, unless its learning rate rises.",
    [max(shirts) < 2, faster[:, SHIRT].max() > 40],
    f"Shirts: {np.round(shirts)}. At higher learning rates: {faster[:, SHIRT].round()}.",
)

# %% [markdown] tags=["answer"]
# **SL needs both.** A small $\alpha$ alone only lowers the learning rate, which was already tuned, so it
# gains nothing. At $\eta$ = 0.4 and 0.6, adding RCE to the whole of CE gains one or two points. With a small
# $\alpha$ as well, an unlikely label gets a much smaller weight than a likely one, and SL gains three. At
# $\eta = 0.4$, $\alpha = 0.1$ brings it within one point of clean labels.
#
# **At $\eta = 0.8$, the smallest $\alpha$ is best.** With $\alpha = 0.01$ and $\beta = 1$, SL gains six points over CE.
# With $\alpha = 0.1$ it also ends well above CE. But the very noisy validation labels stop that run after only five
# epochs, when it is no better than CE.
#
# **On the dense network, $\alpha = 0.01$ gets almost no shirt right.** While the network finds the label "shirt"
# unlikely, shirts have a weight near $\alpha$. At CE's small learning rate, that is too little to learn them in 20
# epochs. A higher learning rate brings many of them back, which is why we tune $\alpha$ and the learning rate together.

# %% [markdown]
# ## Can noisy labels choose the learning rate?
# *9 minutes*
#
# Every tuned result above assumed that noisy validation labels choose good settings. Write steps 2 and
# 3 of the rule yourself, and see whether that is true.
#
# ### Exercise 3: search for the learning rate
#
# `score(lr)` trains a network and returns its validation accuracy. Find the best of the learning rates
# in the list `rates`, which may be in any order. If the winner is the lowest one tried so far, also try
# that learning rate divided by 3. If it is the highest, also try it multiplied by 3. Repeat this until
# the winner is neither the lowest nor the highest, or you have tried `extra` new learning rates. Return
# the winning learning rate.
#
# <details><summary>Hint</summary>
#
# Keep a dict `scores` from each learning rate to its score. Then `max(scores, key=scores.get)` is the
# winner, and `min(scores)` and `max(scores)` are the lowest and highest tried. Loop `extra` times.
#
# </details>


# %%
def best_rate(score, rates, extra):
    # BEGIN SOLUTION
    scores = {lr: score(lr) for lr in rates}
    for _ in range(extra):
        best = max(scores, key=scores.get)
        if min(scores) < best < max(scores):
            break
        further = best / 3 if best == min(scores) else best * 3
        scores[further] = score(further)
    return max(scores, key=scores.get)
    # END SOLUTION


check("05/best_rate", best_rate)

# %% tags=["settings"]
# The text describes these values. Change them, then run the cells below again.
RATE = 0.6  # the symmetric noise rate (recorded: 0, 0.2, 0.4, 0.6, 0.8); try 0.4
SEED = 3  # draws the wrong labels and the starting weights. Ours was 0; try 4

# %% [markdown]
# Your search now tunes CE by the last epoch. It trains up to five networks, for a few seconds each. The
# figure shows it beside our recorded search. The left panel shows the validation accuracy, which the
# search uses. The right panel shows the test accuracy, which the search must not use.

# %% tags=["yours"]
yours = {}
chosen = None


def validation_score(lr):
    if lr not in yours:
        yours[lr] = train(Run(Loss("ce"), rate=RATE, recipe=training.Recipe(lr), seed=SEED))
    return yours[lr]["validation_accuracy"][-1]


if passes("05/best_rate", best_rate):
    chosen = best_rate(validation_score, [0.003, 0.009, 0.027], 2)
    print(f"You chose {chosen:.2g}. Test accuracy: {yours[chosen].accuracy('last'):.1%}.")
else:
    print("Solve exercise 3, then run this cell and the next, and your search appears beside ours.")

# %% tags=["plumbing", "yours"]
# Figure: your search beside ours
# At a noise rate that is not recorded, this trains our search too, for a minute or two.
ours = experiments.tune({"CE": experiments.candidates("ce")}, Run(rate=RATE), Sweep(shipped=True))[
    "CE"
]
searches = [("ours", "CE", ours.trials, ours.finished[0])]
if chosen is not None:
    searches.append(("yours", "yours", yours.values(), yours[chosen]))

RING = {"color": "black", "marker": "o", "ms": 12, "mew": 1.6, "mfc": "none", "ls": ""}
figure, (seen, unseen) = views.panels(2, height=3.7, sharex=True)
entries = {}
for whose, colour, trials, best in searches:
    line = {"color": views.COLOURS[colour], "marker": "o", "ms": 5}
    entries[f"{whose}: η = {best.run.rate:g}, seed {best.run.seed}"] = line
    for runs, style in [(sorted(trials, key=lambda run: run.run.recipe.lr), line), ([best], RING)]:
        lrs = [run.run.recipe.lr for run in runs]
        seen.plot(lrs, [100 * run["validation_accuracy"][-1] for run in runs], **style)
        unseen.plot(lrs, percent(runs, "last"), **style)
unseen.axhline(CLEAN, **CLEAN_LINE)
for ax, title in [(seen, "On noisy validation labels"), (unseen, "On the clean test set")]:
    ax.set(title=title, xscale="log", xlabel="learning rate", ylabel="accuracy (%)")
    ax.xaxis.set_major_formatter("{x:g}")
    ax.margins(y=0.1)
    ax.grid(axis="y")
figure.suptitle(f"{RECORDED}: CE under symmetric noise, at the last epoch", size=10.5)
views.legend(figure, entries | {"winner": RING} | ON_CLEAN)
views.show(figure, "Validation and test accuracy peak at the same learning rate.")

# %% tags=["verify", "varies"]
won = ours.finished[0]
lowest, *_, highest = sorted(ours.trials, key=lambda trial: trial.run.recipe.lr)
claim(
    "Our winner, 0.001, tests best too. The highest memorises; the lowest fits fewer right labels.",
    [won.run.recipe.lr == 0.001, won.accuracy("last") == accuracies(ours.trials, "last").max()]
    + [highest["wrong_memorised"][-1] > 0.3, lowest["clean_fitted"][-1] < won["clean_fitted"][-1]],
    f"Test accuracy by learning rate: {percent(ours.trials, 'last').round(1)}.",
)
claim(
    "The solution adds two learning rates, and also chooses 0.001. That CE beats the untuned SL.",
    [len(yours) == 5, np.isclose(chosen, 0.001)]
    + [100 * yours[chosen].accuracy("last") > percent(sl_runs, "last").max() + 2],
    f"Learning rate {chosen:.2g}: {yours[chosen].accuracy('last'):.1%}.",
)

# %% [markdown] tags=["answer"]
# Both panels peak at the learning rate 0.001. With a higher one the network memorises wrong labels, and
# with a lower one it has not finished learning the right labels. Noisy labels can show this because,
# under symmetric noise, a right prediction is more likely to agree with the label than a wrong
# prediction is.
#
# Once you have solved the exercise, your search also arrives at 0.001, although its seed gives it other
# wrong labels. CE at that learning rate beats the untuned SL from the start of this lesson.

# %% [markdown]
# ## What this comparison cannot show
#
# - **It used two small networks, short training and one data set.** [Lesson 12](12_reproducing_the_papers.ipynb)
#   repeats the papers' own experiments.
# - **Three seeds are few**, and one of them also did the tuning. If two losses are equally good, and their
#   runs are independent, the first is still ahead of the second one time in 20, by chance. We made
#   dozens of comparisons, so some of our results may be chance.
# - **We extended the search only for the learning rate.** Other values of $\alpha$, $q$ or $b$ might do better.
# - **Noisy validation accuracy is a safe guide only under symmetric noise.** Under asymmetric noise it
#   can reward a network for copying the mistakes. [Lesson 07](07_forward_correction.ipynb) corrects that.
#
# ## Three things to remember
#
# 1. Changing the loss changes the size of the steps. So tune every loss by the same rule, on validation
#    labels, before you compare them.
# 2. With 60% wrong labels, SL gains three points over tuned, early-stopped CE on a convolutional network,
#    and two on a dense one. That is almost half, and a third, of what the noise costs.
# 3. A better mean can hide a worse class. Look at each class, and at each seed.
#
# ## Questions for a group
# *5 minutes*
#
# 1. CE's six candidates differ only in the learning rate, but SL's six must also cover $\alpha$. Is an
#    equal number of runs fair? What else could you make equal?
# 2. You have time for one run, and no validation set. Which loss do you take, and which picture in this
#    lesson supports you?
# 3. A paper reports that its new loss beats CE by ten points. What three things do you look for in
#    its description of the experiment?
#
# **Read next:** section 5 of Wang et al. 2019, [*Symmetric Cross Entropy for Robust Learning with
# Noisy Labels*](https://arxiv.org/abs/1908.06112). Note how each baseline's settings and epoch were
# chosen. No loss in this lesson knows which classes get confused with each other.
# [Lesson 06](06_backward_correction.ipynb) asks what you can do if you know that.
#
# ## Optional: how many noisy validation labels are enough?
#
# Lesson 01 showed that under symmetric noise, the accuracy $\tilde a$ on noisy labels is a straight line
# in the true accuracy $a$:
#
# $$\tilde a = \frac{\eta}{K - 1} + s\,a, \qquad \text{with slope } s = 1 - \frac{\eta K}{K - 1}.$$
#
# At $\eta = 0.8$ and $K = 10$ the slope is only 0.11. So nine points more true accuracy give only one
# point more on noisy labels, and chance can easily hide one point. That is why heavy noise needs many
# more validation labels.
#
# ### Exercise 4: count the labels
#
# An accuracy $\tilde a$ measured on $n$ labels varies from sample to sample. Its standard deviation,
# called the **standard error**, is $\sqrt{\tilde a\,(1 - \tilde a) / n}$. Your model has the accuracy
# `noisy` on labels with the symmetric noise rate `rate`. Return the $n$, unrounded, at which the standard
# error of its *true* accuracy is `error`. Accuracies are fractions here. Then try
# `labels_needed(0.17, 0.8, 10, 0.01)`, and compare the result with our 2,000 labels.
#
# <details><summary>Hint</summary>
#
# Converting $\tilde a$ to $a$ divides by the slope $s$, and so divides the error by $s$ too. Set the
# result equal to `error`, and solve for $n$.
#
# </details>


# %%
def labels_needed(noisy, rate, K, error):
    # BEGIN SOLUTION
    slope = 1 - rate * K / (K - 1)
    return noisy * (1 - noisy) / (slope * error) ** 2
    # END SOLUTION


check("05/labels_needed", labels_needed)

# %% [markdown] tags=["answer"] summary="What you should find, once you have solved the exercise"
# You need about 114,000 labels to measure the true accuracy to one point. With our 2,000 labels, its standard error is
# between seven and eight points.

# %% tags=["verify"]
needed = labels_needed(0.17, 0.8, 10, 0.01)
claim(
    "It takes 114,000 labels, and 2,000 leave an error of seven to eight points.",
    [round(needed, -3) == 114_000, 7 < (needed / 2000) ** 0.5 < 8],
    f"{needed:,.0f} labels.",
)
