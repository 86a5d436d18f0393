"""What the peers share: weights, cells, the loss, the update, and the comparison with ours."""

from collections.abc import Callable
from functools import cache, partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn import functional as F

from askdx.engine.optimizers import BETA_1, BETA_2, DECAY_RATE, EPSILON

# Under autocast, cuDNN's cells work in float16, where unscaled gradients underflow.
LOSS_SCALE = 2.0**16
OPTIMISERS = {  # there is no fused RMSprop, and `foreach` is the nearest
    "rmsprop": partial(torch.optim.RMSprop, alpha=DECAY_RATE, eps=EPSILON, foreach=True),
    "adam": partial(torch.optim.Adam, betas=(BETA_1, BETA_2), eps=EPSILON, fused=True),
    "sgd": partial(torch.optim.SGD, fused=True),
}


class Variant(NamedTuple):
    precision: str
    compiled: bool
    convolved: bool  # products as convolutions
    chunk: int = 0  # rows of the output layer at a time; 0 for all
    padded: bool = False  # sequences, which oneDNN's LSTM needs
    aligned: bool = False  # the output layer's sizes

    def __str__(self) -> str:
        flags = "compiled", "convolved", "padded", "aligned"
        marks = [name for name in flags if getattr(self, name)]
        return ", ".join([self.precision, *marks, *[f"chunks of {self.chunk}"] * bool(self.chunk)])


@torch.compiler.disable  # Inductor fails on its varying size, and compiles what lies around it
def _linear_by_onednn(x: Any, W: Any, b: Any = None) -> torch.Tensor:
    """As a 1 x 1 convolution. F.linear goes to MKL, which is half as fast on AMD's processors."""
    image = x.view(1, len(x), 1, -1).permute(0, 3, 1, 2)
    return F.conv2d(image, W[:, :, None, None], b).permute(0, 2, 3, 1).reshape(len(x), -1)


def _loss(linear: Any, d: Any, W_yd: Any, b_y: Any, targets: Any, weights: Any) -> torch.Tensor:
    return (F.cross_entropy(linear(d, W_yd, b_y), targets, reduction="none") * weights).sum()


def _compute_aligned_loss(linear: Any, d: Any, W_yd: Any, b_y: Any, *rest: Any) -> torch.Tensor:
    """`_loss` with both sizes of W_yd padded to multiples of 8, as tensor cores need."""
    row_padding, column_padding = (-size % 8 for size in W_yd.shape)
    d, W_yd = F.pad(d, (0, column_padding)), F.pad(W_yd, (0, column_padding, 0, row_padding))
    return _loss(linear, d, W_yd, F.pad(b_y, (0, row_padding), value=-1e4), *rest)


@cache
def _compiled(function: Any, dynamic: bool) -> Any:
    return torch.compile(function, dynamic=dynamic)


