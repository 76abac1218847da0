# %% [markdown]
# # 13 · Can a network tell which labels to ignore?
#
# *About 80 minutes. You need memorisation from [lesson 01](01_class_bias.ipynb), the way that
# [lesson 05](05_sl_in_practice.ipynb) compares methods, and small-loss selection from
# [lesson 10](10_human_noise.ipynb).*

# %%
import numpy as np
import torch
import torch.nn.functional as F
from sklearn.mixture import GaussianMixture

from nbtools import data, methods, models, noise, training, views
from nbtools.course import check, claim, passes
from nbtools.experiments import later_methods

views.use_style()

# %% tags=["settings"]
# Change these, then run the cells below again. The text's numbers are for the starting values.
RATE = 0.4  # the noise rate: the share of wrong labels in the cells that train; try 0.6
EPOCHS = 20  # how long those cells train; try 12

# %% [markdown]
# A picture of a sneaker has the label "bag". After two epochs of training, a network may still predict "sneaker"
# for it, although its label says otherwise. Many methods since 2018 use this: they let the network's own predictions
# decide which labels to believe. How can that work, when the network learnt from those same labels?
#
# By the end you will be able to
#
# - explain why a network learns right labels before wrong ones;
# - write four methods that slow or stop the learning of wrong labels: ELR, co-teaching, mixup, and a small DivideMix;
# - say when such methods cannot work, and choose among all the methods of the course.

# %%
fashion, K = data.fashion_mnist(), 10
images, true = fashion.train.inputs[:4096], fashion.train.labels[:4096]
given = noise.corrupt(true, noise.symmetric(K, RATE))

# %% [markdown] tags=["guess"]
# ## Right labels are learnt first, because their gradients agree
# *14 minutes*
#
# An untrained network gives every class a probability of about 0.1. So under cross entropy (CE), a right label and a
# wrong label have about the same loss, and their gradients are about equally long.
#
# Training follows the *sum* of the examples' gradients. We make two sums: one over the 60% of labels that are right,
# and one over the 40% that are wrong. How many times longer is the first sum than the second? Guess, then run.


# %%
def summed_gradient(network, rows):
    loss = F.cross_entropy(network(images[rows]), given[rows], reduction="sum")
    parts = torch.autograd.grad(loss, list(network.parameters()))
    return torch.cat([part.flatten() for part in parts])  # one long vector


untrained = models.mlp().eval()
from_right = summed_gradient(untrained, given == true)
from_wrong = summed_gradient(untrained, given != true)
ratio = from_right.norm() / from_wrong.norm()
print(f"The right labels' sum is {ratio:.0f} times as long.")

# %% [markdown] tags=["answer"]
# **The right labels' sum is five times as long, although there are only 1.5 times as many of them.** All the sneakers
# with the right label ask for the same change: raise the output for "sneaker". Their gradients point in similar
# directions, so they add up. The sneakers with wrong labels ask for nine different changes, so their gradients mostly
# cancel. The first steps of training therefore follow the right labels.

# %% [markdown]
# ### Exercise 1: measure agreement
#
# `gradients` has shape (N, D), and each row is one example's gradient. Return the length of the sum of the rows,
# divided by the sum of the rows' lengths. The result is 1 if all rows point the same way, and 0 if they cancel.
#
# <details><summary>Hint</summary>
#
# `x.norm()` is a vector's length, and `gradients.norm(dim=1)` gives the length of each row.
#
# </details>


# %%
def gradient_agreement(gradients):
    # BEGIN SOLUTION
    return gradients.sum(0).norm() / gradients.norm(dim=1).sum()
    # END SOLUTION


check("13/gradient_agreement", gradient_agreement)

# %% [markdown]
# ## In the early epochs, a large loss marks a wrong label
#
# What happens after those first steps? We train with CE, and keep every example's logits after each epoch.


# %%
def train(method, labels):
    network, recipe = models.mlp(), training.Recipe(epochs=EPOCHS)
    logits, accuracy = [training.predict(network, images)], []  # logits[0] is before training
    for _ in training.epochs(network, method, images, labels, recipe):
        logits.append(training.predict(network, images))
        predicted = training.predict(network, fashion.test.inputs).argmax(1)
        accuracy.append((predicted == fashion.test.labels).float().mean().item())
    return {"labels": labels, "logits": torch.stack(logits), "accuracy": accuracy}


ce_run = train(F.cross_entropy, given)

# %% [markdown]
# Write $p$ for an example's predicted probabilities, and $q$ for its given label as a one-hot vector. The gradient of
# CE with respect to the logits is $p - q$. It is short when the network agrees with the label, and long when it does not.

# %%
log_p = ce_run["logits"].log_softmax(2)  # (epoch, example, class)
q = F.one_hot(ce_run["labels"], K)
gradient_lengths = (log_p.exp() - q).norm(dim=2)  # (epoch, example)
example_losses = -(q * log_p).sum(2)
wrong = ce_run["labels"] != true

# %% [markdown]
# **Your task.** The picture shows epoch 2. Which gradients have become shorter: those of the right labels, or those
# of the wrong ones? Could one threshold on the loss separate the right labels from the wrong ones? Then move the
# slider to the last epoch, and answer both questions again.

# %% tags=["plumbing"]
# Widget: gradients and losses, of right and of wrong labels
GROUPS = {
    "right labels": (~wrong, views.COLOURS["clean"]),
    "wrong labels": (wrong, views.COLOURS["wrong"]),
}
EDGES, LAST = np.linspace(0, 6, 41), len(example_losses) - 1
SETTING = f"4,096 images, {wrong.float().mean():.0%} of their labels wrong"
mean_lengths = {name: gradient_lengths[:, rows].mean(1) for name, (rows, _) in GROUPS.items()}
loss_figure, (length_ax, loss_ax) = views.panels(2, height=3.8)
loss_figure.suptitle(f"CE on {SETTING}", size=10.5)
length_ax.set(xlim=(-0.5, LAST + 0.5), ylim=(0, 1.25), xticks=range(0, LAST + 1, 4))
length_ax.set(xlabel="epoch", ylabel="mean length of the gradient p − q")
length_ax.grid()
loss_ax.set(xlim=(0, 6), ylim=(0, 500))
loss_ax.set(xlabel="an example's loss", ylabel="examples (cut off at 500)")
views.legend(loss_figure, {name: colour for name, (_, colour) in GROUPS.items()})


def plot_losses(ax, epoch):
    for rows, colour in GROUPS.values():
        heights = np.histogram(example_losses[epoch, rows].clamp(max=6), EDGES)[0]
        ax.fill_between(EDGES, [*heights, 0], step="post", color=colour, alpha=0.55, lw=0)


