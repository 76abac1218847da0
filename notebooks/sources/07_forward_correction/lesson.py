# %% [markdown]
# # 07 · How does forward correction work?
#
# *About 70 minutes, without the optional parts at the end. You need the transition matrix $T$ from
# [lesson 00](00_label_noise.ipynb), tuning from [lesson 05](05_sl_in_practice.ipynb), and backward
# correction from [lesson 06](06_backward_correction.ipynb).*

# %%
import numpy as np
import torch
import torch.nn.functional as F

from nbtools import data, experiments, losses, models, noise, training, views
from nbtools.course import check, claim, passes
from nbtools.experiments import convolutional
from nbtools.experiments.backward import ce_on_clean_labels
from nbtools.experiments.correction import correction_comparison, wrong_matrix
from nbtools.runs import Loss, Run, train

views.use_style()
fashion = data.fashion_mnist()

# %% [markdown] tags=["guess"]
# A shop sells boots, sneakers and sandals. In its catalogue, 40% of the boots are labelled
# "sneaker", and 40% of the sneakers are labelled "sandal". Row $k$ of $T$ holds the probability of
# each label for a shoe of class $k$.
#
# Two models look at a shoe that is clearly a boot. The first is sure: boot 98%. The second is
# unsure: boot 59%, sneaker 40%. On average over the labels that this boot may get, which model has
# the lower cross entropy (CE)? Guess, then run.

# %%
FLIPS = {0: 1, 1: 2}  # boot → sneaker, sneaker → sandal
T = noise.asymmetric(3, FLIPS, 0.4).float()
sure = torch.tensor([0.98, 0.01, 0.01])
unsure = torch.tensor([0.59, 0.40, 0.01])

boot_labels = T[0]  # the probability of each label, for a boot
print(f"sure:   {boot_labels @ -sure.log():.2f}")
print(f"unsure: {boot_labels @ -unsure.log():.2f}")

# %% [markdown] tags=["answer"]
# The unsure model has the much lower loss. Four times in ten the label is "sneaker", and then the
# sure model's loss is $-\log 0.01 = 4.6$. So CE teaches a model to predict the *label*, with its
# mistakes. We want a model that predicts the *class*.

# %% [markdown]
# **Forward correction** (Patrini et al. 2017) gets such a model by adding one step to CE. By the
# end you will be able to
#
# - write forward correction, and train a network with it;
# - prove that it works, and say for which losses it does not;
# - say what happens when your $T$ is wrong;
# - evaluate a model when the test labels are noisy too.
#
# ## Pass the prediction through the noise before you score it
# *7 minutes*
#
# A model predicts classes, with the probabilities $p = \mathrm{softmax}(z)$ for logits $z$. The
# transition matrix $T$ turns that into a prediction of labels. If the class is $k$ with probability
# $p_k$, then the label is $j$ with probability $\sum_k p_k T_{kj} = (T^\top p)_j$. Forward
# correction is the CE of this second prediction, at the given label $\tilde y$. The arrow in its
# symbol means "forward":
#
# $$\ell^{\rightarrow}_{\tilde y}(p) = -\log\,(T^\top p)_{\tilde y}.$$
#
# In code a prediction is a row, so $T^\top p$ is `p @ T`. Only the loss uses $T$. To classify a new
# example, we use $p$ itself.


# %%
def forward_loss(z, given, T):
    label_probabilities = z.softmax(1) @ T
    return F.nll_loss(label_probabilities.log(), given)  # minus the mean, at the given labels


torch.manual_seed(0)
z = torch.randn(200, 3, requires_grad=True)
given = torch.randint(3, (200,))
ours = forward_loss(z, given, T)
theirs = losses.ForwardCorrection(T)(z, given)
claim("This agrees with nbtools.", torch.isclose(ours, theirs), f"{ours:.3f} and {theirs:.3f}.")

# %%
print(f"sure, corrected:   {boot_labels @ -(sure @ T).log():.2f}")
print(f"unsure, corrected: {boot_labels @ -(unsure @ T).log():.2f}")

# %% tags=["verify"]
claim(
    "CE prefers the unsure model by far, and forward correction the sure one.",
    [boot_labels @ -unsure.log() < boot_labels @ -sure.log() / 2]
    + [boot_labels @ -(sure @ T).log() < boot_labels @ -(unsure @ T).log()]
    + [(sure @ T)[:2].round(decimals=2).allclose(torch.tensor([0.59, 0.4]))],
    f"Passed through T, the sure prediction is {(sure @ T).numpy().round(2)}.",
)

# %% [markdown]
# Now the sure model has the lower loss. Passed through $T$, its prediction becomes "boot" 59% and
# "sneaker" 40%, which is almost exactly how boots are labelled. The matrix already predicts the
# wrong labels, so the model does not need to predict them.
#
# ## The gradient moves p toward the posterior
# *7 minutes*
#
# Suppose that the model predicts $p$, and then we see the label $\tilde y$. How likely is each
# class now? Bayes' rule multiplies $p_k$ by the probability that class $k$ gets this label, and
# divides by the total. The result is called the **posterior**:
#
# $$r_k = \frac{p_k T_{k\tilde y}}{\sum_i p_i T_{i\tilde y}}.$$
#
# The posterior appears in the gradient. Put $p_k = e^{z_k} / \sum_i e^{z_i}$ into the loss, and it
# becomes $\log \sum_i e^{z_i} - \log \sum_i e^{z_i} T_{i\tilde y}$. The derivative of the first
# logarithm with respect to $z_k$ is $p_k$, and that of the second is $r_k$. So
#
# $$\frac{\partial \ell^{\rightarrow}_{\tilde y}}{\partial z} = p - r.$$
#
# CE's gradient is $p$ minus the one-hot label, so CE moves $p$ toward the label. Forward correction
# moves $p$ toward the posterior.


# %%
def posterior(p, given, T):
    joint = p * T.T[given]  # T.T[given] is each label's column of T
    return joint / joint.sum(-1, keepdim=True)


# %%
forward_loss(z, given, T).backward()
p = z.softmax(1)
formula = (p - posterior(p, given, T)) / 200  # the loss is a mean over 200 examples
claim("The gradient is p − r.", z.grad.allclose(formula, atol=1e-7), "On 200 random examples.")

# %% [markdown] tags=["guess"]
# Take the sure model again. It gives 1% to "sneaker" and 1% to "sandal", so under CE these two
# labels give gradients of the same size. Do they under forward correction? Guess, then run.

# %%
for name, label in [("sneaker", 1), ("sandal", 2)]:
    gradient = sure - posterior(sure, label, T)
    print(f"labelled {name}: the gradient of the boot's logit has size {gradient[0].abs():.2f}")

# %% tags=["verify"]
explained, impossible = ((sure - posterior(sure, label, T))[0] for label in (1, 2))
claim(
    "The boot's logit has almost no gradient under 'sneaker', and all of CE's under 'sandal'.",
    [abs(explained) < 0.02, abs(impossible - 0.98) < 1e-6],
    f"{abs(explained):.2f} and {impossible:.2f}.",
)

