# %% [markdown]
# # 08 · Where does T come from?
#
# *About 65 minutes, without the optional part at the end. You need the transition matrix from
# [lesson 00](00_label_noise.ipynb), and the corrected losses of lessons
# [06](06_backward_correction.ipynb) and [07](07_forward_correction.ipynb).*
#
# Those two lessons corrected the loss with the true $T$. We knew it because we had made the noise
# ourselves. With real labels, nobody gives you that matrix.

# %%
import math

import numpy as np
import torch
import torch.nn.functional as F

from nbtools import data, estimate, losses, models, noise, training, views
from nbtools.course import check, claim, passes
from nbtools.experiments import estimated_matrices, protocol
from nbtools.experiments.backward import ce_on_clean_labels
from nbtools.runs import Run, given_labels

views.use_style()
fashion = data.fashion_mnist()
images = fashion.train.inputs
held_images = fashion.validation.inputs  # held out: no network trains on these
classes = fashion.classes
K = len(classes)

# %% [markdown] tags=["guess"]
# Under asymmetric noise at a noise rate of $\eta = 0.4$, 40% of the boots are labelled "sneaker".
# We train a network on such labels for six epochs, with cross entropy (CE). Then we show it boots
# that it has never seen. On average, what probability will it give to "boot"? Guess, then run.

# %%
noisy_labels, _ = given_labels(Run(noise="asymmetric", rate=0.4))
recipe = training.Recipe(epochs=6)
plain = training.fit(models.mlp(), F.cross_entropy, images, noisy_labels, recipe, progress=False)

boot = classes.index("boot")
boots = held_images[fashion.validation.labels == boot]
on_boots = training.predict(plain, boots).softmax(1).mean(0)

# %% tags=["plumbing"]
# Figure: the mean prediction on boots, beside their row of T
import seaborn as sns

boot_row = noise.asymmetric(K, fashion.flips, 0.4)[boot]
figure, (left, right) = views.panels(2, height=3.1, width_ratios=[1, 1.9])
views.plot_images(left, boots[:6], columns=3)
figure.suptitle(f"Six of {len(boots)} unseen boots, and the mean prediction for all", size=10.5)
bars = ["mean prediction"] * K + ["boot's row of T"] * K
heights = [*on_boots.tolist(), *boot_row.tolist()]
palette = [views.COLOURS["CE"], views.COLOURS["clean"]]
sns.barplot(x=[*classes, *classes], y=heights, hue=bars, palette=palette, saturation=1, ax=right)
right.tick_params(axis="x", rotation=45)
right.set(xlabel="label", ylabel="probability")
views.show(figure, "Six boots. Their mean prediction is split between boot and sneaker, like T.")

# %% tags=["verify", "varies"]
claim(
    "The mean prediction on boots is close to the boot's row of T.",
    (on_boots - boot_row).abs().max() < 0.15,
    f"Boot {on_boots[boot]:.2f} and sneaker {on_boots[classes.index('sneaker')]:.2f}.",
)

# %% [markdown] tags=["answer"]
# The network divides its probability between "boot" (a little under 0.6) and "sneaker" (about 0.4).
# That is what we trained it to do. It must predict the *label*, and a boot's label is "sneaker"
# four times in ten. So its prediction for a boot is close to the boot's row of $T$.

# %% [markdown]
# So a network's predictions can show us a row of $T$. But we needed the true classes to find the
# boots. This lesson finds the rows without them. By the end you will be able to
#
# - estimate $T$ with no clean label, and say what that assumes;
# - recognise three ways in which the estimate fails;
# - train any network with your own estimate.
#
# ## One certain example of each class is enough
# *13 minutes*
#
# An input $x$ has two distributions, one for its true class $y$ and one for its given label
# $\tilde y$. The **clean posterior** $P(y \mid x)$ gives the probability of each true class, and
# the **noisy posterior** $P(\tilde y \mid x)$ gives the probability of each label. If the label
# depends only on the class, the transition matrix $T$ connects them:
#
# $$P(\tilde y = j \mid x) = \sum_k P(y = k \mid x) \, T_{kj}.$$
#
# So the noisy posterior is a weighted average of the rows of $T$. An **anchor point** of class $i$
# is a *certain example*, an input $x^i$ that certainly belongs to that class:
# $P(y = i \mid x^i) = 1$. (The raised $i$ names the class, and is not a power.) At an anchor point,
# only one term of the sum is left:
#
# $$P(\tilde y = j \mid x^i) = T_{ij}.$$
#
# This proves Theorem 3 of Patrini et al. 2017. It says that if
#
# 1. every class has an anchor point, and
# 2. the network's output $p(x)$ equals the noisy posterior,
#
# then row $i$ of $T$ is $p(x^i)$. Training with CE brings a network closer to condition 2, because
# CE is a proper loss (lesson 07): its expected value is lowest when $p$ equals the probabilities of
# the labels.
#
# How do we find an anchor without true classes? We assume that no other class gets label $i$ as
# often as class $i$ does: $T_{ii} > T_{ki}$ for every other class $k$. Then the label "boot" is
# most probable for a shoe that is certainly a boot. So **the anchor of class $i$ is the input with
# the highest $p_i$.** This search reads no labels, so it works on unlabelled examples too.
#
# ### Exercise 1: read T from the predictions
#
# `p` has shape (N, K), with one prediction in each row. Return the estimate $\hat T$, whose row $i$
# is the whole prediction for the example with the highest $p_i$.
#
# <details><summary>Hint</summary>
#
# You need one example for each column of `p`. `argmax` along the right dimension gives those K
# positions, and you can index `p` with them.
#
# </details>


# %%
def from_maxima(p):
    # BEGIN SOLUTION
    return p[p.argmax(0)]
    # END SOLUTION


check("08/from_maxima", from_maxima)