def draw_losses(epoch):
    for name, (_, colour) in GROUPS.items():
        length_ax.plot(mean_lengths[name][: epoch + 1], "o-", color=colour, markevery=[epoch])
    plot_losses(loss_ax, epoch)


views.Explorer(
    loss_figure,
    draw_losses,
    {"epoch": views.slider("epoch", range(LAST + 1), min(2, LAST))},
    alt="The gradients of right and wrong labels over the epochs, and a histogram of their losses.",
)

# %% [markdown] tags=["answer"]
# **At epoch 2, right labels have small losses and wrong labels have large ones.** The network has learnt what a
# sneaker looks like, so it disagrees with a sneaker that is labelled "bag". Choose a good threshold, and call a label
# wrong if its loss is above it. This rule is correct for over 80% of the labels.
#
# The losses do not stay so well separated. For a right label, $p$ moves towards $q$, so the gradient $p - q$ becomes
# short. For a wrong label it stays long. The wrong labels now supply most of the gradient, and the network starts to
# memorise them. Their losses fall, and by the last epoch the two groups overlap much more.

# %% tags=["verify", "varies"]
share_of_wrong = gradient_lengths[:, wrong].sum(1) / gradient_lengths.sum(1)
sorted_well = torch.stack([((example_losses > t) == wrong).float().mean(1) for t in EDGES]).amax(0)
first_lengths = [lengths[0].item() for lengths in mean_lengths.values()]
claim(
    "At first the gradients are equally long, but the right labels' sum is five times as long.",
    [np.ptp(first_lengths) < 0.01, round(ratio.item()) == 5],
    f"The ratio is {ratio:.1f}.",
)
claim(
    "Wrong labels soon supply most of the gradient. Their losses are large early, and fall later.",
    [share_of_wrong[2] > 0.5 > share_of_wrong[0], sorted_well[2] > 0.8]
    + [example_losses[-1, wrong].median() < example_losses[2, wrong].median() / 2]
    + [sorted_well[-1] < sorted_well[2] - 0.08],
    f"A threshold sorts {sorted_well[2]:.0%} after epoch 2, and {sorted_well[-1]:.0%} at the end.",
)

# %% [markdown]
# So in the early epochs, the network's predictions hold information about which labels are wrong. We now write four
# methods. ELR, co-teaching and divide use that information, and mixup makes memorising harder.
#
# Each needs more than a loss function: for example, a record of past predictions, or a second network. So we write
# each as a [`training.Method`](../docs/your-own-method.md#a-whole-step), which has up to three parts:
#
# - `prepare` runs once, before training;
# - `start_epoch` runs before each epoch;
# - `step` returns the loss of one batch. Its argument `index` holds each example's row in the training set.
#
# ## ELR keeps the predictions close to earlier predictions
# *13 minutes*
#
# **Early-learning regularisation** (ELR; Liu et al. 2020) pulls each prediction towards the earlier predictions for
# the same example. The first of those were made before the network memorised wrong labels. For each example, ELR
# keeps a vector $t$: a running mean of its past predictions, in which recent ones count more. The vector starts at 0,
# and each time the example is in a batch, it becomes
#
# $$t \leftarrow 0.7\,t + 0.3\,p.$$
#
# The dot product $\langle p, t \rangle = \sum_k p_k t_k$ is near 1 if $p$ and $t$ are both sure of the same class. ELR
# adds a term to CE that falls as this dot product grows. The number $\lambda$ is the term's weight:
#
# $$\mathrm{ELR} = \mathrm{CE} + \lambda \log\left(1 - \langle p, t \rangle\right).$$
#
# The values 0.7 and $\lambda = 3$ are those of the authors' code for symmetric noise.


# %%
class ELR(training.Method):
    def prepare(self, task):
        self.t = torch.zeros(len(task.labels), K)

    def step(self, model, inputs, labels, index):
        logits = model(inputs)
        p = logits.softmax(1).clamp(1e-4, 1 - 1e-4)  # so that the logarithm stays finite
        newest = (p / p.sum(1, keepdim=True)).detach()  # no gradient flows into t
        self.t[index] = 0.7 * self.t[index] + 0.3 * newest
        agreement = (p * self.t[index]).sum(1)
        return F.cross_entropy(logits, labels) + 3 * (1 - agreement).log().mean()


# %% [markdown]
# ### Exercise 2: derive ELR's gradient
#
# `p` and `t` have shape (N, K). Return the gradient of each example's $\log(1 - \langle p, t \rangle)$ with respect to
# its logits $z$, with $t$ held fixed. The result has shape (N, K). Work it out on paper, from the softmax's derivative
# $\partial p_j / \partial z_k = p_j\,(\delta_{jk} - p_k)$, where $\delta_{jk}$ is 1 if $j = k$ and 0 otherwise.
#
# <details><summary>Hint</summary>
#
# First show that $\partial \langle p, t \rangle / \partial z_k = p_k\,(t_k - \langle p, t \rangle)$. Then apply the
# chain rule to the logarithm.
#
# </details>


# %%
def elr_gradient(p, t):
    # BEGIN SOLUTION
    agreement = (p * t).sum(1, keepdim=True)
    return p * (agreement - t) / (1 - agreement)
    # END SOLUTION


check("13/elr_gradient", elr_gradient)

# %% [markdown] tags=["guess"]
# Take the sneaker that is labelled "bag". The network gives "sneaker" a probability of 0.9, and has done so for many
# epochs, so $t = p$. (We use only three classes here.) Training lowers a logit whose gradient is positive, and raises
# one whose gradient is negative. Does CE raise or lower the logit of "sneaker"? And ELR? Guess, then run.

# %%
t = torch.tensor([0.9, 0.05, 0.05])  # sneaker, bag, boot
z = t.log().requires_grad_()  # logits whose softmax is t
bag = torch.tensor(1)
(from_ce,) = torch.autograd.grad(F.cross_entropy(z, bag), z)
(from_term,) = torch.autograd.grad(3 * (1 - z.softmax(0) @ t).log(), z)
print(f"CE's gradient:  {from_ce[0]:+.2f}")
print(f"the added term: {from_term[0]:+.2f}")
print(f"ELR, their sum: {from_ce[0] + from_term[0]:+.2f}")

# %% [markdown] tags=["answer"]
# **CE lowers the logit of "sneaker", and ELR raises it.** The added term's gradient is negative for the class with the
# largest $t_k$, so it pushes towards the class that the network has preferred so far. Here that push is stronger than
# CE's push towards "bag", so the wrong label is not learnt.
#
# The term never looks at the label. If the network's early prediction was a mistake, ELR protects the mistake too.