# %% [markdown] tags=["answer"]
# No. Boots are often labelled "sneaker", so that label is no reason to doubt the prediction. The
# posterior $r$ stays close to $p$, and $p - r$ is almost zero. But no boot is ever labelled
# "sandal". That label makes $r_{\mathrm{boot}} = 0$, so the boot's logit gets the same gradient as
# under CE.
#
# This has a disadvantage. If the model is sure that a real sneaker is a boot, then the *right*
# label "sneaker" gives almost no gradient either. Training may then never correct the mistake.

# %% [markdown]
# ### Exercise 1: which labels are wrong?
#
# `p` has shape (N, K), with one prediction in each row. Return, for each of the N `given` labels,
# the probability that it is wrong.
#
# <details><summary>Hint</summary>
#
# A label is right if the class equals it. `posterior` gives the probability of each class, and
# `r[range(len(r)), given]` takes the given label's entry from each row.
#
# </details>


# %%
def chance_wrong(p, given, T):
    # BEGIN SOLUTION
    r = posterior(p, given, T)
    return 1 - r[range(len(r)), given]
    # END SOLUTION


check("07/chance_wrong", chance_wrong)

# %% [markdown]
# ## Why it works: proper losses and links
# *20 minutes*
#
# Forward correction gave the lower loss to the better of our two models. Do the true probabilities
# get a lower loss than *every* other prediction? The paper's answer uses two ideas, which we take
# one at a time.
#
# ### A proper loss is lowest at the true probabilities
#
# Forget the noise for a moment, and keep only boots and sneakers. A blurred photo shows a boot with
# probability 0.7, so its true probabilities are $\pi = (0.7, 0.3)$. The **risk** of a prediction
# $p$ is its expected loss, $\sum_k \pi_k \, \ell_k(p)$, where $\ell_k$ is the loss if the label is
# $k$.
#
# A loss is **proper** if its risk is lowest at $p = \pi$, whatever $\pi$ is. It is *strictly*
# proper if no other $p$ is equally good, and that is what "proper" means in this lesson. A model
# that minimises a proper loss learns the probabilities of its labels.
#
# We test CE and two other losses. The squared error adds up the squared differences between $p$ and
# the one-hot label, and the mean absolute error (MAE) adds up the absolute differences. Write $b$
# for the predicted probability of boot, and find where the risk is lowest. For a curved risk, that
# is where its slope is zero:
#
# | loss | risk | slope | lowest at |
# |---|---|---|---|
# | CE | $-0.7 \log b - 0.3 \log (1 - b)$ | $-0.7 / b + 0.3 / (1 - b)$ | $b = 0.7$ |
# | squared error | $0.7 \cdot 2 (1 - b)^2 + 0.3 \cdot 2 b^2$ | $4 \, (b - 0.7)$ | $b = 0.7$ |
# | MAE | $0.7 \cdot 2 (1 - b) + 0.3 \cdot 2 b$ | $-0.8$ | $b = 1$ |
#
# The same steps work for any $\pi$, so CE and the squared error are proper. MAE is **improper**.
# Its risk is a straight line, so the lowest point is at one end, where the more frequent label gets
# all of the probability. Gradient descent finds the same three answers.


# %%
def cross_entropy(p):  # each function returns K losses, one for each label
    return -p.log()


def squared_error(p):
    one_hot_labels = torch.eye(len(p))
    return ((p - one_hot_labels) ** 2).sum(1)


def absolute_error(p):
    return 2 * (1 - p)


def best_prediction(loss, label_probabilities, T):
    """The p with the lowest risk, when the loss scores p @ T."""
    z = torch.zeros(len(T), requires_grad=True)
    optimiser = torch.optim.SGD([z], lr=1.0, momentum=0.9)
    for _ in range(200):
        risk = label_probabilities @ loss(z.softmax(0) @ T)
        optimiser.zero_grad()
        risk.backward()
        optimiser.step()
    return z.detach().softmax(0)


pi = torch.tensor([0.7, 0.3])
for loss in (cross_entropy, squared_error, absolute_error):
    best = best_prediction(loss, pi, T=torch.eye(2))  # no noise, and no correction
    print(f"{loss.__name__}: p(boot) = {best[0]:.2f}")

# %% [markdown]
# ### Softmax is an inverse link, and T changes the link
#
# A network outputs logits, but a proper loss needs probabilities. A **link** $\psi$ is a function
# that turns probabilities into logits, and its inverse $\psi^{-1}$ turns logits into probabilities.
# Our link is $\psi(p) = \log p$. **Softmax is its inverse**, because
# $\mathrm{softmax}(\log p) = p$. (Adding one number to all the logits does not change the softmax,
# so we count such logits as the same.)
#
# An inverse link followed by a proper loss is called a **proper composite loss**. PyTorch's
# `F.cross_entropy` is one: softmax, and then $-\log$. The proper loss is lowest when it receives
# the labels' probabilities. So for every proper composite loss,
#
# $$\text{best logits} = \text{link}\,(\text{probabilities of the labels}).$$
#
# On clean labels, the best logits are therefore $\psi(\pi)$. Now add noise, and see what changes.
#
# **Step 1: noise changes the labels' probabilities.** We assume that the label depends only on the
# class, and not on the photo itself. Then the labels have the probabilities $T^\top \pi$.
#
# **Step 2: forward correction changes the link.** It applies softmax, then $T^\top$, and then the
# same proper loss as before. Treat the first two operations as one new inverse link,
# $\phi^{-1}(z) = T^\top \mathrm{softmax}(z)$. The link $\phi$ itself undoes them in the opposite
# order, which is possible if $T$ has an inverse. For label probabilities $q$,
#
# $$\phi(q) = \psi\big((T^\top)^{-1} q\big).$$
#
# **Step 3: the two changes cancel.** The corrected loss is a proper composite loss with the link
# $\phi$. So its best logits are $\phi$ of the labels' probabilities:
#
# $$\phi(T^\top \pi) = \psi\big((T^\top)^{-1} \, T^\top \pi\big) = \psi(\pi).$$
#
# These are the best logits on clean labels. We have proved the paper's theorem. In it, the
# **minimiser** of a loss means the logits with the lowest risk.
#
# > **Theorem 2** (Patrini et al. 2017). Take a proper composite loss and an invertible $T$. The
# > forward-corrected loss on noisy labels has the same minimiser as the original loss on clean
# > labels.
#
# Here is the proof as a picture. If 40% of the boots are labelled "sneaker", then our blurred photo
# is labelled "boot" with probability $0.7 \times 0.6 = 0.42$.

# %% tags=["plumbing"]
# Figure: two inverse links
logit = np.linspace(-4, 4, 200)
figure, ax = views.panels(width=7.4, height=3.5)
for top, method, name in [(1, "clean", "softmax(z)"), (0.6, "forward", "Tᵀ softmax(z)")]:
    ax.plot(logit, top / (1 + np.exp(-logit)), color=views.COLOURS[method])
    ax.text(4.1, 0.98 * top, name, color=views.COLOURS[method], va="center")
