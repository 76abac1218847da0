"""The one training loop. `Loop._step` is the training step."""

import math
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import torch
from torch import Tensor, nn

from nbtools._seeding import seeded
from nbtools._signatures import parameters_of
from nbtools.training import optimisers
from nbtools.training.examples import Examples
from nbtools.training.method import Method, Task
from nbtools.training.networks import predict, with_new_last_layer
from nbtools.training.recipe import Recipe
from nbtools.training.speed import Replay, Speed

LossFunction: TypeAlias = Callable[..., Tensor]  # of (logits, labels), and of `index` if it asks
State = dict[str, dict[str, Tensor]]


class Epoch(NamedTuple):
    number: int  # counted from 1
    loss: Tensor  # the mean over the epoch's examples
    logits: Tensor  # (N, K): each example's just before its step; under a Method, after the epoch


class Loop:
    """A training in progress. Within an epoch, the host never waits for the device."""

    def __init__(
        self,
        model: nn.Module,
        loss: LossFunction | Method,
        inputs: Any,
        labels: Any,
        recipe: Recipe,
        seed: int,
        speed: Speed,
        new_network: Callable[[], nn.Module] | None = None,
    ) -> None:
        self.model, self.loss, self.recipe, self.speed = model, loss, recipe, speed
        self.epochs_done, self._seed = 0, seed
        self._generator = torch.Generator().manual_seed(seed)
        self._examples = Examples((inputs, labels), model, recipe, seed, speed.layout)
        self._device = self._examples.inputs.device
        if speed.channels_last and self._examples.inputs.ndim == 4:
            model.to(memory_format=speed.layout)
        if isinstance(loss, Method):
            self._prepare(loss, new_network or (lambda: model))
        self._wants_index = "index" in parameters_of(loss)

        self._parameters, networks = dict(model.named_parameters()), [model]
        if isinstance(loss, nn.Module):  # its parameters are trained too: a second network, or a T
            known = set(self._parameters.values())
            named = loss.to(self._device).named_parameters(prefix="method:")
            self._parameters |= {name: each for name, each in named if each not in known}
            networks += loss.children()
        # Adagrad's step reads its learning rate on the host, which a graph cannot record.
        replayed = speed.graphs and self._device.type == "cuda" and recipe.optimiser != "adagrad"
        scaled = speed.precision == "float16"
        self._replay = Replay(self._device) if replayed else None
        self._optimiser = optimisers.build(self._parameters, networks, recipe, replayed, scaled)
        self._scaler = torch.amp.GradScaler(self._device.type, enabled=scaled)  # for float16 only
        self._network: Any = torch.compile(model, dynamic=False) if speed.compile else model
        self._must_compile = speed.compile
        self._mean_loss = torch.zeros((), dtype=torch.float32, device=self._device)
        self._logits: Tensor | None = None

    def epoch(self) -> Epoch:
        size = len(self._examples.labels)
        # Batches of near-equal size: a last batch of a few examples would upset batch norm.
        batches = min(math.ceil(size / self.recipe.batch_size), size // 2)
        optimisers.set_rate(self._optimiser, self.recipe.rate(self.epochs_done, batches))
        order = torch.randperm(size, generator=self._generator)
        order = order.to(self._device, non_blocking=self._device.type == "cuda")
        self._examples.redraw(self.epochs_done, self._generator)
        self._mean_loss.zero_()
        with self.speed.convolution_search(), seeded(self._epoch_seed(), self._device):
            if isinstance(self.loss, Method):
                self.loss.start_epoch(self.model, self.epochs_done)
            if isinstance(self.loss, nn.Module):
                self.loss.train()
            self.model.train()
            for index in order.tensor_split(batches):
                step = self._step_that_compiles if self._must_compile else self._step
                self._replay(step, index) if self._replay else step(index)
        self.epochs_done += 1
        return Epoch(self.epochs_done, self._mean_loss.clone(), self._epoch_logits())

    def _step(self, index: Tensor) -> None:
        """Batch, forward, loss, backward, update. A `Method` does the second and third itself."""
        inputs, labels = self._examples.batch(index)
        if isinstance(self.loss, Method):
            with self.speed.autocast(self._device):
                loss, logits = self.loss.step(self._network, inputs, labels, index), None
        else:
            with self.speed.autocast(self._device):
                logits = self._network(inputs)
            logits = self._widened(logits)
            loss = self.loss(logits, labels, **({"index": index} if self._wants_index else {}))
        _check_loss(loss)
        self._optimiser.zero_grad()
        self._scaler.scale(loss).backward()
        self._scaler.step(self._optimiser)
        self._scaler.update()
        self._tally(index, loss, logits)

    def _step_that_compiles(self, index: Tensor) -> None:
        self._must_compile = False
        try:
            self._step(index)
        except RuntimeError as error:
            self._network = self.model
            self._step(index)  # an error that is not the compiler's comes again here
            cause = str(error).splitlines()[0]
            warnings.warn(f"training goes on without torch.compile: {cause}", stacklevel=2)

    def _epoch_logits(self) -> Tensor:
        if self._logits is not None:
            return self._logits.clone()
        with self.speed.autocast(self._device):
            return self._widened(predict(self.model, self._examples.inputs))

    def _widened(self, logits: Tensor) -> Tensor:
        """Out of autocast's 16 bits. Without autocast, they keep the model's own type."""
        return logits if self.speed.precision == "float32" else logits.float()

    def _tally(self, index: Tensor, loss: Tensor, logits: Tensor | None) -> None:
        size = len(self._examples.labels)
        self._mean_loss.add_(loss.detach().reshape(()), alpha=len(index) / size)
        if logits is not None:
            if self._logits is None:
                self._logits = logits.new_empty((size, *logits.shape[1:]))
            self._logits[index] = logits.detach()  # MPS has no index_copy_ before torch 2.8

    def _prepare(self, method: Method, make: Callable[[], nn.Module]) -> None:
        inputs, labels = self._examples.inputs, self._examples.labels

        def new_network() -> nn.Module:
            network = make()
            pairs = zip(network.parameters(), self.model.parameters(), strict=False)
            is_twin = all(torch.equal(*pair) for pair in pairs)
            return with_new_last_layer(network, inputs[:2]) if is_twin else network

        num_classes = predict(self.model, inputs[:2]).shape[1]
        # Not the model's own seed, or a second network would draw the same weights.
        with seeded(hash((self._seed, -2)) % 2**31, self._device):
            method.prepare(Task(inputs, labels, num_classes, self.recipe, new_network))

    def _epoch_seed(self) -> int:
        """For the global generators, which no checkpoint should have to hold."""
        # Stored runs with dropout drew it from the stream that also orders their batches.
        if any(isinstance(layer, nn.Dropout) for layer in self.model.modules()):
            return int(torch.randint(2**31, (), generator=self._generator))
        return hash((self._seed, self.epochs_done)) % 2**31

    def state(self) -> State:
        """All that the next epoch depends on."""
        return {
            "model": self.model.state_dict(),
            "loss": self.loss.state_dict() if isinstance(self.loss, nn.Module) else {},
            "optimiser": optimisers.state(self._optimiser, self._parameters),
            "scaler": {key: torch.tensor(v) for key, v in self._scaler.state_dict().items()},
            "loop": {
                "epochs_done": torch.tensor(self.epochs_done),
                "generator": self._generator.get_state(),
            },
        }

    def restore(self, state: State) -> None:
        """Go on from `state()`, which may come from another device. Call it before any epoch."""
        self.model.load_state_dict(state["model"])
        if isinstance(self.loss, nn.Module):
            self.loss.load_state_dict(state.get("loss", {}))
        optimisers.restore(self._optimiser, self._parameters, state["optimiser"])
        if state.get("scaler"):
            self._scaler.load_state_dict({key: v.item() for key, v in state["scaler"].items()})
        self.epochs_done = int(state["loop"]["epochs_done"])
        self._generator.set_state(state["loop"]["generator"])


def _check_loss(loss: Any) -> None:
    if not (isinstance(loss, Tensor) and loss.numel() == 1 and loss.requires_grad):
        got = f"shape {tuple(loss.shape)}" if isinstance(loss, Tensor) else repr(loss)[:40]
        raise ValueError(
            f"the loss must return one number, as a tensor with a gradient; got {got}. "
            f"End with .mean(), and use neither .item(), .detach() nor NumPy on the logits"
        )