# %% tags=["verify"]
claim(
    "On that sneaker, CE lowers the right logit and ELR raises it.",
    [bool(from_ce[0] > 0 > from_ce[0] + from_term[0])]
    + [from_term.allclose(3 * elr_gradient(t[None], t[None])[0], atol=1e-5)],
    "The exercise's formula gives the same gradient.",
)

# %% [markdown]
# ## Co-teaching leaves out the examples with large losses
# *4 minutes*
#
# Small-loss selection (lesson 10) trains only on the examples of each batch that have the smallest losses. It has a
# weakness. Once the network has memorised a wrong label, that label has a small loss, so it is selected again and again.
#
# **Co-teaching** (Han et al. 2018) trains two networks from different initial weights, and each selects the examples
# for the *other*. The hope is that they memorise different wrong labels, so that a wrong label which one network has
# memorised still has a large loss in the other, and is dropped.
#
# You must tell the method what share of each batch to drop. The authors use the noise rate. An untrained network's
# losses say nothing about the labels, so the share starts at 0, and here reaches its full size after four epochs.


# %%
class CoTeaching(training.Method):
    def prepare(self, task):
        self.second = task.new_network()

    def start_epoch(self, model, epochs_done):
        self.dropped_share = RATE * min(epochs_done / 4, 1)

    def step(self, model, inputs, labels, index):
        first_losses = F.cross_entropy(model(inputs), labels, reduction="none")
        second_losses = F.cross_entropy(self.second(inputs), labels, reduction="none")
        kept = max(int((1 - self.dropped_share) * len(labels)), 1)
        chosen_by_first = first_losses.argsort()[:kept]  # the rows with the smallest losses
        chosen_by_second = second_losses.argsort()[:kept]
        return first_losses[chosen_by_second].mean() + second_losses[chosen_by_first].mean()


# %% [markdown]
# ## Mixup makes memorising harder
# *4 minutes*
#
# To memorise a wrong label, a network must recognise that one image among all the others. **Mixup** (Zhang et al. 2018)
# makes this harder by never showing the same input twice. It blends each image with a random partner from the batch,
# and weights the losses of their two labels in the same way.
#
# For example, the input is 0.7 × a sneaker + 0.3 × a bag. Its loss is 0.7 × the CE for the first label + 0.3 × the CE
# for the second. Mixup makes no attempt to find out which labels are wrong.


# %%
class Mixup(training.Method):
    def step(self, model, inputs, labels, index):
        share = torch.distributions.Beta(1.0, 1.0).sample()  # uniform between 0 and 1
        partner = torch.randperm(len(labels))
        logits = model(share * inputs + (1 - share) * inputs[partner])
        own_loss = F.cross_entropy(logits, labels)
        partner_loss = F.cross_entropy(logits, labels[partner])
        return share * own_loss + (1 - share) * partner_loss


# %% [markdown]
# ## Divide replaces the labels that it does not trust
# *15 minutes*
#
# Co-teaching must be told the noise rate. And when it drops a wrong label, it also drops the image, which could still
# be useful. **DivideMix** (Li et al. 2020) avoids both problems. We build a small version of it, which we call
# **divide**. It trains with plain CE for four epochs. After that, it does two things before each epoch:
#
# 1. It divides the labels into trusted and untrusted ones, by their losses.
# 2. It replaces each untrusted label by the network's own prediction.
#
# ### Step 1: decide which labels to trust
#
# You saw that the early losses form two groups. We could colour the groups only because we know which labels are
# wrong. In real work you do not know that. You have only one list of losses, and must find the two groups in it.
#
# A **Gaussian mixture** does that. It assumes that each loss comes from one of two normal distributions, and finds the
# two means and widths that fit the list best. Then it gives, for each loss, the probability that it came from the
# distribution with the *smaller* mean. We call this probability the label's **trust**.


# %%
def trust_from(losses):
    scaled = (losses - losses.min()) / (losses.max() - losses.min())  # between 0 and 1
    column = scaled.double().reshape(-1, 1)  # scikit-learn wants one row for each example
    mixture = GaussianMixture(2, tol=1e-2, reg_covar=5e-4, random_state=0)  # DivideMix's settings
    mixture.fit(column)
    small_group = mixture.means_.argmin()
    return torch.tensor(mixture.predict_proba(column)[:, small_group]).float()


# %% tags=["plumbing"]
# Figure: trust in a label, from its loss
early = min(4, LAST)
early_losses = example_losses[early]
early_trust, order = trust_from(early_losses), early_losses.argsort()
figure, (histogram_ax, trust_ax) = views.panels(1, 2, width=7, height=4.2, sharex=True)
plot_losses(histogram_ax, early)
histogram_ax.set(ylim=(0, 500), ylabel="examples", title=f"CE after epoch {early}, on {SETTING}")
trust_ax.plot(early_losses[order], early_trust[order], color=views.COLOURS["divide"])
trust_ax.set(xlim=(0, 6), xlabel="an example's loss", ylabel="trust", yticks=[0, 0.5, 1])
for ax in (histogram_ax, trust_ax):
    ax.axvline(early_losses[early_trust > 0.5].max(), color="black", ls="--", lw=1)
entries = {name: colour for name, (_, colour) in GROUPS.items()}
views.legend(figure, entries | {"trust = 0.5": {"color": "black", "ls": "--", "lw": 1}})
views.show(figure, "Trust falls from 1 to 0 at a loss between the right and the wrong labels.")

# %% [markdown]
# Trust is near 1 for small losses and near 0 for large ones. Divide trusts a label if its trust is above 0.5, which is
# to the left of the dashed line. The mixture was told neither which labels are wrong nor how many. Even so, over 90%
# of the trusted labels are right. Among all the labels, only 60% are.

# %% tags=["verify", "varies"]
right_if_trusted = (~wrong)[early_trust > 0.5].float().mean()
claim(
    "Over 90% of the trusted labels are right.",
    [right_if_trusted > 0.9, early_trust[order[0]] > 0.9, early_trust[order[-1]] < 0.1],
    f"{right_if_trusted:.0%} of the {(early_trust > 0.5).sum()} that are trusted.",
)

# %% [markdown]
# ### Step 2: give every image a target
#
# CE accepts any vector of probabilities as its **target** $q$, and its gradient is still $p - q$. For a trusted label,
# the target is the one-hot label, as usual.
#
# For an untrusted label, we want to use the network's prediction. But with $q = p$ the gradient $p - q$ is zero, and the
# image would teach nothing. So we **sharpen** the prediction: we square each probability, and rescale them to sum to 1.
# The most likely class then has a higher probability in $q$ than in $p$, so the gradient makes the network surer of
# that class.
#
# In general, sharpening raises the probabilities to the power 1 / **temperature**, which is the same as dividing the
# logits by the temperature. Squaring is a temperature of 0.5.