for height, p_boot, method, name in [
    (0.7, 0.7, "clean", "clean labels"),
    (0.42, 0.42, "CE", "noisy labels, no correction"),
    (0.42, 0.7, "forward", "noisy labels, forward correction"),
]:
    best_logit, colour = np.log(p_boot / (1 - p_boot)), views.COLOURS[method]
    ax.plot([-4, best_logit, best_logit], [height, height, 0], ":", color="grey", lw=1)
    ax.plot(best_logit, height, "o", color=colour, ms=8, label=f"{name}: {best_logit:.2f}")
ax.set(xlim=(-4, 4), ylim=(0, 1.15), yticks=[0, 0.42, 0.7, 1], ylabel="probability of label “boot”")
ax.set(xlabel="logit of boot (the logit of sneaker is 0)")
ax.set_title("The shoe is a boot with probability 0.7, and 40% of boots are labelled “sneaker”")
ax.legend(title="best logit", loc="upper left", alignment="left")
views.show(figure, "Softmax reaches 0.7 at the same logit at which the new link reaches 0.42.")

# %% [markdown]
# Each curve turns the boot's logit into a probability of the label "boot". Training with a proper
# loss moves the logit until the curve reaches the true probability of that label. On clean labels,
# the grey curve reaches 0.7 at a logit of 0.85. On noisy labels with no correction, the same curve
# must reach 0.42. So the logit turns negative, and the model says "sneaker". The green curve is the
# new inverse link. It reaches 0.42 at exactly the logit that was best on clean labels.
#
# The proof never used the formula of CE, so it must hold for the squared error too. Check both.

# %%
T2 = noise.asymmetric(2, {0: 1}, 0.4).float()  # 40% of the boots are labelled "sneaker"
for loss in (cross_entropy, squared_error):
    best = best_prediction(loss, pi @ T2, T2)
    claim(f"Corrected {loss.__name__} finds π.", best.allclose(pi, atol=0.001), f"{best[0]:.2f}")

# %% [markdown]
# ### Exercise 2: the link of forward correction
#
# `q` has shape (N, K), and each row holds the probabilities of the *labels* for one example. Return
# the logits at which forward correction with the invertible `T` has the lowest risk. Adding a
# constant to a row gives equally good logits, so return those that are logarithms of probabilities.
#
# <details><summary>Hint</summary>
#
# This is $\phi(q)$. The inverse link computes `q = z.softmax(1) @ T`. Undo the last operation
# first, with `T.inverse()`. Then undo the softmax.
#
# </details>


# %%
def forward_link(q, T):
    # BEGIN SOLUTION
    p = q @ T.inverse()
    return p.log()
    # END SOLUTION


check("07/forward_link", forward_link)

# %% [markdown] tags=["guess"]
# ### What if the loss is improper?
#
# Theorem 2 assumes a proper loss. Now we apply forward correction to MAE, which is improper. On
# clean labels, MAE gave "boot" all of the probability. That is more than the true 0.7, but boot is
# the more probable class. With noisy labels and the true $T$, will corrected MAE still choose the
# right class? Guess, then run.

# %%
best = best_prediction(absolute_error, pi @ T2, T2)
print(f"corrected MAE: p(boot) = {best[0]:.2f}")

# %% [markdown] tags=["answer"]
# No, the correction fails: the model is now sure that the shoe is a sneaker. Step 3 needs a loss
# that is lowest when $T^\top p$ *equals* the labels' probabilities. MAE is not lowest there. It
# gives as much probability as it can to the most frequent label. That label is "sneaker", with the
# probability $1 - 0.42 = 0.58$. The way to make the label "sneaker" most probable is to predict the
# class sneaker.

# %% [markdown]
# The widget draws the risk of every prediction, for each of the three losses. Grey is the risk on
# clean labels, green is the corrected risk on noisy labels, and a dot marks the lowest point of
# each curve. The widget opens on our example, with the noise rate $\eta = 0.4$. For both proper
# losses, the green and the grey dot lie at the same prediction. For MAE, they lie at opposite ends.
#
# **Your task.** Lower the noise rate to 0, and raise it step by step. At which noise rate does
# MAE's green dot jump, and why there? And for CE, is the whole green curve the same as the grey
# one?

# %% tags=["plumbing"]
# Widget: the risk of three losses, with and without forward correction
THREE = {"CE": cross_entropy, "squared error": squared_error, "MAE": absolute_error}
RATES = [step / 20 for step in range(13)]
BOOT = np.arange(1, 100) / 100
PREDICTIONS = torch.tensor(np.stack([BOOT, 1 - BOOT], 1))
BY_LABEL = {
    (name, rate): torch.vmap(loss)(PREDICTIONS @ noise.asymmetric(2, {0: 1}, rate)).numpy()
    for name, loss in THREE.items()
    for rate in RATES
}
RISKS = {
    "clean labels": {"color": views.COLOURS["clean"], "lw": 3, "ms": 10},
    "noisy labels, no correction": {"color": views.COLOURS["CE"], "lw": 1.2, "ls": "--", "ms": 5},
    "noisy labels, forward correction": {"color": views.COLOURS["forward"], "ms": 7},
}


def three_risks(name, rate, truth):
    labelled_boot = truth * (1 - rate)
    cases = [(0, truth), (0, labelled_boot), (rate, labelled_boot)]
    return [BY_LABEL[name, corrected] @ [share, 1 - share] for corrected, share in cases]


proper_figure, proper_axes = views.panels(3, height=3.6, sharey=True)
for ax, name in zip(proper_axes, THREE, strict=True):
    ax.set(xlim=(-0.04, 1.04), ylim=(0, 2), xticks=[0, 0.5, 1], xlabel="predicted p(boot)")
    ax.set_title(f"{name}: {'improper' if name == 'MAE' else 'proper'}")
proper_axes[0].set_ylabel("risk")
proper_figure.suptitle("Some boots are labelled “sneaker”. Dotted: the true p(boot)", size=10.5)
views.legend(proper_figure, RISKS)


def draw_risks(rate, truth):
    for ax, name in zip(proper_axes, THREE, strict=True):
        ax.plot([truth, truth], [0, 2], ":", color="black", lw=1)
        for risk, style in zip(three_risks(name, rate, truth), RISKS.values(), strict=True):
            ax.plot(BOOT, risk, marker="o", markevery=[risk.argmin()], **style)


views.Explorer(
    proper_figure,
    draw_risks,
    {
        "rate": views.slider("noise rate η", RATES, 0.4),
        "truth": views.slider("true p(boot)", [0.2, 0.3, 0.4, 0.6, 0.7, 0.8, 0.9], 0.7),
    },
    alt="Risk curves. Forward correction restores the minimum of two proper losses, but not MAE's.",
)