# %% [markdown]
# A real network makes errors, and the maximum tends to select an example whose $p_i$ is too high by
# mistake. So the authors' code does not take the maximum. It takes the 97th **percentile**: the
# example whose $p_i$ is higher than that of 97% of all the examples. The 100th percentile is the
# maximum.
#
# We also need to measure how good an estimate is. For each row, half the sum of
# $|\hat T_{ij} - T_{ij}|$ is the share of the probability that the estimate gives to the wrong
# entries. If the true row is $(0.6, 0.4)$ and the estimate is $(0.7, 0.3)$, that share is 0.1. The
# **error** of an estimate is the mean of this over the rows. Ignoring the noise is the same as
# using the identity matrix $I$, so a useful estimate has a smaller error than $I$.


# %%
def find_anchors(p, percentile):
    rank = math.ceil(percentile * (len(p) - 1) / 100)  # counted from the lowest, which is 0
    anchors = []
    for i in range(p.shape[1]):
        low_to_high = p[:, i].argsort(stable=True)
        anchors.append(int(low_to_high[rank]))
    return anchors


def estimate_T(p, percentile):
    return p[find_anchors(p, percentile)]


def error(estimated, T):
    differences = np.abs(np.asarray(estimated) - np.asarray(T))
    return differences.sum(-1).mean(-1) / 2


# %% [markdown]
# First we test the theorem without a network. For points in three Gaussian clouds, we can compute
# the clean posterior exactly. Multiplying it by a transition matrix gives the exact noisy
# posterior.

# %%
T3 = torch.tensor([[0.7, 0.2, 0.1], [0.1, 0.8, 0.1], [0.0, 0.3, 0.7]], dtype=torch.float64)
points, _ = data.blobs(600)
clean_posterior = data.blob_posterior(points)
found = estimate_T(clean_posterior @ T3, percentile=97)

# Paper: patrini/theorem-3 holds.
claim("The noisy posterior gives T back.", error(found, T3) < 0.001, f"{found.numpy().round(2)}")

# %% [markdown] tags=["guess"]
# Now break the assumption behind the search. Let class 0 get label 1 nine times in ten, which is
# more often than class 1 does. Which row of the estimate will be wrong? Guess, then run.

# %%
swamped = T3.clone()
swamped[0] = torch.tensor([0.1, 0.9, 0.0])
fooled = estimate_T(clean_posterior @ swamped, percentile=100)
print("true T:", swamped.numpy().round(2), "estimate:", fooled.numpy().round(2), sep="\n")

# %% tags=["verify"]
claim(
    "Row 1 of the estimate is a copy of the true row 0.",
    torch.allclose(fooled[1], swamped[0], atol=0.001),
    f"Rows 0 and 2 are off by {error(fooled[0:1], swamped[0:1]):.2f} and "
    f"{error(fooled[2:], swamped[2:]):.2f}.",
)

# %% [markdown] tags=["answer"]
# Row 1 is wrong, although we changed row 0. The probability of label 1 is now highest for an
# example that certainly belongs to class 0. So the search takes that example as the anchor of class
# 1, and copies the row of class 0.

# %% [markdown]
# ## What if a class has no anchor?
# *8 minutes*
#
# Next we break condition 1. In the widget, the middle cloud lies between the other two, and
# overlaps with both. The posterior is still exact, so no error comes from a network. Colours show
# the true classes, and stars mark the points that the search takes as anchors.
#
# **Your task.** Which row of the estimate is wrong, and does it show too much noise or too little?
# Move the middle cloud upward until the estimate is right. Then lower the percentile. Where do the
# stars leave their own clouds, and why there?

# %% tags=["plumbing"]
# Widget: anchors in the plane
CLOUDS = ("middle", "left", "right")
HEIGHTS = [-0.5, -0.25, 0, 0.25, 0.5, 0.75, 1]
SCATTER = torch.from_numpy(np.random.default_rng(0).normal(size=(600, 2)))


def clouds(height, spread=0.5):
    """Points of classes 0, 1, 2, 0, 1, 2 and so on, and their clean posterior."""
    centres = torch.tensor([[0, height], [-0.87, -0.5], [0.87, -0.5]], dtype=torch.float64)
    points = centres[torch.arange(len(SCATTER)) % 3] + spread * SCATTER
    return points.numpy(), (-(torch.cdist(points, centres) ** 2) / (2 * spread**2)).softmax(1)


plane_figure, (plane, plane_true, plane_estimate) = views.panels(
    3, height=3.2, width_ratios=[1.45, 1, 1]
)
plane.set(xlim=(-2.7, 2.7), ylim=(-2.4, 2.6), xticks=[], yticks=[], aspect="equal")
plane.spines[:].set_visible(False)
views.plot_matrix(plane_true, T3, CLOUDS, numbers=0).set_title("True T")
plane_estimate.set_title("Estimate")


def plot_cloud(points, k):
    plane.plot(*points[k::3].T, "osD"[k], color=views.CLASS_COLOURS[k], ms=3, mew=0, alpha=0.6)


for k in (1, 2):  # these two never move
    plot_cloud(clouds(1)[0], k)


def draw_plane(height, percentile):
    points, posterior = clouds(height)
    stars = find_anchors(posterior @ T3, percentile)
    plot_cloud(points, 0)
    for star, colour in zip(points[stars], views.CLASS_COLOURS, strict=False):
        plane.plot(*star, "*", color=colour, ms=17, mec="black")
    plane.set_title(f"P(class is middle) at its star: {posterior[stars[0], 0]:.2f}")
    estimated = posterior[stars] @ T3
    views.plot_matrix(plane_estimate, estimated, CLOUDS, numbers=0)


views.Explorer(
    plane_figure,
    draw_plane,
    {
        "height": views.slider("middle cloud's height", HEIGHTS, -0.5),
        "percentile": views.slider("percentile", [50, 60, 70, 80, 90, 97, 100], 97),
    },
    alt="Three clouds of points, each with a starred anchor, beside the true and the estimated T.",
)