# %%
def replaced_targets(logits, given, trust, temperature):
    targets = F.one_hot(given, logits.shape[1]).float()
    untrusted = trust <= 0.5
    targets[untrusted] = (logits[untrusted] / temperature).softmax(1)
    return targets


# %% [markdown]
# Here are two images with the same prediction: 0.6 for "sneaker", 0.3 for "bag" and 0.1 for "boot". The first is
# labelled "sneaker", with a trust of 0.9. The second is labelled "boot", with a trust of 0.1.

# %%
two_logits = torch.tensor([[0.6, 0.3, 0.1], [0.6, 0.3, 0.1]]).log()
two_targets = replaced_targets(two_logits, torch.tensor([0, 2]), torch.tensor([0.9, 0.1]), 0.5)
print(two_targets.numpy().round(2))

# %% [markdown]
# The first image keeps its label. The second loses the label "boot", and its new target is mostly "sneaker".
#
# ### Both steps together


# %%
class Divide(training.Method):
    def __init__(self, make_targets=replaced_targets):
        super().__init__()
        self.make_targets = make_targets  # exercise 3 passes another function

    def prepare(self, task):
        self.task = task
        self.targets = F.one_hot(task.labels, K).float()  # at first, every label is trusted

    def start_epoch(self, model, epochs_done):
        if epochs_done >= 4:
            logits = training.predict(model, self.task.inputs)
            losses = F.cross_entropy(logits, self.task.labels, reduction="none")
            trust = trust_from(losses)  # step 1
            self.targets = self.make_targets(logits, self.task.labels, trust, 0.5)  # step 2

    def step(self, model, inputs, labels, index):
        return F.cross_entropy(model(inputs), self.targets[index])


# %% [markdown]
# The full DivideMix also uses two networks, image augmentation, mixup, and a penalty that keeps the classes balanced.
# So do not judge DivideMix by our results for divide.
#
# `nbtools` has [all four methods](../docs/api.md#losses). A short training should give the same network with our
# version and with the package's.


# %%
def logits_after_six_steps(method):
    network, recipe = models.mlp(), training.Recipe(lr=0.01, epochs=6)
    training.fit(network, method, images[:128], given[:128], recipe, progress=False)
    return training.predict(network, images[:128])


agree = []
for ours, packaged in [
    (ELR(), methods.EarlyLearningRegularisation()),
    (CoTeaching(), methods.CoTeaching(drop=RATE)),
    (Mixup(), methods.Mixup()),
    (Divide(), methods.Divide()),
]:
    difference = logits_after_six_steps(ours) - logits_after_six_steps(packaged)
    agree.append(difference.abs().max().item() < 1e-3)
claim("All four agree with nbtools.", agree, "Compared by their logits after six steps.")

# %% [markdown]
# ### Exercise 3: trust a label in part
#
# `replaced_targets` uses a label either fully or not at all. Write a version that blends the label with the prediction.
# `logits` has shape (N, K), and `given` and `trust` hold N numbers each. Return the (N, K) targets:
#
# 1. For each example, take `trust` × its one-hot label + (1 − `trust`) × its predicted probabilities.
# 2. Sharpen this blend: raise it to the power 1 / `temperature`, and divide each row by its sum.
#
# The next cells train with your targets.
#
# <details><summary>Hint</summary>
#
# `trust[:, None]` has shape (N, 1), so it scales whole rows.
#
# </details>


# %%
def blended_targets(logits, given, trust, temperature):
    # BEGIN SOLUTION
    one_hot = F.one_hot(given, logits.shape[1])
    blend = trust[:, None] * one_hot + (1 - trust[:, None]) * logits.softmax(1)
    sharp = blend ** (1 / temperature)
    return sharp / sharp.sum(1, keepdim=True)
    # END SOLUTION


check("13/blended_targets", blended_targets)

# %% [markdown]
# We train ELR and divide on the same noisy labels as CE. We also train CE on the true labels ("clean" in the
# picture), to show how much accuracy the noise costs.

# %%
runs = {
    "clean": train(F.cross_entropy, true),
    "CE": ce_run,
    "ELR": train(ELR(), ce_run["labels"]),
    "divide": train(Divide(), ce_run["labels"]),
}

# %% tags=["plumbing", "yours"]
# Figure: your targets beside ours
compared, noisy = dict(runs), runs["CE"]["labels"]
if passes("13/blended_targets", blended_targets):
    compared["yours"] = train(Divide(blended_targets), noisy)
else:
    print("Solve the exercise above, and your curve appears here.")
figure, ax = views.panels(height=3.4)
for name, run in compared.items():
    curve = 100 * np.array(run["accuracy"])
    label, style = ("CE, clean labels", "--") if name == "clean" else (name, "-")
    ax.plot(range(1, len(curve) + 1), curve, style, color=views.COLOURS[name], label=label)
ax.set(xlabel="epoch", ylabel="test accuracy (%)")
ax.locator_params(axis="x", integer=True)
ax.set_title(f"4,096 images, {(noisy != true).float().mean():.0%} wrong. One seed, and no tuning")
ax.grid()
ax.legend(loc="upper left", bbox_to_anchor=(1, 1))
views.show(figure, "On noisy labels, CE's accuracy peaks early and falls. ELR and divide stay up.")

# %% [markdown] tags=["answer"]
# **CE's accuracy peaks early and then falls, while ELR and divide end near their best accuracy.** CE goes on to
# memorise the wrong labels. The other two memorise far fewer, because both weaken or remove the gradient towards a
# label that the network disagrees with. Neither reaches the accuracy of clean labels.
#
# If you solved the exercise, your curve ends within a few points of divide's. One seed cannot show which is better.

# %% tags=["verify", "varies"]
ends = {name: run["accuracy"][-1] for name, run in compared.items()}
memorised = {
    name: (run["logits"][-1].argmax(1) == noisy)[wrong].float().mean().item()
    for name, run in compared.items()
}
claim(
    "CE ends far below its peak. The others memorise less, and end between CE and clean labels.",
    [max(ce_run["accuracy"]) > ends["CE"] + 0.05, abs(ends["yours"] - ends["divide"]) < 0.05]
    + [ends["clean"] > ends[name] > ends["CE"] + 0.06 for name in ("ELR", "divide", "yours")]
    + [memorised[name] < memorised["CE"] / 2 for name in ("ELR", "divide")],
    ", ".join(f"{name} {ends[name]:.1%} ({memorised[name]:.0%} memorised)" for name in ends),
)