# %% tags=["verify"]
lowest = {key: [BOOT[risk.argmin()] for risk in three_risks(*key, 0.7)] for key in BY_LABEL}
clean_risk, _, forward_risk = three_risks("CE", 0.4, 0.7)
# Paper: patrini/theorem-2 holds. For CE and the squared error. It fails for the improper MAE.
claim(
    "Forward correction keeps the minimum of both proper losses. MAE's jumps at η = 0.3.",
    [lowest[name, rate][::2] == [0.7, 0.7] for name in ("CE", "squared error") for rate in RATES]
    + [lowest["MAE", rate][::2] == [0.99, 0.99 if rate < 0.3 else 0.01] for rate in RATES],
    f"At 0.4, corrected: {', '.join(f'{name} {lowest[name, 0.4][2]:.1f}' for name in THREE)}.",
)
backward_mae = BY_LABEL["MAE", 0] @ T2.inverse().numpy().T @ (pi @ T2).numpy()
claim(
    "Forward correction's risk is not the clean risk. Backward correction's is, even for MAE.",
    [abs(forward_risk - clean_risk).max() > 0.5]
    + [np.allclose(backward_mae, three_risks("MAE", 0.4, 0.7)[0], atol=1e-5)],
    f"Forward's risk differs by up to {abs(forward_risk - clean_risk).max():.2f}.",
)

# %% [markdown] tags=["answer"]
# MAE's minimum jumps from $b = 1$ to $b = 0$ when the noise rate goes from 0.25 to 0.3. There the
# probability of the label "boot", $0.7 \, (1 - \eta)$, falls below one half, so "sneaker" becomes
# the most frequent label. The green dots of the proper losses stay at 0.7.
#
# The green curve is not the grey one. Only the position of its minimum is the same, so forward
# correction is *biased*: its average on noisy labels is not the clean loss. Backward correction
# restores the whole curve, and does so for any loss, even MAE. But its loss can be negative, which
# made training collapse in lesson 06. Forward-corrected CE is minus the logarithm of a probability,
# so it is never negative.

# %% [markdown]
# ## What does a wrong T cost?
# *8 minutes*
#
# In practice you know $T$ only roughly. CE is proper, so training still makes $T^\top p$ match the
# labels' probabilities as closely as it can. But it uses the $T$ that you *assumed*. If that matrix
# is wrong, then $T^\top p$ can match only with a $p$ that is wrong too.
#
# The widget shows this best $p$ for two shops that sell boots and sneakers. In the shop on the
# left, 35% of the boots get the wrong label. In the shop on the right, 35% of both classes do. Many
# of the photos are unclear, so even a model that knows the true probabilities classifies only 75%
# correctly.
#
# The widget opens at an assumed noise rate of 0.15. That is too low, so only a part of the noise is
# corrected, and the green lines are flatter than the dotted lines of the true probabilities.
#
# **Your task.** Assume the true noise rate, 0.35. Then assume 0.55, which is as far above it as
# 0.15 is below it. In each shop, which of the two errors loses more accuracy?

# %% tags=["plumbing"]
# Widget: the true against the assumed noise rate
ASSUMED_RATES = [step / 20 for step in range(15)]
SHOPS = {"Only boots get the wrong label": {0: 1}, "Both classes get the wrong label": {0: 1, 1: 0}}
TRUTH = (np.arange(1000) + 0.5) / 1000


def best_p_boot(truth, shop, assumed):
    real, guess = (noise.asymmetric(2, SHOPS[shop], rate).numpy() for rate in (0.35, assumed))
    labelled_boot = truth * real[0, 0] + (1 - truth) * real[1, 0]
    if guess[0, 0] == guess[1, 0]:  # singular: all predictions are equally good
        return np.full_like(truth, 0.5)
    return ((labelled_boot - guess[1, 0]) / (guess[0, 0] - guess[1, 0])).clip(0, 1)


FOUND = {(shop, rate): best_p_boot(TRUTH, shop, rate) for shop in SHOPS for rate in ASSUMED_RATES}
RIGHT = {key: np.where(p_boot > 0.5, TRUTH, 1 - TRUTH).mean() for key, p_boot in FOUND.items()}
DOTTED = {"color": views.COLOURS["clean"], "ls": ":", "lw": 1.5}
FITTED = {"color": views.COLOURS["forward"], "lw": 2.2}

mismatch, shop_axes = views.panels(2, height=3.9, sharey=True)
for ax, shop in zip(shop_axes, SHOPS, strict=True):
    ax.axhspan(0.5, 1.03, color="black", alpha=0.06, lw=0)
    ax.text(0.5, 0.96, "classified as boot", ha="center", size=9)
    ax.plot([0, 1], [0, 1], **DOTTED)
    ax.set(xlim=(0, 1), ylim=(-0.03, 1.03), xlabel="true p(boot)", xticks=[0, 0.25, 0.5, 0.75, 1])
    ax.set_title(shop, loc="left")
shop_axes[0].set(ylabel="best prediction of p(boot)", yticks=[0, 0.25, 0.5, 0.75, 1])
mismatch.suptitle("The true noise rate is 0.35. With clean labels, 75.0% are right", size=10.5)
views.legend(mismatch, {"the truth": DOTTED, "forward correction with the assumed T": FITTED})


def draw_mismatch(assumed):
    for ax, shop in zip(shop_axes, SHOPS, strict=True):
        ax.plot(TRUTH[::9], FOUND[shop, assumed][::9], **FITTED)
        ax.text(0.62, 0.06, f"{RIGHT[shop, assumed]:.1%} right", ha="center", weight="bold")


views.Explorer(
    mismatch,
    draw_mismatch,
    {"assumed": views.slider("assumed noise rate", ASSUMED_RATES, 0.15)},
    alt="For two kinds of noise: the best prediction against the true probability of boot.",
)

# %% tags=["verify"]
one_way, both_ways = ({a: round(100 * RIGHT[s, a], 1) for a in ASSUMED_RATES} for s in SHOPS)
claim(
    "One way, 0.35 is best, and both errors cost the same. Both ways, only passing 0.5 matters.",
    [[one_way[a] for a in (0, 0.15, 0.35, 0.55)] == [67.8, 72.6, 75, 72.6]]
    + [both_ways[a] == (75 if a < 0.5 else 25) for a in ASSUMED_RATES if a != 0.5],
    "; ".join(f"{a}: {one_way[a]} and {both_ways[a]}" for a in (0, 0.15, 0.35, 0.55)),
)
gaps = []
for shop, flips in SHOPS.items():
    shares = pi.double() @ noise.asymmetric(2, flips, 0.35)
    for assumed in (0, 0.15, 0.55, 0.7):
        by_label = losses.ForwardCorrection(noise.asymmetric(2, flips, assumed)).per_label
        searched = BOOT[(by_label(PREDICTIONS.log()) @ shares).argmin()]
        gaps.append(abs(searched - best_p_boot(np.array(0.7), shop, assumed)))
claim("The widget draws the minimiser that a search finds.", max(gaps) < 0.011, "In 8 settings.")

# %% [markdown] tags=["answer"]
# On the left, both errors give 72.6%, because they move the point where the line crosses 0.5
# equally far. That is still better than the 67.8% of plain CE, which is an assumed noise rate of 0.
# So in this shop, a $T$ that is only roughly right already gives most of the gain.
#
# On the right, a noise rate that is too low loses no accuracy, because the line still crosses 0.5
# in the middle. But 0.55 gives only 25%. That matrix says that most boots are labelled "sneaker",
# and most sneakers "boot", so the model learns to swap the two classes. At exactly 0.5, $T$ has no
# inverse, and all predictions have the same risk.