# %% tags=["verify"]
apart, squeezed = clouds(1)[1], clouds(-0.5)[1]
no_anchor = estimate_T(squeezed @ T3, percentile=97)
by_row = error(no_anchor[:, None], T3[:, None])
claim(
    "The middle class has no anchor, and its row alone shows too much noise.",
    [squeezed[:, 0].max() < 0.75, 0.45 < no_anchor[0, 0] < 0.55, by_row[1:].max() < 0.03],
    f"Its clean posterior never exceeds {squeezed[:, 0].max():.2f}. Its diagonal entry is "
    f"estimated as {no_anchor[0, 0]:.2f}, not 0.70. Errors by row: {by_row.round(2)}.",
)
by_percentile = {n: error(estimate_T(apart @ T3, n), T3) for n in (97, 80, 70, 60)}
claim(
    "With the clouds apart, the error is small down to percentile 80, and large at 60.",
    [max(by_percentile[97], by_percentile[80]) < 0.05, by_percentile[60] > 0.3],
    "Error at percentile " + ", ".join(f"{n}: {e:.2f}" for n, e in by_percentile.items()) + ".",
)

# %% [markdown] tags=["answer"]
# The row of the middle class, which is the top row, shows **too much noise**: its diagonal entry is
# about 0.5, and should be 0.7. Even the best point of that cloud may belong to a neighbouring
# class. The method assumes that the point's class is certain, so it counts this doubt about the
# class as noise in the label. When the cloud moves upward, some of its points are far from both
# neighbours. They are anchors, and the error disappears.
#
# With the clouds apart, the estimate is good down to percentile 80, and useless at 60. A percentile
# counts *all* the examples, and each class is only a third of them. So below percentile 67, the
# search has skipped every point of the class, and takes a point from another class.

# %% [markdown]
# When a class has no anchor, no estimator can find its row without some other assumption. Suppose
# that an image is labelled "boot" 80% of the time. Perhaps every shoe that looks like this is a
# boot, and 20% of the labels are wrong. Or perhaps all the labels are right, and 20% of the shoes
# that look like this are sneakers. The data are the same in both cases. When we assume that anchors
# exist, we choose the first explanation for the clearest images.
#
# ## A small class needs a higher percentile
# *7 minutes*
#
# The authors' percentile of 97 skips the top 3% of all the examples. That is safe only if every
# class has more than 3% of the examples.
#
# ### Exercise 2: how low may the percentile go?
#
# `shares` holds each class's share of the examples, in no particular order. Assume that the
# examples of class $i$ have the highest $p_i$. Return the percentile that you must stay above, so
# that every anchor comes from its own class.
#
# <details><summary>Hint</summary>
#
# A class with 5% of the examples fills percentiles 95 to 100. As the percentile goes down, which
# class is the first to have no examples left?
#
# </details>


# %%
def lowest_percentile(shares):
    # BEGIN SOLUTION
    return 100 * (1 - shares.min())
    # END SOLUTION


check("08/lowest_percentile", lowest_percentile)

# %% [markdown]
# With a hundred classes of equal size, as in CIFAR-100, each class has only 1% of the examples. So
# the authors' code takes the maximum on that data set.
#
# [`estimate.anchor_points`](../docs/api.md#estimating-t) in `nbtools` chooses a percentile for each
# class, unless you name one. It starts from the authors' 97, and counts the examples that are
# predicted as the class. It skips at most 30% of that number. For example, if 20 examples are
# predicted as the class, it raises the percentile until it skips at most 6. Here are both rules on
# a hundred classes, where every example is a perfect anchor:

# %%
T100 = noise.symmetric(100, 0.4)
perfect_p = T100.repeat(20, 1)  # 20 examples of each class, each predicting its row of T
authors = estimate.anchor_points(perfect_p, percentile=97)
default = estimate.anchor_points(perfect_p)
print(f"error at percentile 97: {error(authors, T100):.2f}")
print(f"error by default:       {error(default, T100):.2f}")

# %% tags=["verify"]
claim(
    "With 100 classes, percentile 97 takes every row from another class. The default is exact.",
    [(authors.argmax(1) != torch.arange(100)).all(), error(default, T100) < 1e-9]
    + [error(authors, T100) > error(np.eye(100), T100)],
    f"I has an error of {error(np.eye(100), T100):.2f}.",
)

# %% [markdown]
# At percentile 97, every row comes from another class, so the estimate has a larger error than $I$,
# whose error is 0.40. The default finds $T$ exactly. Fashion-MNIST has ten equal classes, so 97 is
# safe there, and we go on using it as the authors do.
#
# ## On images, the estimate depends on when you stop
# *13 minutes*
#
# Now a network has to learn the noisy posterior. Training it with CE is called the **first stage**.
# After each epoch we save its logits for the 2,000 validation images, whose labels are as noisy as
# the training labels.

# %% tags=["settings"]
# Change these, then run the cells below again. They do not affect the recorded runs.
NOISE = "asymmetric"  # the kind of noise; try "symmetric"
RATE = 0.4  # the noise rate η; try 0.2
MY_PERCENTILE = 99  # for your own estimator, in exercise 3; try 85


# %%
def first_stage(kind, rate):
    setting = Run(noise=kind, rate=rate)
    given, _ = given_labels(setting)
    network = models.mlp()
    held_logits = []
    for _ in training.epochs(network, F.cross_entropy, images, given, recipe, progress=False):
        held_logits.append(training.predict(network, held_images))
    return setting, network, held_logits


setting, ce_network, held_logits = first_stage(NOISE, RATE)
given, held_given = given_labels(setting)  # the noisy training and validation labels
T = setting.transition_matrix()  # we use this only to measure the error