# %% [markdown]
# ## Against tuned CE, the gains are smaller
# *8 minutes*
#
# That comparison was unfair to CE, whose learning rate was not tuned. So we recorded runs of the same small dense network on
# all 10,000 images, and tuned them as in lesson 05. Every method tries six settings, and more if its best learning rate is the smallest or
# the largest that it tried. We keep the setting that scores best on noisy validation labels. There are three kinds of
# noise:
#
# | noise | which labels are wrong |
# |---|---|
# | symmetric | 60% of all labels. The wrong label is any other class, at random. |
# | asymmetric | 40% of the labels of five classes. Each of them always flips to the same similar class. |
# | instance-dependent | 40% of all labels, mostly those of images that resemble another class. They get that class. |
#
# **Your task.** The picture shows asymmetric noise at the last epoch. How far is co-teaching above CE, and how far below clean
# labels? Then try the other two noises. Under which one does no method help much?

# %% tags=["plumbing"]
# Widget: four later methods against tuned CE
from dataclasses import replace

import nbtools.runs
from nbtools.experiments.protocol import accuracies

results = later_methods.whole_course()  # noise → method → its tuned runs
clean = {
    kind: accuracies(records, "picked").mean()
    for kind, records in later_methods.clean_references().items()
}
SHOWN, STEPS = ["CE", "ELR", "co-teaching", "mixup", "divide"], np.arange(1, 21)
seed_curves = {
    (kind, name): 100 * np.stack([record.test_accuracy for record in results[kind][name].finished])
    for kind in results
    for name in SHOWN
}
CLEAN = {"color": views.COLOURS["clean"], "ls": "--", "lw": 1.3}
LIVE = {"color": "black", "ls": ":", "lw": 1.5}
contest, (curve_ax, seed_ax) = views.panels(2, width=9.2, height=4.2, sharey=True)
contest.suptitle("Recorded on Fashion-MNIST: dense network, tuned for the last epoch", size=10.5)
curve_ax.set(xlim=(0.6, 20.4), ylim=(55, 88), xticks=[1, 5, 10, 15, 20])
curve_ax.set(xlabel="epoch", ylabel="test accuracy (%)", title="The mean of three seeds")
seed_ax.set(xlim=(-0.6, 4.6), xticks=range(5), xticklabels=SHOWN, title="Each seed, at this epoch")
for ax in (curve_ax, seed_ax):
    ax.axhline(100 * clean["symmetric"], **CLEAN)
    ax.grid(axis="y")
entries = {name: views.COLOURS[name] for name in SHOWN}
views.legend(contest, entries | {"CE, clean labels": CLEAN}, 6)


def train_elr(kind):
    return nbtools.runs.train(replace(results[kind]["ELR"].finished[0].run, seed=3))


def draw_contest(epoch, kind, live):
    for x, name in enumerate(SHOWN):
        so_far, colour = seed_curves[kind, name][:, :epoch], views.COLOURS[name]
        curve_ax.plot(STEPS[:epoch], so_far.mean(0), "o-", markevery=[-1], color=colour)
        seed_ax.plot([x] * 3, so_far[:, -1], "_-", color=colour, ms=20, mew=2)
    if live:
        curve_ax.plot(STEPS, 100 * live.test_accuracy, **LIVE)
        curve_ax.text(20, 56, "dotted: your run of ELR, with a fourth seed", ha="right", size=9)


views.Explorer(
    contest,
    draw_contest,
    {
        "epoch": views.slider("epoch", STEPS, 20),
        "kind": views.choice("noise", results, "asymmetric"),
    },
    alt="Test accuracy of CE and four later methods by epoch, and of CE on clean labels.",
    live=train_elr,
)

# %% [markdown] tags=["answer"]
# **Under asymmetric noise, co-teaching ends four points above CE, and five below clean labels.** A class that flips has 60%
# right labels and 40% of one wrong label. CE learns probabilities near these shares, so a small error is enough to put the
# wrong class first. But the wrong label has the larger loss on average, so co-teaching drops it more often than the right
# one. That increases the right label's majority.
#
# **Under symmetric noise, the largest gain is two points.** Tuning gave CE a small learning rate, with which it memorises
# only about 5% of the wrong labels. So there is little memorising left to prevent. Mixup only makes memorising
# harder, so it gains nothing here.
#
# **Under instance-dependent noise, no method gains much more than one point.** The next section explains why.

# %% tags=["verify"]
from nbtools.course.verdicts import standing


def lead(kind, name, when="picked"):
    return 100 * (results[kind][name].accuracy(when) - results[kind]["CE"].accuracy(when)).mean()


def memorised_by(kind, name):
    return np.mean([record["wrong_memorised"][-1] for record in results[kind][name].finished])


last_leads = {kind: [lead(kind, name, "last") for name in SHOWN[1:]] for kind in results}
co_teaching = results["asymmetric"]["co-teaching"].accuracy("last").mean()
claim(
    "Co-teaching gains four points under asymmetric noise, and predicts fewer of the wrong labels.",
    [round(last_leads["asymmetric"][1]) == 4, round(100 * (clean["asymmetric"] - co_teaching)) == 5]
    + [memorised_by("asymmetric", "CE") > 0.4, memorised_by("asymmetric", "co-teaching") < 0.3],
    f"The gains are {np.round(last_leads['asymmetric'], 1)}.",
)
claim(
    "The gains are small under the other noises. Under symmetric noise tuned CE memorises little.",
    [round(max(last_leads["symmetric"])) == 2, max(last_leads["instance-dependent"]) < 1.4]
    + [abs(lead("symmetric", "mixup", "last")) < 0.3, 0.04 < memorised_by("symmetric", "CE") < 0.06]
    + [results["symmetric"]["CE"].finished[0].run.recipe.lr <= 0.001],
    f"CE memorises {memorised_by('symmetric', 'CE'):.0%}.",
)
at_high_lr = [
    next(r for r in results["symmetric"][name].trials if r.run.recipe.lr == 0.1)["wrong_memorised"]
    for name in ("CE", "mixup")
]
claim(
    "At the same learning rate, mixup memorises less than CE.",
    at_high_lr[1][-1] < 0.6 * at_high_lr[0][-1],
    f"At 0.1: CE {at_high_lr[0][-1]:.0%}, mixup {at_high_lr[1][-1]:.0%}.",
)

# %% [markdown] tags=["guess"]
# ## The right label must be the most likely label
# *6 minutes*
#
# In the first section, the gradients of random wrong labels mostly cancelled. Under asymmetric noise they do not,
# because all the wrong labels of a class ask for the same change. Yet co-teaching helped our dense network there. So what
# do the methods really need?
#
# Imagine that one image is labelled again and again. The next picture shows how often it would get its right label,
# and how often it would get its most likely wrong label. Each panel sorts the images: those that are typical of their
# class are on the left, and those that resemble another class are on the right. Under which of the three noises can
# the wrong label be the more frequent one? Guess, then run.