# %% [markdown] tags=["guess"]
# Here is the same test on Fashion-MNIST, from recorded runs. The true noise is asymmetric, with a
# noise rate of 0.4: boot → sneaker, sneaker → sandal, pullover → shirt, and dress ↔ coat in both
# directions.
#
# We give forward correction five matrices. One is the true $T$, and two have the right pairs of
# classes but a noise rate of 0.2 or 0.6. The fourth is symmetric noise at 0.2. The fifth is the
# transpose of $T$, with each row rescaled to sum to 1. Which of these will be worse than plain CE?
# Guess, then run.

# %% tags=["plumbing"]
# Figure: test accuracy under six assumed matrices
import seaborn as sns

CLEAN = ce_on_clean_labels().accuracy("picked").mean()


def mark_clean(ax, clean=CLEAN):
    ax.axvline(clean, color=views.COLOURS["clean"], ls="--", lw=1.2)
    ax.text(clean + 0.002, -0.4, f"clean labels: {clean:.1%}", rotation=90, va="top", size=9)
    ax.set_xlim(right=clean + 0.012)
    ax.xaxis.set_major_formatter("{x:.0%}")


assuming = wrong_matrix()
ends = {name: np.array([run.accuracy("last") for run in runs]) for name, runs in assuming.items()}
colours = [views.COLOURS["CE" if "CE" in name else "forward"] for name in ends]
figure, ax = views.panels(width=7.8, height=3.1)
sns.stripplot(ends, orient="h", palette=colours, jitter=False, size=7, ax=ax)
ax.axvline(ends["identity (CE)"].mean(), color=views.COLOURS["CE"], ls=":", lw=1)
mark_clean(ax)
ax.set(ylabel="assumed T", xlabel="test accuracy at the last epoch (a dot for each seed)")
ax.set_title("Recorded on Fashion-MNIST, asymmetric η = 0.4, learning rate 0.01")
views.show(figure, "The true T and too low a noise rate beat CE. 0.6 and the transpose lose to it.")

# %% tags=["verify"]
true_T, plain, low, high, spread, transposed = (100 * end for end in ends.values())
DRESS, COAT, BOOTS = (fashion.classes.index(name) for name in ("dress", "coat", "boot"))
by_class = [np.mean([run["class_accuracy"][-1] for run in runs], 0) for runs in assuming.values()]
claim(
    "The true T gains ten points, half the noise rate half of that, and a symmetric T nothing.",
    [round((true_T - plain).mean()) == 10, round((low - plain).mean()) == 5]
    + [abs(spread - plain).max() < 1],
    ", ".join(f"{name}: {end.mean():.1%}" for name, end in ends.items()),
)
claim(
    "Assuming 0.6 loses the dresses and coats, and the transpose the boots. Both fall below CE.",
    [high.max() < plain.min(), transposed.max() < plain.min()]
    + [by_class[3][[DRESS, COAT]].mean() < 0.1, by_class[5][BOOTS] < 0.2],
    f"{by_class[3][[DRESS, COAT]].mean():.0%} and {by_class[5][BOOTS]:.0%} of them are right.",
)

# %% [markdown] tags=["answer"]
# Two are worse: the noise rate of 0.6, and the transpose. Dresses and coats flip in both
# directions, as in the shop on the right, so assuming 0.6 makes the network get almost all of them
# wrong. The transposed $T$ says that *sneakers* get a mixture of the labels "boot" and "sneaker".
# In fact it is the boots that get those two labels, so the network gets most boots wrong. It is
# easy to use the transpose by mistake, because some libraries put the true class in the columns.
#
# The true $T$ gains ten percentage points over this untuned CE, and assuming a noise rate of 0.2
# gains five. A symmetric $T$ gains nothing. It treats all classes alike, so it does not change
# which class is the most probable.

# %% [markdown]
# ## How do you evaluate a model when the test labels are noisy too?
# *7 minutes*
#
# So far we have measured accuracy on clean test labels. In practice, your validation and test
# labels come from the same source as your training labels, and have the same mistakes.
#
# We train two small networks, one with CE and one with forward correction. The data are points in
# three clouds, which stand for boots, sneakers and sandals. This time the noise rate is 0.6.

# %% tags=["settings"]
# Change these, then run the cells below again.
SHOP_RATE = 0.6  # the noise rate in this section; try 0.3
MY_RATE = 0.3  # the noise rate that your own loss assumes, in exercise 3; try 0.5
SEED = 0  # for the wrong labels and the first weights; try 1

# %% tags=["varies"]
shop_T = noise.asymmetric(3, FLIPS, SHOP_RATE).float()
points, true = data.blobs(900, spread=0.5, seed=SEED)
test_points, test_true = data.blobs(2000, spread=0.5, seed=SEED + 100)
labels = noise.corrupt(true, shop_T, SEED)
test_labels = noise.corrupt(test_true, shop_T, SEED + 100)

recipe = training.Recipe(lr=0.01, epochs=40, batch_size=len(points), optimiser="adam")
test_logits = {}
for name, loss in [("CE", F.cross_entropy), ("forward", losses.ForwardCorrection(shop_T))]:
    network = models.point_net(seed=SEED)
    training.fit(network, loss, points, labels, recipe, progress=False)
    test_logits[name] = training.predict(network, test_points)
    agrees = test_logits[name].argmax(1) == test_labels
    print(f"{name:>7}: agrees with {agrees.float().mean():.0%} of the noisy test labels")

# %% [markdown] tags=["guess"]
# Those two numbers are all that you would see in practice. Which network finds more of the *true*
# classes? Guess, then run.

# %% tags=["varies"]
for name, logits in test_logits.items():
    right = logits.argmax(1) == test_true
    print(f"{name:>7}: finds {right.float().mean():.0%} of the true classes")

# %% [markdown] tags=["answer"]
# At a noise rate of 0.6, the worse network has the higher accuracy on the noisy labels. CE gets
# most shoes wrong, and forward correction gets nine in ten right. The reason is that most boots are
# labelled "sneaker", in the test set too. A network that calls every boot a sneaker agrees with 60%
# of their labels, and a network that is right agrees with only 40%.

# %% [markdown]
# If you know $T$, you can correct the score too, without any clean label.
#
# - **To choose** an epoch or a setting, use the **corrected validation loss**, which is
#   `forward_loss` on the validation set. By Theorem 2, its expected value is lowest for the true
#   probabilities.
# - **To report** an accuracy, you need an unbiased score, so use backward correction. An example
#   with the label $\tilde y$ and the predicted class $\hat y$ scores $(T^{-1})_{\tilde y \hat y}$.
#   The mean of these scores estimates the true accuracy, as in exercise 2 of lesson 06.

# %% tags=["varies"]
for name, logits in test_logits.items():
    corrected = forward_loss(logits, test_labels, shop_T)
    scores = shop_T.inverse()[test_labels, logits.argmax(1)]
    margin = 2 * scores.std() / len(scores) ** 0.5  # two standard errors
    print(f"{name:>7}: corrected loss {corrected:.2f}, accuracy {scores.mean():.0%} ± {margin:.0%}")