class Peer:
    """A subclass has `convert`, from our batch to tensors, and `features`, from those to d."""

    output = "W_yd", "b_y"
    chunks: tuple[int, ...] = (0,)
    paddings: tuple[bool, ...] = (False,)
    alignments: tuple[bool, ...] = (False,)  # on a GPU

    @classmethod
    def variants(cls, device: str, precision: str) -> list[Variant]:
        either = False, True
        if device == "cuda":  # where chunks save memory, not time
            choices = product(either, cls.paddings, cls.alignments)
            return [Variant(precision, compiled, False, 0, *rest) for compiled, *rest in choices]
        kinds = ("float32", False), ("float32", True), (precision, False)
        choices = product(dict.fromkeys(kinds), either, cls.chunks, cls.paddings)
        return [Variant(kind, compiled, conv, *rest) for (kind, conv), compiled, *rest in choices]

    def __init__(self, model: Any, fixed: dict[str, Any], variant: Variant, device: str) -> None:
        self.model, self.variant, self.fixed = model, variant, fixed
        self.tensor = partial(torch.tensor, device=device)
        rough = variant.precision == "bfloat16"
        self.on_gpu = device == "cuda"
        # A captured graph cannot use autocast's cache of cast weights.
        self.arithmetic = partial(torch.autocast, device, torch.bfloat16, rough, not self.on_gpu)
        self.w = {
            name: self.tensor(array, requires_grad=name not in fixed)
            for name, array in model.weights.items()
        }
        self.gate_orders: dict[str, Any] = {}
        self.linear = _linear_by_onednn if variant.convolved else F.linear
        self.build()
        self.loss = self.prepared(_compute_aligned_loss if variant.aligned else _loss)
        self.training = model.settings.training
        self.trained = [w for w in self.w.values() if w.requires_grad]
        self.average = [
            w.detach().clone() for w in self.trained if self.training.weight_average > 1
        ]
        options = {"capturable": True} if self.on_gpu and self.training.optimiser != "sgd" else {}
        self.optimiser = OPTIMISERS[self.training.optimiser](
            self.trained, self.training.learning_rate, **options
        )

    def build(self) -> None:
        raise NotImplementedError

    def convert(self, batch: Any) -> Any:
        raise NotImplementedError

    def features(self, inputs: Any) -> torch.Tensor:
        raise NotImplementedError

    def prepared(self, function: Any) -> Any:
        """As this variant runs it. Its first argument is the linear layer to use."""
        if self.variant.compiled:  # on a GPU it gets one batch, so its shapes are static
            function = _compiled(function, dynamic=not self.on_gpu)
        return partial(function, self.linear)

    def cells(self, kind: Any, names: list[str], **options: Any) -> Any:
        """PyTorch's own module, with the weights that each pattern names, such as "{}.1"."""
        N, L_h = (self.w[names[0].format(part)].shape[1] for part in ("W_x", "W_h"))
        module = kind(N, L_h, **options, **self.tensor.keywords)
        rows = np.arange(len(module.weight_hh_l0))
        if kind is torch.nn.LSTM:  # our gates are g, i, f, o; PyTorch's are i, f, g, o
            rows = rows.reshape(4, -1)[[1, 2, 0, 3]].ravel()
        for pattern, (*own, second_bias) in zip(names, module.all_weights, strict=True):
            second_bias.requires_grad_(False).zero_()  # the papers have one
            for name, weight in zip(map(pattern.format, ("W_x", "W_h", "b")), own, strict=True):
                weight.data.copy_(self.w[name].detach()[rows])
                self.w[name], self.gate_orders[name] = weight, rows
        return module

    def ready(self, batch: Any) -> tuple[Any, ...]:
        weights = (batch.targets.weights / batch.weight).astype(np.float32)
        return self.convert(batch), self.tensor(batch.targets.g.indices), self.tensor(weights)

    def gradients(self, inputs: Any, targets: Any, weights: Any) -> torch.Tensor:
        """Fills each weight's gradient, and returns the loss."""
        self.optimiser.zero_grad()
        output = [self.w[name] for name in self.output]
        with self.arithmetic():
            d = self.features(inputs)
        if not (size := self.variant.chunk):
            with self.arithmetic():
                loss = self.loss(d, *output, targets, weights)
            loss.backward()
            return loss.detach()
        total, dd = 0, []
        for rows, *rest in zip(*(t.split(size) for t in (d, targets, weights)), strict=True):
            rows = rows.detach().requires_grad_()
            with self.arithmetic():
                loss = self.loss(rows, *output, *rest)
            loss.backward()
            total += loss.detach()
            dd.append(rows.grad)
        d.backward(torch.cat(dd))
        return total

    def step(self, batch: tuple[Any, ...]) -> None:
        """Without our weight decay, which would cost PyTorch one more pass."""
        self.gradients(*batch)
        if self.training.clip:
            torch.nn.utils.clip_grad_norm_(self.trained, self.training.clip, foreach=True)
        self.optimiser.step()
        if self.average:
            with torch.no_grad():
                torch._foreach_lerp_(self.average, self.trained, 1 / self.training.weight_average)

    def capture_step(self, batch: tuple[Any, ...]) -> Callable[[], None]:
        """Return a function that replays `step(batch)` as one CUDA graph."""
        stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(3):
                self.step(batch)
        torch.cuda.current_stream().wait_stream(stream)
        self.graph_inputs = batch, dict(vars(self))  # the graph holds only their addresses
        with torch.cuda.graph(graph, stream=stream):
            self.step(batch)
        return graph.replay

    def disagreement(self, batch: tuple[Any, ...], loss: float, gradients: dict[str, Any]) -> float:
        """The largest relative difference from our loss and our gradients."""
        inputs, targets, weights = batch
        own = float(self.gradients(inputs, targets, weights * LOSS_SCALE)) / LOSS_SCALE
        differences = [abs(own - loss) / loss]
        for name, ours in gradients.items():
            theirs = self.w[name].grad.cpu().numpy() / LOSS_SCALE
            error = np.linalg.norm(ours[self.gate_orders.get(name, ...)] - theirs)
            differences.append(float(error / max(np.linalg.norm(theirs), 1e-30)))
        return float(np.max(differences))