# %% tags=["plumbing"]
# Figure: the chances of the right label, and of the most likely wrong one
rank = np.linspace(0, 1, 1001)  # 0 is the image that is most typical of its class
flip_chance = rank ** (1 / 0.4 - 1)  # as in noise.instance_dependent
chances = {
    "symmetric": (0.4, 0.6 / 9),
    "asymmetric, in a class that flips": (0.6, 0.4),
    "instance-dependent": (1 - flip_chance, flip_chance),
}
figure, axes = views.panels(3, width=9.2, height=3.3, sharey=True)
for ax, (kind, both) in zip(axes, chances.items(), strict=True):
    for chance, colour in zip(both, ("clean", "wrong"), strict=True):
        ax.plot(rank, 100 * chance * np.ones_like(rank), color=views.COLOURS[colour])
    ax.set(title=kind, xlim=(0, 1), ylim=(0, 100), xlabel="images, from typical to ambiguous")
    ax.set_xticks([])
outvoted = (flip_chance > 0.5).mean()
axes[0].set_ylabel("chance of the label (%)")
axes[2].axvspan(1 - outvoted, 1, color=views.COLOURS["wrong"], alpha=0.1, lw=0)
axes[2].text(1 - outvoted / 2, 50, f"{outvoted:.0%} of\nimages", ha="center", va="center")
entries = {"the right label": "clean", "the most likely wrong label": "wrong"}
views.legend(figure, {name: views.COLOURS[colour] for name, colour in entries.items()})
views.show(figure, "Only under instance-dependent noise is a wrong label ever the more likely one.")

# %% [markdown] tags=["answer"]
# **Under our instance-dependent noise, 37% of the images get one wrong label more often than the right one.** Among
# images like those, the gradients of the wrong label add up to more than those of the right label. So the network learns
# the wrong label *early*, and gives it a small loss. Co-teaching then selects it, divide trusts it, and ELR protects it.
#
# No method that sees only these labels can be expected to classify such images correctly, because the labels look
# just as they would if the wrong class were the true one. This noise is therefore a very hard case. It shows a limit
# that all the methods share, and it says little about which is better. Under milder instance-dependent noise, the
# methods may gain more.
#
# Under the other two noises, the right label is the most likely one for every image. That is what this lesson's
# methods need. The wrong labels may agree with each other, as long as the right label stays the most frequent.

# %% tags=["verify"]
draws = [noise.instance_dependent(images[:1000], true[:1000], 0.4, seed) for seed in range(25)]
mostly_wrong = (torch.stack(draws).mode(0).values != true[:1000]).float().mean().item()
claim(
    "37% of the images mostly get a wrong label, and every method learns most wrong labels.",
    [round(100 * outvoted) == 37, abs(mostly_wrong - outvoted) < 0.03]
    + [memorised_by("instance-dependent", name) > 0.5 for name in SHOWN]
    + [r["wrong_memorised"][2] > 0.5 for r in results["instance-dependent"]["CE"].stopped],
    f"In 25 draws of the labels: {mostly_wrong:.0%}.",
)

# %% [markdown] tags=["guess"]
# ## Which method should you use?
# *13 minutes*
#
# The papers use convolutional networks, so we begin with the convolutional network of lesson 05. It has four layers, and
# trains for 30 epochs on shifted and mirrored images. We tuned ten methods on it, and stopped each one early. The
# symmetric noise (60%) and the asymmetric noise (40%) are as before.
#
# The ten are CE, this lesson's ELR, co-teaching and mixup (we did not run divide), and six from earlier lessons:
#
# - two robust losses: generalised cross entropy (GCE, lesson 04) and symmetric cross entropy (SL, lesson 03);
# - small-loss selection (lesson 10), which is co-teaching with only one network;
# - forward correction (lesson 07), and two forms of backward correction (lesson 06). These three are told the
#   transition matrix $T$, which gives the probability of each label for each true class.
#
# Results change from seed to seed, so a higher mean is not enough. We call a method **clearly ahead** of CE if its worst
# seed beats CE's best seed by at least half a point, and mark it with a star. Will this lesson's methods beat SL,
# which only changes the loss? Guess, then run.

# %% tags=["plumbing"]
# Figure: ten methods on a convolutional network
from nbtools.experiments import convolutional


def stopped_early(by_noise, names):
    return {k: {n: tuned[n].accuracy("picked") for n in names} for k, tuned in by_noise.items()}


def margins(by_method):
    return {name: 100 * (a.min() - by_method["CE"].max()) for name, a in by_method.items()}


def clearly_ahead(by_method):
    return {name for name, margin in margins(by_method).items() if margin >= 0.5}


def plot_methods(seeds, clean, network, height):
    figure, axes = views.panels(len(seeds), width=9.2, height=height, sharey=True)
    for ax, (kind, by_method) in zip(axes, seeds.items(), strict=True):
        views.plot_comparison(ax, {name: {"": a} for name, a in by_method.items()})
        ax.get_legend().remove()
        ax.axvline(by_method["CE"].mean(), color=views.COLOURS["CE"], lw=1, ls=":")
        ax.axvline(clean[kind], **CLEAN)
        ahead = clearly_ahead(by_method)
        for y, name in enumerate(by_method):
            if name in ahead:
                ax.plot(0.06, y, "k*", transform=ax.get_yaxis_transform())
        ax.set(title=kind, xlabel="test accuracy (%)")
        ax.margins(x=0.1)
        ax.xaxis.set_major_formatter(lambda share, _: f"{100 * share:g}")
    figure.suptitle(f"Recorded with the {network}: a tick for each of three seeds", size=10.5)
    entries = {"CE": {"color": views.COLOURS["CE"], "ls": ":"}, "CE, clean labels": CLEAN}
    star = {"color": "black", "marker": "*", "ls": ""}
    views.legend(figure, entries | {"clearly ahead of CE": star})
    return figure


on_cnn = {kind: tuned for (kind, _), tuned in convolutional.convolutional_comparison().items()}
cnn = stopped_early(on_cnn, convolutional.METHODS)
cnn_clean = accuracies(convolutional.convolutional_on_clean_labels(), "picked").mean()
figure = plot_methods(cnn, dict.fromkeys(cnn, cnn_clean), "convolutional network", 4.6)
views.show(
    figure, "SL, forward correction and co-teaching lead CE, but only under symmetric noise."
)

# %% [markdown] tags=["answer"]
# **None of this lesson's methods beats SL under symmetric noise.** There, tuned CE is seven points below clean labels.
# SL, forward correction and co-teaching are clearly ahead of it, and recover two to three of those points. GCE,
# small-loss selection and ELR gain about as much in the mean. They have no star, because their worst seeds are within
# half a point of CE's best.
#
# **Under asymmetric noise, no method is clearly ahead.** Tuned CE is five points below clean labels, and no method
# without $T$ recovers more than one of them in the mean. Forward correction recovers almost all five in two seeds. But in
# the third seed it loses a whole class, as lesson 07 showed.