# %% tags=["verify", "varies"]
predicted = torch.stack([logits.argmax(1) for logits in test_logits.values()])
seen, real = ((predicted == against).float().mean(1) for against in (test_labels, test_true))
claim(
    "Noisy accuracy prefers CE, which is mostly wrong, to forward, which is nine tenths right.",
    [seen[0] > seen[1] + 0.08, real[0] < 0.5, 0.87 < real[1] < 0.95],
    f"Noisy: {seen.numpy().round(2)}. True: {real.numpy().round(2)}.",
)
ce_loss, its_rival = (forward_loss(each, test_labels, shop_T) for each in test_logits.values())
estimates = shop_T.inverse()[test_labels, predicted]
margins, clean_margins = 2 * torch.stack([estimates.std(1), (real * (1 - real)).sqrt()]) / 2000**0.5
claim(
    "Both corrected scores prefer forward. The estimates cover the truth, with wide margins.",
    [its_rival < ce_loss - 0.1, *((estimates.mean(1) - real).abs() < margins)]
    + [*(margins > 3 * clean_margins)],
    f"Margins: {margins.numpy().round(3)}. On clean labels: {clean_margins.numpy().round(3)}.",
)

# %% [markdown]
# Both corrected scores choose the better network. The number after ± is the **margin**: the
# estimate is usually within that distance of the true accuracy. These margins are several times
# those of a clean test set of the same size, because the entries of $T^{-1}$ vary much more than a
# score of 0 or 1 does. Both scores also need the right $T$. So if someone can check a few hundred
# labels for you, choose them from the test set. Accuracy on checked labels needs no $T$.

# %% [markdown] tags=["guess"]
# ## Which method wins on images?
# *9 minutes*
#
# We recorded runs of a dense (fully connected) network on Fashion-MNIST, and tuned every method on
# noisy validation labels, as in lesson 05. CE and symmetric cross entropy (SL) are tuned and
# stopped by their accuracy on those labels. Forward correction and lesson 06's two kinds of
# backward correction use a corrected validation loss.
#
# The three corrections are given the true $T$, which you would rarely have. Will that help more
# under symmetric noise, or under asymmetric noise? Guess, then run.

# %% tags=["plumbing"]
# Figure: each seed's test accuracy, by noise and method
results = correction_comparison()
SHOWN = ["CE", "SL", "forward", "clipped backward", "guarded backward"]
WHEN = {"stopped early": "picked", "last epoch": "last"}


def plot_methods(results, noises, clean, network):
    figure, axes = views.panels(2, width=9.2, height=3.9, sharex=True, sharey=True)
    for ax, (kind, rate) in zip(axes, noises, strict=True):
        tuned = results[kind, rate]
        rows = {
            name: {title: tuned[name].accuracy(when) for title, when in WHEN.items()}
            for name in SHOWN
        }
        views.plot_comparison(ax, rows).set_title(f"{kind} noise, η = {rate}")
    for ax in axes:
        mark_clean(ax, clean)
    axes[0].get_legend().remove()
    figure.suptitle(f"Recorded on Fashion-MNIST: {network} network, tuned methods", size=10.5)
    return figure


figure = plot_methods(results, [("symmetric", 0.4), ("asymmetric", 0.4)], CLEAN, "dense")
views.show(figure, "Five methods under two noises. Correction gains most under asymmetric noise.")

# %% tags=["verify"]
from nbtools.course.verdicts import standing

even, skewed = (
    {name: round(100 * each.accuracy("picked").mean(), 1) for name, each in tuned.items()}
    for tuned in (results["symmetric", 0.4], results["asymmetric", 0.4])
)
claim(
    "Symmetric 0.4: CE is four points below clean labels. Forward wins back 0.5, and SL two.",
    [round(100 * CLEAN - even["CE"]) == 4, round(even["forward"] - even["CE"], 1) == 0.5]
    + [round(even["SL"] - even["CE"]) == 2, even["guarded backward"] < even["CE"] - 1],
    f"Clean labels {CLEAN:.1%}; " + ", ".join(f"{name} {even[name]}" for name in SHOWN),
)
heavy = results["asymmetric", 0.4]
by_seed = 100 * (heavy["forward"].accuracy("picked") - heavy["CE"].accuracy("picked"))
coats = np.array([run["class_accuracy"][:, COAT] for run in heavy["forward"].stopped])
# Paper: patrini/true-t holds in part. For forward correction. At asymmetric 0.4 one seed of three
# loses a class, and gains nothing.
claim(
    "Asymmetric 0.4: CE loses eight points. Forward wins back five or six in two seeds, SL one.",
    [round(100 * CLEAN - skewed["CE"]) == 8, by_seed.round().tolist() == [5, 6, 0]]
    + [round(skewed["SL"] - skewed["CE"]) == 1, coats[2].max() < 0.005, coats[:2, -1].min() > 0.5]
    + [round(skewed["guarded backward"] - skewed["CE"]) == 5]
    + [skewed["clipped backward"] < skewed["CE"]],
    f"Forward's gain by seed: {by_seed.round(1)}. Coats, at best: {coats.max(1).round(2)}.",
)

# %% [markdown] tags=["answer"]
# **Under this symmetric noise, knowing $T$ helps little.** Stopped early, CE is four points below its
# accuracy on clean labels. Forward correction gains half a point over CE, and SL gains two without
# any $T$. Under this noise, a clear image gets its right label 60% of the time, and each wrong one
# only 4%. So the most frequent label is already the right class, and there is little for $T$ to
# correct.
#
# **Under asymmetric noise, it helps much more.** A single wrong label now has a probability of 40%.
# For a slightly unclear image it can become the most frequent label, as it did for our blurred
# boot. CE is eight points below its accuracy on clean labels, and SL gains only one over CE.
# Forward correction gains five or six in two of the three seeds.
#
# In the third seed it gains nothing, because that network gets no coat right at any epoch. The
# gradient $p - r$ shows why training may not correct such a mistake. Suppose that a network is sure
# that every coat is a dress. Coats are labelled "coat" or "dress", and $T$ says that dresses often
# get both of these labels too. So $r$ stays close to $p$, and the gradient is almost zero.
#
# **Backward correction helps only in some cases.** Stopped early, the clipped loss is no better
# than CE, probably because it still memorises wrong labels (lesson 06). The guarded loss gains five
# points under asymmetric noise, but falls behind CE under symmetric noise. These runs do not tell
# us why.

# %% [markdown] tags=["guess"]
# ### The same methods on a convolutional network
#
# The convolutional network of lesson 05 reaches 90% on clean labels, without tuning. On noisy labels we tuned the five
# methods on it, as above. The asymmetric noise is as before, and the symmetric noise is heavier, at 0.6. How close to clean labels
# will forward correction come under the asymmetric noise? Guess, then run.

# %% tags=["plumbing"]
# Figure: the corrections on a convolutional network
from nbtools.experiments.protocol import accuracies

on_cnn = convolutional.convolutional_comparison()
CNN_CLEAN = accuracies(convolutional.convolutional_on_clean_labels(), "picked").mean()
figure = plot_methods(on_cnn, convolutional.NOISES, CNN_CLEAN, "convolutional")
views.show(figure, "Under asymmetric noise, two of forward correction's seeds match clean labels.")