# %% [markdown]
# Like the authors' code, we keep the epoch with the lowest CE on the noisy validation labels.
# Accuracy would be the wrong score here. It only tests which probability is the largest, and we
# need the values of all of them.

# %%
held_losses = [F.cross_entropy(logits, held_given).item() for logits in held_logits]
kept_logits = held_logits[np.argmin(held_losses)]
held_p = kept_logits.double().softmax(1)
T_hat = estimate_T(held_p, percentile=97)

agrees = torch.allclose(T_hat, estimate.anchor_points(held_p, percentile=97))
claim("This agrees with nbtools.", agrees, f"All {T_hat.numel()} entries were compared.")

# %% tags=["plumbing"]
# Figure: the ten anchors
anchors = find_anchors(held_p, 97)
figure, ax = views.panels(width=7.6, height=3.5)
views.plot_images(ax, held_images[anchors], columns=5)
for k in range(K):
    caption = f"{classes[k]}: {T_hat[k, k]:.2f} ({T[k, k]:.1f})"
    ax.text(k % 5, k // 5, caption, ha="center", va="center", size=9.5)
ax.set_title(
    "Each class's anchor, with the estimated diagonal entry (and the true one)\n"
    f"{setting.noise} η = {setting.rate:g}: error {error(T_hat, T):.2f}, "
    f"against {error(np.eye(K), T):.2f} for I",
    pad=12,
)
views.show(figure, "Ten pictures of clothes, one chosen as the anchor of each class.")

# %% tags=["verify", "varies"]
own_class = (fashion.validation.labels[anchors] == torch.arange(K)).sum()
claim(
    "Most anchors belong to their class, and the estimate is closer to T than I is.",
    [own_class >= 7, error(T_hat, T) < 0.65 * error(np.eye(K), T)],
    f"{own_class} of 10 anchors. Error {error(T_hat, T):.2f}; {error(np.eye(K), T):.2f} for I.",
)

# %% [markdown]
# These ten pictures, found without any clean label, give a matrix that is much closer to $T$ than
# $I$ is. But this network trained for only six epochs. What happens if it trains for longer?
#
# The widget shows recorded first stages of 20 epochs. It opens on *symmetric* noise, the last
# epoch, and percentile 100, which is the maximum. The right panel shows the error at every epoch,
# with the authors' percentile in blue for comparison. A circle marks each seed's epoch with the
# lowest validation CE.
#
# **Your task.** Which matrix does this estimate look like? Find an epoch and a percentile that give
# a much lower error. Then go to epoch 2, and lower the percentile. Does the error jump where
# exercise 2 says that it should?

# %% tags=["plumbing"]
# Widget: the true and the estimated T, by percentile and first-stage epoch
first = estimated_matrices.first_stages()
true_T = {kind: Run(noise=kind, rate=0.4).transition_matrix().numpy() for kind in first}
EPOCHS = range(1, first["symmetric"].validation_loss.shape[1] + 1)
IGNORED = {"color": views.COLOURS["clean"], "ls": "--", "lw": 1.2}
KEPT = {"color": "black", "marker": "o", "mfc": "white", "ls": ""}
AUTHORS = {"color": views.CLASS_COLOURS[5], "lw": 1.5}

stage_figure, (true_map, estimated_map, error_ax) = views.panels(3, width=9.2, height=3.9)
stage_figure.suptitle("Recorded: the dense network on Fashion-MNIST, η = 0.4", size=10.5)
error_ax.set(yscale="log", ylim=(0.025, 1), ylabel="error (log scale)")
error_ax.set_yticks([0.05, 0.1, 0.2, 0.4, 0.8], ["0.05", "0.1", "0.2", "0.4", "0.8"])
error_ax.set(xlim=(0.5, EPOCHS[-1] + 0.5), xticks=[1, 5, 10, 15, 20], xlabel="first-stage epoch")
error_ax.minorticks_off()
error_ax.grid()
views.legend(
    stage_figure,
    {
        "this percentile (range of 3 seeds)": views.COLOURS["CE"],
        "percentile 97": AUTHORS,
        "a seed's lowest validation CE": KEPT,
        "error of I": IGNORED,
    },
)


def draw_stage(epoch, percentile, kind, live):
    truth, estimates = true_T[kind], first[kind].at(percentile)
    errors, shown = error(estimates, truth), estimates[0, epoch - 1]
    views.plot_matrix(true_map, truth, classes, numbers=2)  # no entry is so large: no numbers
    true_map.set_title(f"True T\nmean diagonal {truth.trace() / K:.2f}")
    views.plot_matrix(estimated_map, shown, classes, numbers=2)
    estimated_map.set_title(f"One seed's estimate\nmean diagonal {shown.trace() / K:.2f}")
    error_ax.plot(EPOCHS, error(first[kind].at(97), truth).mean(0), **AUTHORS)
    views.plot_seeds(error_ax, errors, views.COLOURS["CE"])
    kept = first[kind].validation_loss.argmin(1)
    error_ax.plot(kept + 1, errors[range(len(kept)), kept], **KEPT)
    error_ax.plot(error_ax.get_xlim(), [error(np.eye(K), truth)] * 2, **IGNORED)
    error_ax.plot([epoch, epoch], error_ax.get_ylim(), color="black", lw=1, ls=":")
    error_ax.set_title(f"Mean error {errors[:, epoch - 1].mean():.2f}")
    if live is not None:
        error_ax.plot(EPOCHS, error(live.at(percentile)[0], truth), color="black", lw=1.2)
        error_ax.text(1, 0.03, "black: a fourth seed", size=9)


views.Explorer(
    stage_figure,
    draw_stage,
    {
        "epoch": views.slider("first-stage epoch", EPOCHS, 20),
        "percentile": views.slider("percentile", estimated_matrices.PERCENTILES, 100),
        "kind": views.choice("noise", first),
    },
    alt="The true and the estimated T as heat maps, beside the estimate's error by epoch.",
    live=lambda kind: estimated_matrices.train_first_stage([Run(noise=kind, rate=0.4, seed=3)]),
)


# %% tags=["verify"]
def by_kind(values):
    return "; ".join(f"{kind} {values[kind].mean():.2f}" for kind in values)


def errors_at(epoch, percentile):
    return {kind: error(first[kind].at(percentile)[:, epoch - 1], true_T[kind]) for kind in first}


from_I = np.array([error(first[kind].at(100)[:, -1], np.eye(K)) for kind in first])
claim(
    "At epoch 20 the maximum over unseen images gives nearly I, in every seed.",
    from_I < 0.05,
    f"Largest distance from I: {from_I.max():.3f}.",
)
late_maximum, late = errors_at(20, 100), errors_at(20, 97)
stopped = {kind: error(first[kind].picked(97), true_T[kind]) for kind in first}
# Paper: patrini/percentile holds.
claim(
    "Percentile 97 has a lower mean error than the maximum, and stopping early lowers it again.",
    [late_maximum[kind].mean() > late[kind].mean() > stopped[kind].mean() for kind in first],
    f"Epoch 20, maximum: {by_kind(late_maximum)}.\nEpoch 20, percentile 97: {by_kind(late)}.\n"
    f"Stopped early, percentile 97: {by_kind(stopped)}.",
)
early = {percentile: errors_at(2, percentile) for percentile in (90, 97)}
claim(
    "At epoch 2, percentile 90 has more than twice the error of percentile 97.",
    [early[90][kind] > 2 * early[97][kind] for kind in first],
    f"Percentile 90: {by_kind(early[90])}. Percentile 97: {by_kind(early[97])}.",
)

# %% [markdown] tags=["answer"]
# The estimate is almost $I$, so it shows **too little noise**. By epoch 20 the network has
# memorised many training labels, so its probabilities for them are close to 1. It then gives such
# probabilities to some unseen images too, so condition 2 fails, and the maximum finds exactly those
# images. With $\hat T = I$, forward and backward correction are both plain CE.
#
# Percentile 97 skips the most overconfident predictions, and has a lower error. Stopping early
# lowers the error further, because the network has not yet memorised. The circles show that the
# validation loss finds such an epoch without knowing $T$.
#
# The percentile must not be too low either. Each class is a tenth of the examples, so at percentile
# 90 the search reaches the edge of the class. At epoch 2, its error is more than twice that of
# percentile 97.

# %% [markdown] tags=["guess"]
# ## How much of the true T's gain does an estimate keep?
# *9 minutes*
#
# The **second stage** trains a new network with a corrected loss, and uses $\hat T$ in place of
# $T$. In the recorded runs below, each seed takes $\hat T$ from its own first stage, stopped early
# and at percentile 97. Backward correction has its authors' clip (lesson 06).
#
# Every method's learning rate and stopping epoch are chosen on noisy validation labels. For a
# correction, we choose them by the corrected loss, with the same matrix as in training. Someone who
# has to estimate $T$ cannot validate with the true one.
#
# Which correction will lose more when it gets the estimate in place of the true $T$: forward or
# backward? Guess, then run.

# %% tags=["plumbing"]
# Figure: each seed's test accuracy, with the true and the estimated T
second = estimated_matrices.second_stages()
on_clean = ce_on_clean_labels().accuracy("picked").mean()
CLEAN = {"color": views.COLOURS["clean"], "ls": "--", "lw": 1.2}
ROWS = ["CE", "forward, true T", "forward, estimated T"]
ROWS += ["clipped backward, true T", "clipped backward, estimated T"]


def plot_methods(ax, results, clean, when="picked"):
    seeds = {name: protocol.accuracies(result, when) for name, result in results.items()}
    palette = [views.COLOURS[name.split(",")[0]] for name in seeds]
    sns.stripplot(seeds, orient="h", palette=palette, jitter=False, size=7, alpha=0.8, ax=ax)
    ax.axvline(clean, **CLEAN)
    ax.xaxis.set_major_formatter("{x:.0%}")
    ax.locator_params(axis="x", steps=[5, 10])
    ax.grid(axis="x")


figure, axes = views.panels(2, 2, height=4.8, sharex=True, sharey=True)
for column, kind in zip(axes.T, second, strict=True):
    for ax, when in zip(column, ("picked", "last"), strict=True):
        plot_methods(ax, {name: second[kind][name] for name in ROWS}, on_clean, when)
        ax.set_title(f"{kind} noise, {'last epoch' if when == 'last' else 'stopped early'}")
    column[1].set_xlabel("test accuracy")
figure.suptitle("Recorded on Fashion-MNIST, η = 0.4: a dot for each of three seeds", size=10.5)
views.legend(figure, {f"tuned CE on clean labels: {on_clean:.1%}": CLEAN})
views.show(figure, "Test accuracy of CE and both corrections, with the true and the estimated T.")

# %% tags=["verify"]
asymmetric, symmetric = (
    {
        name: np.array([100 * protocol.accuracies(tuned, when) for when in ("picked", "last")])
        for name, tuned in second[kind].items()
    }
    for kind in ("asymmetric", "symmetric")
)
FORWARD, BACKWARD = "forward, estimated T", "clipped backward, estimated T"


def over(results, name, other="CE"):
    """The mean lead in points: stopped early, and at the last epoch."""
    return (results[name] - results[other]).mean(1)


seed_by_seed = (asymmetric["forward, true T"] - asymmetric[FORWARD])[0]
# Paper: patrini/estimated-t holds in part. Under asymmetric noise forward correction with the
# estimate beats CE. It trails the true T in two seeds of three, and leads it on average.
claim(
    "Asymmetric noise: forward with the estimate gains five points, and always beats CE.",
    [4.5 < over(asymmetric, FORWARD)[0] < 5.5]
    + [asymmetric[FORWARD].min() > asymmetric["CE"].max()]
    + [((seed_by_seed > 0.5) & (seed_by_seed < 1.5)).sum() == 2, seed_by_seed.min() < -5],
    f"Points over CE, stopped early and last: {over(asymmetric, FORWARD).round(1)}. "
    f"The true T's lead over the estimate, by seed: {seed_by_seed.round(1)}.",
)
# Paper: patrini/estimated-t didn't show here. Under symmetric noise forward correction with the
# estimate gains almost nothing over tuned CE.
claim(
    "Symmetric noise: it is a point behind CE stopped early, and under a point ahead at the end.",
    [-1.5 < over(symmetric, FORWARD)[0] < -0.5, 0 < over(symmetric, FORWARD)[1] < 1]
    + [0 < over(symmetric, "forward, true T").max() < 1.5],
    f"Points over CE, stopped early and last: {over(symmetric, FORWARD).round(1)}, "
    f"and {over(symmetric, 'forward, true T').round(1)} with the true T.",
)
cost = over(symmetric, BACKWARD, "clipped backward, true T")
# Paper: patrini/estimated-t didn't show here. Clipped backward correction with the estimate ties
# with CE under asymmetric noise, and falls behind it under symmetric noise.
claim(
    "Clipped backward with the estimate ties with CE, or under symmetric noise trails by 5 to 7.",
    [*(abs(over(asymmetric, BACKWARD)) < 0.5), *(abs(over(symmetric, BACKWARD) + 6) < 1)]
    + [abs(over(symmetric, "clipped backward, true T")).max() < 1.1, cost.max() < -4],
    f"Points over CE, stopped early and last: {over(asymmetric, BACKWARD).round(1)} asymmetric, "
    f"{over(symmetric, BACKWARD).round(1)} symmetric, where the true T has "
    f"{over(symmetric, 'clipped backward, true T').round(1)}.",
)
# Paper: patrini/forward-over-backward holds. With an estimated T.
claim(
    "With an estimate, forward's worst seed beats clipped backward's best, under both noises.",
    [each[FORWARD].min(1) > each[BACKWARD].max(1) for each in (asymmetric, symmetric)],
    f"Mean leads: {over(asymmetric, FORWARD, BACKWARD).round(1)} asymmetric, "
    f"{over(symmetric, FORWARD, BACKWARD).round(1)} symmetric.",
)
estimates, truth = first["symmetric"].picked(), true_T["symmetric"]
before, after = error(estimates, truth), error(np.linalg.inv(estimates), np.linalg.inv(truth))
claim(
    "Under symmetric noise, the error of each estimate's inverse is at least four times its own.",
    after > 4 * before,
    f"Estimates: {before.round(2)}. Their inverses: {after.round(2)}.",
)
lost = second["asymmetric"]["forward, true T"].class_accuracy("picked")[seed_by_seed.argmin()]
claim(
    "The true T's worst seed gets no coat right. CE is 8 points below clean labels.",
    [lost[classes.index("coat")] < 0.005, round(100 * on_clean - asymmetric["CE"][0].mean()) == 8],
    f"Clean labels {on_clean:.1%}, CE {asymmetric['CE'][0].mean():.1f}%.",
)

# %% [markdown] tags=["answer"]
# **Forward correction loses little.** Under asymmetric noise, CE stopped early is eight percentage
# points below its accuracy on clean labels. Forward correction with the estimate gains five points
# over CE. As in lesson 07, a $T$ that is roughly right is enough to move the boundaries between the
# classes close to the right place. The true $T$ is about a point better in two seeds. In the third
# seed it is about five points worse, because that is the run of lesson 07 that gets no coat right.
#
# Under symmetric noise, forward correction stays within about a point of CE, with either matrix.
# There the right label is still by far the most frequent one, so there is little to correct.
#
# **Backward correction can lose much more.** Under asymmetric noise and stopped early, it is close
# to CE with either matrix. Under symmetric noise it is close to CE with the true $T$, but about six
# points below CE with the estimate. The likely reason is that it uses the *inverse* of the
# estimate, and inverting can make errors larger. Under this noise, the error of each inverse is at
# least four times the error of the estimate itself.

# %% [markdown]
# ## The same two stages work with any network
# *4 minutes*
#
# Neither stage depends on the layers of the network: the estimator reads only its probabilities,
# and the loss only its logits. Patrini et al. use dense, convolutional and recurrent networks, and
# so do we. Our recurrent network, an LSTM (long short-term memory), reads each picture as a
# sequence of 28 rows. Each network estimates its own $T$. These runs last six epochs and are not
# tuned, so compare them only with each other.

# %% tags=["plumbing"]
# Figure: each seed of each method, by architecture
by_model = estimated_matrices.architectures()
NETWORKS = {"mlp": "dense", "cnn": "convolutional", "lstm": "LSTM"}
figure, axes = views.panels(3, height=2.8, sharex=True, sharey=True)
for ax, (model, title) in zip(axes, NETWORKS.items(), strict=True):
    its_clean = protocol.accuracies(by_model[model, "clean labels"], "picked").mean()
    plot_methods(ax, {name: by_model[model, name] for name in ROWS[:3]}, its_clean)
    ax.set(title=title, xlabel="test accuracy")
figure.suptitle("Recorded on Fashion-MNIST, asymmetric η = 0.4, stopped early", size=10.5)
views.legend(figure, {"the same network, with CE on clean labels": CLEAN})
views.show(figure, "Test accuracy of three networks, under CE and under forward correction.")

# %% tags=["verify"]
percent = {key: 100 * protocol.accuracies(runs, "picked") for key, runs in by_model.items()}
leads = {model: percent[model, FORWARD] - percent[model, "CE"] for model in NETWORKS}
# Paper: patrini/architectures holds. With forward correction, under asymmetric noise.
claim(
    "With its own estimate, each network beats its CE run in every seed, by 2 to 7 on average.",
    [points.min() > 0 and 2 < points.mean() < 7 for points in leads.values()],
    "Points over CE, by seed: " + "; ".join(f"{m} {leads[m].round(1)}" for m in leads) + ".",
)
lstm_leads = percent["lstm", "forward, true T"] - percent["lstm", "CE"]
stumbled = by_model["lstm", "forward, true T"][lstm_leads.argmin()]
by_class = stumbled["class_accuracy"][stumbled.row("picked")]
claim(
    "Even with the true T, one LSTM run ends well below CE. It fails on dresses and coats.",
    [(lstm_leads < 0).sum() == 1, lstm_leads.min() < -5]
    + [by_class[classes.index(name)] < 0.2 for name in ("dress", "coat")],
    f"Points over CE, by seed: {lstm_leads.round(1)}. That run's worst classes: "
    + ", ".join(f"{classes[k]} {by_class[k]:.0%}" for k in by_class.argsort()[:2])
    + ".",
)

# %% [markdown]
# With its own estimate, each kind of network gains two to seven points over CE, on average.
#
# One of the three LSTM runs with the *true* $T$ does far worse than CE. It gets most dresses and
# coats wrong. Each of these two classes often gets the other's label, so a confident mistake
# between them gives only a small gradient. Theorem 2 (lesson 07) says where the minimum of the risk
# is. It does not promise that six epochs will reach it.
#
# ## Train with your own estimate
# *8 minutes*
#
# `training.two_stage` runs both stages in one call, with forward correction, and works on your own
# network and tensors too. It needs two networks, so you give it a function that builds one. Like
# the authors' code, it looks for anchors among both the training and the validation images. It
# chooses the percentile for each class, as `anchor_points` does by default.

# %%
our_network, our_T = training.two_stage(
    models.mlp, images, given, recipe, validation=(held_images, held_given), progress=False
)
our_setting = setting  # the noise that this result belongs to

# %% [markdown]
# ### Exercise 3: build the estimator
#
# Write the estimate of $T$ yourself, without our `find_anchors` or `estimate_T`. `logits` has shape
# (epochs, N, K). It holds a first stage's output for N validation images after each epoch, and
# `given` holds their noisy labels. Choose the epoch with the lowest CE, and return $\hat T$ at
# `percentile`, with the rank rounded up.
#
# <details><summary>Hint</summary>
#
# Compute each epoch's `F.cross_entropy`, and turn the best epoch's logits into probabilities `p`.
# Row `r` of `p.argsort(0)` holds, for every class at once, the position of the example with rank
# `r`.
#
# </details>


# %%
def my_estimate(logits, given, percentile):
    # BEGIN SOLUTION
    held_losses = torch.stack([F.cross_entropy(z, given) for z in logits])
    p = logits[held_losses.argmin()].softmax(1)
    rank = math.ceil(percentile * (len(p) - 1) / 100)
    return p[p.argsort(0)[rank]]
    # END SOLUTION


check("08/my_estimate", my_estimate)

# %% [markdown]
# Now your estimate, at `MY_PERCENTILE`, trains a second stage. Once you have solved exercise 3, the
# figure shows your estimate beside ours.

# %% tags=["yours"]
yours = None
if passes("08/my_estimate", my_estimate):
    my_T = torch.as_tensor(my_estimate(torch.stack(held_logits), held_given, MY_PERCENTILE))
    my_loss = losses.ForwardCorrection(my_T)
    my_network = training.fit(models.mlp(), my_loss, images, given, recipe, progress=False)
    yours = (f"Yours, percentile {MY_PERCENTILE:g}", setting, my_T, my_network)
else:
    print("Solve exercise 3, then run this cell and the next, and your estimate appears.")


# %% tags=["plumbing", "yours"]
# Figure: your estimate beside ours
def accuracy(network):
    predicted = training.predict(network, fashion.test.inputs).argmax(1)
    return (predicted == fashion.test.labels).float().mean().item()


stages = [("Ours, by two_stage", our_setting, our_T, our_network), yours]
figure, axes = views.panels(3, width=9.2, height=4.3)
views.plot_matrix(axes[0], T, classes, numbers=0.03).set_title("True T")
for ax, stage, owner in zip(axes[1:], stages, ("Ours", "Yours"), strict=True):
    if stage is None or stage[1] != setting:
        ax.text(0.5, 0.5, f"{owner} appears here\nonce it has trained", ha="center")
        ax.set_axis_off()
        continue
    name, _, matrix, network = stage
    views.plot_matrix(ax, matrix, classes, numbers=0.03).set(ylabel="", yticks=[])
    ax.set_title(f"{name}\nerror {error(matrix, T):.2f}, accuracy {accuracy(network):.0%}")
dense_clean = protocol.accuracies(by_model["mlp", "clean labels"], "last").mean()
figure.suptitle(
    f"{setting.noise.capitalize()} η = {setting.rate:g}, one seed, six epochs. "
    f"Plain CE has a test accuracy of {accuracy(ce_network):.0%}, "
    f"or {dense_clean:.0%} with clean labels.\nEntries below 0.03 have no number",
    size=10.5,
)
views.show(figure, "Heat maps of the true T, our estimate and yours, with the accuracy of each.")

# %% tags=["verify", "varies"]
claim(
    "Both estimates are closer to T than I is, and both train a better network than CE.",
    [error(matrix, T) < 0.65 * error(np.eye(K), T) for _, _, matrix, _ in stages]
    + [accuracy(network) > accuracy(ce_network) + 0.02 for *_, network in stages],
    "; ".join(f"{n}: {error(m, T):.2f}, {accuracy(net):.1%}" for n, _, m, net in stages)
    + f"; CE {accuracy(ce_network):.1%}.",
)

# %% [markdown] tags=["answer"]
# With the original settings, both estimates are closer to $T$ than $I$ is, and both networks beat
# plain CE. The estimates differ a little, because they copy the predictions for different images.
# This is one seed with no tuning, so a difference of a point or two between your accuracy and ours
# can be chance.

# %% [markdown]
# To see what a bad estimate costs, set `MY_PERCENTILE` to 85, and run the cells again from the one
# that sets it.
#
# ## Three things to remember
#
# 1. At an anchor point, the noisy posterior is a row of $T$. A network trained with CE learns that
#    posterior, and its highest predictions show where the anchors are.
# 2. The estimate fails in three ways. If a class has no anchor, its row shows too much noise. If
#    the network has memorised its labels, the estimate shows too little noise. And if the
#    percentile is too low for a small class, that class gets the row of another class.
# 3. The method trains two networks, and needs no clean label. On our dense network, with forward
#    correction, it gained five points over tuned CE under asymmetric noise. Under symmetric noise it
#    stayed within about a point of CE, while backward correction with the estimate lost about six points.
#
# ## Questions for a group
# *5 minutes*
#
# 1. Your estimate says that 30% of pullovers are labelled "shirt". Perhaps the labels are wrong, or
#    perhaps the two classes only look alike. You can pay to have 100 pictures labelled again with
#    care. Which pictures do you choose?
# 2. Suppose that people mislabel unclear pictures, and never clear ones. What will anchor points
#    report, and which assumption has failed?
# 3. One class makes up 1% of your data, and the network never gives it the highest probability.
#    Which example does `anchor_points` take by default? Would you trust that row?
#
# **Read next:** section 4.3 of Patrini et al. 2017, [*Making Deep Neural Networks Robust to Label
# Noise: a Loss Correction Approach*](https://arxiv.org/abs/1609.03683), has Theorem 3 and the
# algorithm. $T$ can also be trained together with the network, in one stage: see
# [A loss that learns T](../docs/losses.md#a-loss-that-learns-t) in the manual.
#
# You have now built the methods of both papers. [Lesson 09](09_gpu_training.ipynb) makes training
# fast on a GPU, [lesson 10](10_human_noise.ipynb) uses labels that people got wrong, and
# [lesson 11](11_your_own_data.ipynb) checks your own labels.
# [Lesson 12](12_reproducing_the_papers.ipynb) repeats the papers' experiments, and tries this
# estimator at a higher noise rate.
#
# ## Optional: count labels instead
#
# Each row of our estimate copies one prediction, so it needs accurate probabilities. **Confident
# learning** ([Northcutt, Jiang and Chuang 2021](https://doi.org/10.1613/jair.1.12125)) uses the
# predictions only to decide which examples belong to a class, and then counts their labels. It is
# the method of the cleanlab library.
#
# ### Exercise 4: estimate T by counting
#
# `p` has shape (N, K), and holds the predictions for N examples with the labels `given`. Return
# $\hat T$ by a simple version of confident learning:
#
# 1. The threshold of class $i$ is the mean of $p_i$ over the examples that are labelled $i$.
# 2. Assume that every example whose $p_i$ is at least that threshold belongs to class $i$.
# 3. Row $i$ of $\hat T$ holds the share of each given label among those examples.
#
# <details><summary>Hint</summary>
#
# Loop over the classes. `p[given == i, i]` holds the values to average.
# `labels.bincount(minlength=K)` counts labels, and `torch.stack` makes a matrix from a list of
# rows.
#
# </details>


# %%
def count_estimate(p, given):
    # BEGIN SOLUTION
    K, rows = p.shape[1], []
    for i in range(K):
        threshold = p[given == i, i].mean()
        labels = given[p[:, i] >= threshold]
        rows.append(labels.bincount(minlength=K) / len(labels))
    return torch.stack(rows)
    # END SOLUTION


check("08/count_estimate", count_estimate)

# %% [markdown] tags=["guess"]
# Now compare the two estimators on an overconfident network. We make one by multiplying our
# network's logits by 3, which changes no predicted class. Which estimator's error will grow more?
# Guess, then run.

# %% tags=["yours"]
for name, scale in [("as trained", 1), ("overconfident", 3)]:
    scaled_p = (scale * kept_logits).double().softmax(1)
    print(f"{name}: error {error(estimate_T(scaled_p, 97), T):.2f} by anchors")
    if passes("08/count_estimate", count_estimate):
        print(f"{name}: error {error(count_estimate(scaled_p, held_given), T):.2f} by your counts")
    else:
        print("Solve exercise 4 to see the error of your counts.")

# %% tags=["verify", "varies"]
both = [(scale * kept_logits).double().softmax(1) for scale in (1, 3)]
by_anchors = np.array([error(estimate_T(p, 97), T) for p in both])
by_counts = np.array([error(count_estimate(p, held_given), T) for p in both])
claim(
    "Anchors do better on the network as trained, and overconfidence costs them more.",
    [by_anchors[0] < by_counts[0], np.diff(by_anchors)[0] > np.diff(by_counts)[0] + 0.015],
    f"Anchors: {by_anchors.round(3)}. Counts: {by_counts.round(3)}.",
)
presumed = [held_p[:, i] >= held_p[held_given == i, i].mean() for i in range(K)]
strangers = torch.cat([fashion.validation.labels[each] != i for i, each in enumerate(presumed)])
claim(
    "Some of the counted examples belong to other classes.",
    strangers.float().mean() > 0.03,
    f"{strangers.float().mean():.0%} of them.",
)

# %% [markdown] tags=["answer"]
# With the original settings, the error of the anchors grows more. They copy the overconfident
# probabilities directly into $\hat T$, while counting uses them only to choose examples.
#
# On the network as trained, the anchors are the better estimator. Some examples that pass a
# threshold belong to another class, and their right labels are then counted as noise.

# %% [markdown]
# cleanlab itself gives each example at most one class, and rescales the counts. Its matrices are
# the transpose of ours: they have the *given label* in the row.