# %% tags=["verify"]
gain = {k: {n: 100 * (a - each["CE"]).mean() for n, a in each.items()} for k, each in cnn.items()}
cost = [round(100 * (cnn_clean - each["CE"].mean())) for each in cnn.values()]
starred, nearly = {"SL", "forward", "co-teaching"}, {"GCE", "small loss", "ELR"}
claim(
    "Under symmetric noise three methods are clearly ahead, and three more gain about as much.",
    [clearly_ahead(cnn["symmetric"]) == starred, cost[0] == 7, len(cnn["symmetric"]) == 10]
    + [round(gain["symmetric"][name]) in (2, 3) for name in starred | nearly]
    + [abs(margins(cnn["symmetric"])[name]) < 0.5 for name in nearly]
    + [max(gain["symmetric"], key=gain["symmetric"].get) == "SL"],
    ", ".join(f"{name} {points:+.1f}" for name, points in gain["symmetric"].items()),
)
forward = on_cnn["asymmetric"]["forward"]
claim(
    "Under asymmetric noise none is clearly ahead. Forward matches clean labels in two seeds.",
    [clearly_ahead(cnn["asymmetric"]) == set(), cost[1] == 5]
    + [gain["asymmetric"][name] < 1.05 for name in cnn["asymmetric"] if name != "forward"]
    + [*(abs(forward.accuracy("picked")[:2] - cnn_clean) < 0.01)]
    + [forward.class_accuracy("picked")[2].min() == 0],
    ", ".join(f"{name} {points:+.1f}" for name, points in gain["asymmetric"].items()),
)

# %% [markdown] tags=["guess"]
# ### Does the dense network agree?
#
# The small dense network is far cheaper to train, so on it we compared sixteen methods under four noises. The fourth noise
# is from lesson 10: labels that people gave to CIFAR-10, of which 40% are wrong. There the network reads fixed, pretrained
# features, and each method tries four learning rates.
#
# The first two panels will have the same images and labels as the picture above. Will the same methods get the stars?
# Guess, then run.

# %% tags=["plumbing"]
# Figure: every method of the course, under four kinds of noise
everything = results | {"human": later_methods.whole_course_on_human_labels()}
ORDER = [name for name in everything["human"] if name not in SHOWN[1:]] + SHOWN[1:]
seeds = stopped_early(everything, ORDER)
figure = plot_methods(seeds, clean, "small dense network", 5.8)
views.show(figure, "Sixteen methods under four noises. None reaches the accuracy of clean labels.")

# %% [markdown] tags=["answer"]
# **Under symmetric noise, the two networks mostly agree.** The same six methods gain on both, although only SL and
# co-teaching have a star on both. The gains are smaller on the dense network, where the best method recovers a third of
# the gap between CE and clean labels.
#
# **Under asymmetric noise, they disagree.** On the dense network, GCE, small-loss selection, co-teaching, ELR, mixup and
# guarded backward correction are all clearly ahead of CE. On the convolutional network, none of them is. CE's seeds
# vary more there, which makes a star harder to get, but each of the six also gains less in the mean. The convolutional
# runs have augmentation and more epochs too, so we cannot say which change causes this. Compare methods with the
# network and the training that you will really use.
#
# **There is no single winner.** Under each noise, the range of the best method's three seeds overlaps with that of
# another method. Under instance-dependent noise, no method has a star.

# %% [markdown] tags=["answer"] summary="A short guide"
# Always begin by tuning CE's learning rate, and stopping early. Compare every other method with that.
#
# | your situation | what to try, from the convolutional network | what the dense network says |
# |---|---|---|
# | the wrong labels look random | SL, which needs to know nothing about the noise. GCE is a second choice: the ranges of their seeds overlap. | It agrees. Both also help on human labels. |
# | the same, and you know what share of the labels is wrong | Still SL. Small-loss selection and co-teaching use that share, and did not beat SL. | It agrees. Small-loss selection is clearly ahead of CE under three noises. Co-teaching needs twice the computation, and beat small-loss selection only under asymmetric noise. |
# | classes flip to similar classes, and you do not know $T$ | Keep tuned CE: no method was clearly ahead of it. | It disagrees: ELR and co-teaching gain two to four points. |
# | classes flip to similar classes, and you know $T$ | Forward correction. Train several seeds and compare their predictions, because one of our three lost a class. | It agrees, and one seed loses a class there too. Guarded backward correction gains five points, but only on the dense network. |
# | some inputs usually get the same wrong label | We did not run this case. | No method helps much. Have some labels checked, as in [lesson 14](14_labels_from_a_model.ipynb). |
#
# Whichever you choose, look at the accuracy of every class. Under symmetric noise, ELR beats CE overall on the
# convolutional network, but it gets only 42% of the shirts right, where CE gets 60%.
#
# Both networks are small, and they train on 10,000 images. The papers train deeper networks for far longer, and there
# the gains and the order of the methods can be different again.

# %% [markdown] tags=["answer"] summary="Some rows are accidents of tuning"
# Each method's settings were chosen on one seed, with noisy validation labels. That choice can be unlucky.
#
# On the convolutional network, the setting chosen for **mixup under asymmetric noise** gets 84% on the seed that was used
# for tuning, but only 81% and 77% on the other two. The other examples are from the dense network:
#
# - **ELR under asymmetric noise** gets 79.9%. Its search there includes the setting that its authors use for such noise:
#   $\lambda = 1$, with $t \leftarrow 0.9\,t + 0.1\,p$. That setting was chosen because it matched three more of the
#   2,000 validation labels than the second-best setting. But the second-best, with $\lambda = 3$, gets 82.8% on the
#   test images. So a small lead in validation does not show which setting is better.
# - **Mixup under symmetric noise** gets 76.2%. A high learning rate had the best validation score by a small amount,
#   and then did badly on the test images. The runs that were tuned for the last epoch have a lower learning rate, and
#   get 79.2%, as CE does.
# - **NCE + RCE under asymmetric noise** (normalised plus reverse cross entropy, lesson 10) gets no pullover right, in
#   any seed. Nor does the mean absolute error (MAE). The gradient of such a loss is close to zero when the label's
#   probability is close to zero, so once the network stops predicting a class, it can hardly learn that class again.
#   With another learning rate from the same search, NCE + RCE scores four points more on the first seed.
# - **The half-point rule** for "clearly ahead" is our own choice, and is not a statistical test. On the dense network, ELR just passes it
#   under symmetric noise, and just fails it under instance-dependent noise.
#
# Some methods also get extra help. Small-loss selection and co-teaching are told the share of wrong labels, and the three
# corrections are told $T$. Instance-dependent and human noise have no single $T$, so there we used the true labels to
# count an average one. For the convolutional network and for CIFAR-10, the line for clean labels is from untuned runs.
# On CIFAR-10 those have 20 epochs, where the other runs have 10.