# %% tags=["verify"]
even, skewed = (
    {name: 100 * each.accuracy("picked") for name, each in tuned.items()}
    for tuned in on_cnn.values()
)
forward = on_cnn["asymmetric", 0.4]["forward"].stopped
agreement, on_dense = (
    [100 * run["validation_accuracy"][run.row("picked")] for run in runs]
    for runs in (forward, heavy["forward"].stopped)
)
# Paper: patrini/true-t holds in part. On the four-layer network at asymmetric 0.4, forward
# correction matches clean labels in two seeds, and loses a class in the third.
claim(
    "Forward matches clean labels in two seeds. The third loses sandals, and validation shows it.",
    [round(100 * CNN_CLEAN) == 90, round(100 * CNN_CLEAN - skewed["CE"].mean()) == 5]
    + [*(abs(skewed["forward"][:2] - 100 * CNN_CLEAN) < 1)]
    + [*(abs(skewed["forward"][:2] - skewed["CE"][:2] - 5) < 1.5)]
    + [forward[2]["class_accuracy"][:, fashion.classes.index("sandal")].max() == 0]
    + [skewed["forward"][2] < skewed["CE"].min(), round(min(agreement[:2]) - agreement[2]) == 10]
    + [0 < other - on_dense[2] < 2 for other in on_dense[:2]],
    f"Test accuracy {skewed['forward'].round(1)}, on noisy labels {np.round(agreement, 1)}.",
)
claim(
    "Symmetric 0.6: forward gains two points and SL three. Backward correction never gains.",
    [round((even[n] - even["CE"]).mean()) == gain for n, gain in (("forward", 2), ("SL", 3))]
    + [standing(even["forward"], even[n]) == w for n, w in (("CE", "ahead"), ("SL", "level"))]
    + [each[name].mean() < each["CE"].mean() for each in (even, skewed) for name in SHOWN[3:]],
    ", ".join(f"{name} {even[name].mean():.1f}" for name in SHOWN),
)

# %% [markdown] tags=["answer"]
# **In two seeds, forward correction removes almost the whole cost of the asymmetric noise.** They end within one
# point of clean labels, where CE is five points below. But the third seed again loses a whole class. It gets no
# sandal right, and ends below CE.
#
# Here the noisy validation labels show the failure: that seed scores ten points below the other two. But on the dense
# network, the failed seed was less than two points below. So train several seeds, and compare their predictions class by class.
#
# Under the symmetric noise, forward correction gains two points over CE. SL gains three without any $T$, and the
# seeds of the two overlap. **Neither form of backward correction gains anything on this network.** So the guarded form's
# gain on the dense network does not carry over.

# %% [markdown]
# This is one data set, two small networks, and noise that we made ourselves.
# [Lesson 10](10_human_noise.ipynb) tries labels from people, and
# [lesson 12](12_reproducing_the_papers.ipynb) repeats the papers' own experiments.
#
# ## Train on images with your own forward correction
# *6 minutes*
#
# ### Exercise 3: build forward correction
#
# Our `forward_loss` can fail in long training. The computer rounds a confident network's smallest
# probabilities to 0, and $T$ has zeros too. So the loss can become $-\log 0$, which is infinite.
# Return the same mean loss, from logits `z` of shape (N, K), but compute with logarithms of
# probabilities at every step.
#
# <details><summary>Hint</summary>
#
# `x.logsumexp(1)` computes `x.exp().sum(1).log()` safely. So $\log \sum_k p_k T_{k\tilde y}$ is the
# `logsumexp` of $\log p_k + \log T_{k\tilde y}$. Start from `z.log_softmax(1)` and `T.T[given]`.
#
# </details>


# %%
def my_forward(z, given, T):
    # BEGIN SOLUTION
    log_joint = z.log_softmax(1) + T.T[given].log()
    return -log_joint.logsumexp(1).mean()
    # END SOLUTION


check("07/my_forward", my_forward)

# %% [markdown] tags=["guess"]
# Now your loss trains the network, in a few seconds. The noise is asymmetric, with a noise rate of
# 0.4, but you assume `MY_RATE`, which starts at 0.3. How much of the true $T$'s gain over CE will
# you get? Guess, then run.

# %% tags=["yours"]
yours = None
if passes("07/my_forward", my_forward):
    my_T = noise.asymmetric(len(fashion.classes), fashion.flips, MY_RATE)
    my_loss = Loss(my_forward, T=my_T)
    my_recipe = training.Recipe(lr=0.01)
    yours = train(Run(my_loss, noise="asymmetric", rate=0.4, recipe=my_recipe, seed=SEED))
else:
    print("Solve exercise 3, then run from here down to the figure, and your curve appears in it.")

# %% tags=["plumbing", "yours"]
# Figure: your forward correction beside ours
shown = {"CE": (assuming["identity (CE)"], "CE"), "true T": (assuming["true T"], "forward")}
if yours is not None:
    assumed_rate = 1 - np.diag(yours.run.loss.arguments["T"]).min()
    shown[f"yours, assuming {assumed_rate:.2g}"] = ([yours], "yours")
figure, (clean_panel, noisy_panel) = views.panels(2, height=3.8, sharey=True)
entries = {"CE trained on clean labels": {"color": views.COLOURS["clean"], "ls": "--", "lw": 1.2}}
clean_panel.axhline(CLEAN, **entries["CE trained on clean labels"])
for name, (runs, method) in shown.items():
    entries[name] = views.COLOURS[method]
    views.plot_seeds(clean_panel, [run.test_accuracy for run in runs], entries[name])
    views.plot_seeds(noisy_panel, [run["validation_accuracy"] for run in runs], entries[name])
clean_panel.set(title="measured on clean test labels", ylabel="accuracy")
noisy_panel.set_title("measured on noisy validation labels")
for ax in (clean_panel, noisy_panel):
    ax.set(xlabel="epoch", xticks=[1, 5, 10, 15, 20])
    ax.yaxis.set_major_formatter("{x:.0%}")
    ax.locator_params(axis="y", steps=[1, 2, 5, 10])
    ax.grid(axis="y")
figure.suptitle("Fashion-MNIST, asymmetric η = 0.4. Ours: mean and range of three seeds", size=10.5)
views.legend(figure, entries)
views.show(figure, "Accuracy by epoch. The curves are far apart on clean labels, close on noisy.")

# %% tags=["verify", "varies"]
gained = (100 * yours.accuracy("last") - plain.mean()) / (true_T - plain).mean()
claim("Assuming 0.3 gets most of the true T's gain.", gained > 0.6, f"{gained:.0%} of it.")
on_noisy = {k: np.mean([r["validation_accuracy"][-1] for r in v]) for k, v in assuming.items()}
lead = 100 * (on_noisy["true T"] - on_noisy["identity (CE)"])
claim("On noisy labels the true T leads CE by two points.", round(lead) == 2, f"{lead:.1f}")

