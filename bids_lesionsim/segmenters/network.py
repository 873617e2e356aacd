"""A small neural network that learns an adjustment to an answer that is already good.

It starts by answering 0, and what it has no evidence for decays back to 0. scikit-learn's cannot
start from another answer, and is slow to import.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from bids_lesionsim.imaging.grid import Array

# From the numbers of a batch's rows and its answers, to the loss's gradient in those answers.
LossGradient = Callable[[Array, Array], Array]

_WARM_UP_STEPS = 100
_ROWS_AT_ONCE = 4096


@dataclass(frozen=True)
class Network:
    """Each layer is a matrix of weights, with the biases as its last row."""

    layers: tuple[Array, ...]

    def answer(self, features: Array) -> Array:
        """A row of answers for each row of features."""
        batches = np.array_split(features, 1 + len(features) // _ROWS_AT_ONCE)
        return np.concatenate([self._activations(batch)[-1] for batch in batches])

    def gradients(self, features: Array, loss_gradient: Callable[[Array], Array]) -> list[Array]:
        """For each layer, given the loss's gradient as a function of the answers."""
        *inputs, answers = self._activations(features)
        upstream, result = loss_gradient(answers), []
        for layer, values in zip(reversed(self.layers), reversed(inputs), strict=True):
            result.append(np.vstack([values.T @ upstream, upstream.sum(axis=0)]))
            if values is not features:
                upstream = (upstream @ layer[:-1].T) * (values > 0)
        return result[::-1]

    def _activations(self, features: Array) -> list[Array]:
        values = [features]
        for layer in self.layers:
            sums = values[-1] @ layer[:-1]
            sums += layer[-1]
            values.append(sums if layer is self.layers[-1] else np.maximum(sums, 0, out=sums))
        return values


@dataclass(frozen=True)
class Training:
    """Adam with weight decay, at a rate that falls to 0. `widths` ends with the answers'."""

    widths: Sequence[int]
    steps: int
    batch: int
    rate: float
    decay: float

    def fit(self, features: Array, loss_gradient: LossGradient) -> Network:
        """Each column of `features` should vary by about 1."""
        rng = np.random.default_rng(0)
        layers = [
            rng.standard_normal((before + 1, after), np.float32) / before**0.5
            for before, after in pairwise((features.shape[1], *self.widths))
        ]
        layers[-1][:] = 0
        network = Network(tuple(layers))
        means, squares = ([np.zeros_like(layer) for layer in layers] for _ in range(2))
        for step, rows in enumerate(rng.integers(len(features), size=(self.steps, self.batch)), 1):
            gradients = network.gradients(
                features[rows].astype(np.float32), partial(loss_gradient, rows)
            )
            rate = self.rate * min(step / _WARM_UP_STEPS, 1 - step / self.steps)
            for layer, gradient, mean, square in zip(
                layers, gradients, means, squares, strict=True
            ):
                mean += 0.1 * (gradient - mean)
                square += 0.01 * (gradient * gradient - square)
                layer -= rate * (mean / (np.sqrt(square) + 1e-6) + self.decay * layer)
        return network