# %% tags=["verify"]
def against(kind, name, other):
    return standing(seeds[kind][name], seeds[kind][other])


ahead = {kind: clearly_ahead(by_method) for kind, by_method in seeds.items()}
best = {kind: max(ORDER, key=lambda name: seeds[kind][name].mean()) for kind in everything}
best_lead = lead("symmetric", best["symmetric"])
recovered = best_lead / 100 / (clean["symmetric"] - seeds["symmetric"]["CE"].mean())
only_dense = {"GCE", "small loss", "co-teaching", "ELR", "mixup", "guarded backward"}
claim(
    "The networks disagree under asymmetric noise, and no noise has a single winner.",
    [ahead["symmetric"] & starred == {"SL", "co-teaching"}, only_dense <= ahead["asymmetric"]]
    + [gain["asymmetric"][name] < lead("asymmetric", name) for name in only_dense]
    + [np.ptp(cnn["asymmetric"]["CE"]) > np.ptp(seeds["asymmetric"]["CE"])]
    + [0 < lead("symmetric", name) < gain["symmetric"][name] + 0.2 for name in starred | nearly]
    + [abs(recovered - 1 / 3) < 0.05, best_lead < gain["symmetric"]["SL"]]
    + [ahead["instance-dependent"] == set(), len(ORDER) == 16]
    + [any(against(k, best[k], m) == "level" for m in ORDER if m != best[k]) for k in everything]
    + [seeds[kind][best[kind]].max() < clean[kind] for kind in everything],
    f"Under symmetric noise, {recovered:.0%} is recovered.",
)
shirt, pullover = fashion.classes.index("shirt"), fashion.classes.index("pullover")
by_class = {(k, m): results[k][m].class_accuracy("picked") for k in results for m in ORDER}
shirts = [on_cnn["symmetric"][n].class_accuracy("picked")[:, shirt].mean() for n in ("ELR", "CE")]
even = [cnn["symmetric"], seeds["symmetric"]]
claim(
    "The guide separates two methods only where their seeds do not overlap.",
    [standing(each["GCE"], each["SL"]) == "level" for each in even]
    + [standing(e[m], e["SL"]) != "ahead" for e in even for m in ("small loss", "co-teaching")]
    + [{"GCE", "SL"} <= ahead[kind] for kind in ("symmetric", "human")]
    + [sum("small loss" in names for names in ahead.values()) == 3]
    + [[k for k in seeds if against(k, "co-teaching", "small loss") == "ahead"] == ["asymmetric"]]
    + [2 <= lead("asymmetric", name) <= 4 for name in ("ELR", "co-teaching")]
    + [round(lead("asymmetric", "guarded backward")) == 5]
    + [(by_class["asymmetric", "forward"].min(1) < 0.01).sum() == 1]
    + [standing(cnn["symmetric"]["ELR"], cnn["symmetric"]["CE"]) == "ahead"]
    + [[round(100 * share) for share in shirts] == [42, 60]],
    f"Shirts: ELR {shirts[0]:.0%}, CE {shirts[1]:.0%}.",
)
elr, runner_up = results["asymmetric"]["ELR"], later_methods.elr_runner_up()
first, second = sorted(elr.trials, key=lambda record: -record.validation_score.max())[:2]
elrs = [100 * accuracies(each, "picked").mean() for each in (elr.stopped, runner_up)]
claim(
    "Under asymmetric noise, ELR's runner-up lost the validation by three images, and is better.",
    [np.round(elrs, 1).tolist() == [79.9, 82.8], second.run == runner_up[0].run]
    + [first.run.loss == nbtools.runs.Loss("elr", strength=1, memory=0.9)]
    + [round(2000 * (first.validation_score.max() - second.validation_score.max())) == 3],
    f"The winner gets {elrs[0]:.1f}, and the runner-up {elrs[1]:.1f}.",
)
mixup, nce = results["symmetric"]["mixup"], results["asymmetric"]["NCE + RCE"]
mixups = [round(100 * mixup.accuracy(when).mean(), 1) for when in ("picked", "last")]
scores = sorted(record.validation_score.max() for record in mixup.trials)
missed = max(record.accuracy("picked") for record in nce.trials) - nce.accuracy("picked")[0]
claim(
    "Mixup and NCE + RCE were unlucky in their tuning, and ELR is close to the half point twice.",
    [mixups == [76.2, 79.2], scores[-1] - scores[-2] < 0.005, round(100 * missed) == 4]
    + [mixup.stopped[0].run.recipe.lr > mixup.finished[0].run.recipe.lr]
    + [by_class["asymmetric", name][:, pullover].max() == 0 for name in ("NCE + RCE", "MAE")]
    + [abs(margins(seeds[k])["ELR"] - 0.5) < 0.1 for k in ("symmetric", "instance-dependent")],
    f"Mixup: {mixups[0]} and {mixups[1]}.",
)
by_seed = (100 * cnn["asymmetric"]["mixup"]).round().tolist()
claim(
    "With convolutions, mixup does best on its tuning seed.", by_seed == [84, 81, 77], f"{by_seed}"
)

# %% [markdown]
# To test a method of your own in the same way, see [Your own method](../docs/your-own-method.md).
#
# ## Three things to remember
#
# 1. A network learns right labels first, because their gradients add up to more than those of wrong labels. So in the
#    early epochs, a large loss marks a label that is probably wrong.
# 2. ELR keeps the predictions close to earlier ones. Co-teaching leaves out the examples with large losses, and
#    divide replaces their labels. Mixup only makes memorising harder. Always compare such a method with CE that is
#    tuned and stopped early, on the network that you will use.
# 3. These four methods need the right label to be the most likely label for each input. Where a wrong label is more
#    likely, they learn that one.
#
# ## Questions for a group
# *3 minutes*
#
# 1. Co-teaching's two networks start from different weights. What happens to the method if they become alike?
# 2. A rare class has right labels, but the network learns it late. What does each of the four methods do to that class?
# 3. The Gaussian mixture always finds two groups. What does divide do when no label is wrong?
#
# **Read next:** [Liu et al. 2020](https://arxiv.org/abs/2007.00151) prove that a linear model learns right labels first, and
# introduce ELR. Co-teaching is from [Han et al. 2018](https://arxiv.org/abs/1804.06872), mixup from
# [Zhang et al. 2018](https://arxiv.org/abs/1710.09412), and DivideMix from [Li et al. 2020](https://arxiv.org/abs/2002.07394).