# %% [markdown] tags=["answer"]
# With an assumed noise rate of 0.3 you get most of the gain, as the widget suggested.
#
# Without clean labels you would see only the right panel, where the true $T$ leads CE by two
# points, and not by ten. Suppose that the correction changes the prediction for ten boots from
# "sneaker" to "boot". Six of them are labelled "boot", and now count as right. Four are labelled
# "sneaker", and now count as wrong. So the noisy labels show a gain of only $6 - 4 = 2$.

# %% [markdown]
# ## Three things to remember
#
# 1. Forward correction scores $T^\top p$ against the label. Its gradient is $p - r$, so a confident
#    model changes very little when it sees a label that its predicted class often gets.
# 2. It keeps the loss and changes the link. With a proper loss and the true, invertible $T$, it has
#    the same minimiser as on clean labels. With an improper loss or a badly wrong $T$, it can
#    choose the wrong class.
# 3. Under strong asymmetric noise it gained about five points in two seeds, and lost a class in the
#    third, on both networks. Accuracy on noisy labels hides most of the gain, so choose models by
#    the corrected loss.
#
# ## Questions for a group
# *5 minutes*
#
# 1. A colleague tries several matrices, and keeps the $T$ whose network has the lowest corrected
#    validation loss. Will that find the true $T$? Think of which $T^\top p$ makes a proper loss
#    lowest.
# 2. An estimated $T$ has a 0 where the truth is 0.001. What does forward correction do when that
#    rare mistake appears in the training set? Use the posterior $r$.
# 3. Which step of the proof fails if blurred boots are mislabelled more often than clear ones?
#
# **Read next:** section 4.2 of Patrini et al. 2017, [*Making Deep Neural Networks Robust to Label
# Noise: a Loss Correction Approach*](https://arxiv.org/abs/1609.03683). For proper losses and
# links, see Reid and Williamson 2010, [*Composite Binary Losses*](https://arxiv.org/abs/0912.3301).
# Then [lesson 08](08_estimating_t.ipynb) estimates $T$ from the noisy labels themselves.
#
# ## Optional: two more tools for noisy test labels
#
# ### Exercise 4: score several models at once
#
# `p` has shape (M, N, K). It holds the class probabilities that M models, or M epochs of one model,
# give to N validation examples. Return the M corrected validation losses. You would keep the model
# whose loss is the lowest.
#
# <details><summary>Hint</summary>
#
# `p @ T` works on all the models at once. Then `[:, range(len(given)), given]` takes each given
# label's probability, in a tensor of shape (M, N).
#
# </details>


# %%
def corrected_scores(p, given, T):
    # BEGIN SOLUTION
    of_given = (p @ T)[:, range(len(given)), given]
    return -of_given.log().mean(1)
    # END SOLUTION


check("07/corrected_scores", corrected_scores)

# %% [markdown]
# ### Exercise 5: a confusion matrix without clean labels
#
# One overall accuracy does not show that a network gets a whole class wrong. From N predicted
# classes and N given labels, estimate the K × K table that counts the examples of each *true* class
# (row) with each prediction (column). Some of your estimates may be negative.
#
# <details><summary>Hint</summary>
#
# First count by *given label* and prediction, in `torch.zeros_like(T)`. On average, that table
# equals `T.T @ wanted`, where `wanted` is the table that you must return.
#
# </details>


# %%
def clean_counts(predicted, given, T):
    # BEGIN SOLUTION
    counts = torch.zeros_like(T)
    for label, prediction in zip(given, predicted, strict=True):
        counts[label, prediction] += 1
    return T.T.inverse() @ counts
    # END SOLUTION


check("07/clean_counts", clean_counts)

# %% [markdown]
# ## Optional: the full comparison
#
# The table gives the dense network's test accuracy in percent, as the mean ± standard deviation of three seeds.
# [The manual](../docs/sweeps.md#comparing-methods) describes the tuning. There are two more noises
# here, and two more methods:
#
# - **CE, selected with T** trains with plain CE, but the corrected validation loss chooses its
#   learning rate and its epoch. It shows how much of a correction's gain comes from that choice
#   alone.
# - **Forward + RCE** is SL with its CE term corrected. Its other term, reverse cross entropy (RCE),
#   is a multiple of MAE. MAE is improper, so Theorem 2 does not apply to that term.

# %% tags=["plumbing"]
# Table: seven methods under four noises
everything = {("clean labels", "CE"): ce_on_clean_labels()}
for (kind, rate), tuned in results.items():
    everything |= {(f"{kind} {rate}", name): result for name, result in tuned.items()}
experiments.table(everything)

# %% tags=["verify"]
cases = [(tuned, when) for tuned in results.values() for when in ("last", "picked")]


def compare(a, b):
    """For the eight cases: + where every seed of a beats every seed of b, a's leads, and both."""
    signs = {"ahead": "+", "level": "=", "behind": "-"}
    wins = "".join(signs[standing(m[a].accuracy(w), m[b].accuracy(w))] for m, w in cases)
    leads = np.array([100 * (m[a].accuracy(w) - m[b].accuracy(w)).mean() for m, w in cases])
    return wins, leads, f"{a} minus {b}, last and stopped early: {leads.round(1)} {wins}"


wins, leads, evidence = compare("forward", "CE")
claim(
    "Under the first three noises, forward correction beats CE by less than two points.",
    [wins[:6] == "++++++", leads[:6].max() < 2],
    evidence,
)
wins, leads, evidence = compare("SL", "forward")
# Paper: wang/comparison holds in part. SL matches or beats forward correction with the true T,
# except at asymmetric 0.4.
claim(
    "SL ties with forward, or beats it, under three noises. At asymmetric 0.4 its mean is lower.",
    ["-" not in wins[:6], *(leads[:6] > -0.1), *(leads[6:] < -2)],
    evidence,
)
wins, leads, evidence = compare("clipped backward", "CE")
# Paper: patrini/true-t holds in part. On the dense network, clipped backward correction beats
# tuned CE only at the last epoch at asymmetric 0.4.
claim("Clipped backward beats CE in one comparison of eight.", wins == "-==-==+-", evidence)
wins, leads, evidence = compare("forward", "clipped backward")
# Paper: patrini/forward-over-backward holds.
claim("Forward's mean is above clipped backward's in all eight comparisons.", leads > 0, evidence)
wins, leads, evidence = compare("forward + RCE", "forward")
# Paper: wang/enhancing holds in part. For forward correction with the true T, in one comparison of
# eight.
claim("Adding RCE to forward wins one comparison, and ties seven.", wins == "=+======", evidence)
wins, leads, evidence = compare("CE, selected with T", "CE")
claim("Selecting CE with T moves it by about a point at most.", abs(leads) < 1.3, evidence)

# %% [markdown] tags=["answer"] summary="What the table adds"
# Under the first three noises, the right label is still by far the most frequent one. There forward
# correction beats CE by less than two points, and SL does about as well or better without $T$.
#
# Forward correction's mean is above that of clipped backward correction under every noise. Adding
# RCE to it makes a clear difference only once: stopped early, under symmetric noise at 0.4.
#
# Selecting CE with $T$ changes its accuracy by about a point at most. So the larger gains at
# asymmetric 0.4 come mostly from *training* with a corrected loss.
