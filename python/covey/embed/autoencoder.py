"""Nonlinear principal components."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Self

import numpy as np

from covey import _core, arguments
from covey.dissimilarity import measure
from covey.embed.mapping import MOST_COMPONENTS, Doubles, sample_rows
from covey.estimator import Transformer
from covey.settings import start_run
from covey.table import Matrix, Schema, Table, TableLike

Layers = list[tuple[int, int, bool]]
"""Each layer's inputs and outputs, and whether its outputs are squashed."""

_LINEAR_COMPONENTS = 64
_MOST_UNITS = 1024
_BRIEFLY = (100, 1e-2)
_BATCH_ROWS = 2**17


class NonlinearPCA(Transformer):
    """Curved components, from an autoencoder with a narrow middle layer (Kramer, 1991).

    The network sees the table's first 64 linear components. Its halves are first fitted to PCA's
    coordinates, and again to Isomap's; the pair that rebuilds the rows better is trained on.
    Columns are not scaled: put a `Scaler` first if their units differ.

    Args:
        n_components: The width of the middle layer.
        hidden: The width of the layer on each side of it, or several widths from the outside in.
        max_iter: The most L-BFGS steps.
        tol: They stop when eight in a row lower the error by less than this share of it.
        max_samples: Of more rows than this, a random sample is trained on. `None` is all.
        random_state: Seeds the sample and the first weights.

    Attributes:
        reconstruction_error_: The mean squared distance from a trained row to its reconstruction.
        n_samples_trained_: How many rows were trained on.
        n_iter_: The steps taken after the start was chosen.

    >>> t = np.linspace(0, 9, 200)
    >>> helix = np.column_stack([np.cos(t), np.sin(t), t / 6])
    >>> NonlinearPCA(1).fit(helix).reconstruction_error_ < 0.01
    True
    """

    def __init__(
        self,
        n_components: int = 2,
        *,
        hidden: int | Sequence[int] = 24,
        max_iter: int = 5000,
        tol: float = 1e-3,
        max_samples: int | None = 8192,
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.hidden = hidden
        self.max_iter = max_iter
        self.tol = tol
        self.max_samples = max_samples
        self.random_state = random_state

    def fit(self, X: TableLike, y: Any = None) -> Self:
        """Train the network. `y` is ignored."""
        count = arguments.count("n_components", self.n_components, most=MOST_COMPONENTS)
        given = self.hidden if isinstance(self.hidden, list | tuple) else [self.hidden]
        hidden = [arguments.count("hidden", width, most=_MOST_UNITS) for width in given]
        max_iter = arguments.count("max_iter", self.max_iter)
        stop = max_iter, arguments.number("tol", self.tol, least=0)
        seed = arguments.seed(self.random_state)
        run, table = start_run("NonlinearPCA", seed), Table(X)
        most = len(table) if self.max_samples is None else self.max_samples
        with table.numbers() as x:
            _core.require_usable(run, x)
        if count > x.shape[1]:
            raise ValueError(f"n_components={count} must be at most n_features={x.shape[1]}")
        sample = x[sample_rows(len(x), arguments.count("max_samples", most), seed)]
        scores = self._fit_linear(run, sample, count)
        widths = [scores.shape[1], *hidden, count]
        self._layers = _layers(widths), _layers(widths[::-1])
        whole = self._layers[0] + self._layers[1]
        run.reserve(200.0 * _size(whole), "the network", "use fewer or narrower hidden layers")
        random = np.random.default_rng(seed)
        tries = [
            _core.train_network(run, whole, start, scores, scores, _BRIEFLY)
            for codes in _starting_codes(run, scores, count)
            for start in [self._imitate(run, scores, codes, random)]
        ]
        best = min(tries, key=lambda found: found[1])[0]
        best, _, self.n_iter_, converged = _core.train_network(
            run, whole, best, scores, scores, stop
        )
        self._weights = tuple(np.split(best, [_size(self._layers[0])]))
        self._schema, self.n_samples_trained_ = table.schema, len(sample)
        errors = self._decode(run, self._encode(run, sample)) - sample
        self.reconstruction_error_ = float(np.mean(errors**2) * x.shape[1])
        if not converged:
            self._warn_unconverged(max_iter)
        return self

    def transform(self, X: TableLike) -> Matrix:
        """The rows' values in the middle layer."""
        run = self._start_run(seeded=False)
        with self._fitted_columns(X).numbers() as x:
            _core.require_usable(run, x)
        batches = np.split(x, range(_BATCH_ROWS, len(x), _BATCH_ROWS))
        return np.concatenate([self._encode(run, batch) for batch in batches], dtype=x.dtype)

    def inverse_transform(self, X: TableLike) -> Matrix:
        """The rows, in the table's own columns, that these values stand for."""
        self._require_fitted()
        table = Table(X, Schema(self._output_width()), "NonlinearPCA.inverse_transform")
        with table.numbers() as codes:
            rows = self._decode(self._start_run(seeded=False), codes.astype(np.float64))
        return rows.astype(codes.dtype, copy=False)

    def _fit_linear(self, run: _core.Run, sample: Matrix, count: int) -> Doubles:
        """Fix the rotation and scale of the network's inputs, and return those of `sample`."""
        # Differences from a row are exact, so an offset leaves no trace for training to amplify.
        gaps = sample - sample[0].astype(np.float64)
        wanted = min(max(_LINEAR_COMPONENTS, 2 * count), *gaps.shape)
        found = _core.fit_pca(run, gaps, None, wanted, 1.0, False, None)
        axes = found["axes"][: max(np.count_nonzero(found["squares"]), 1)]
        unit = np.sqrt(found["squares"][0] / len(gaps))
        self._mean, self._outward = found["mean"] + sample[0], axes * unit
        self._inward = np.ascontiguousarray(axes.T / (unit or 1.0))
        return _rounded(_core.project(run, gaps, found["mean"], self._inward, np.zeros(len(axes))))

    def _imitate(
        self, run: _core.Run, scores: Doubles, codes: Doubles, random: np.random.Generator
    ) -> Doubles:
        """Weights with which the encoder gives about `codes`, and the decoder undoes them."""
        halves = zip(self._layers, [(scores, codes), (codes, scores)], strict=True)
        return np.concatenate(
            [
                _core.train_network(run, layers, _random_weights(layers, random), *pair, _BRIEFLY)[
                    0
                ]
                for layers, pair in halves
            ]
        )

    def _encode(self, run: _core.Run, rows: Matrix) -> Doubles:
        wide, origin = rows.astype(np.float64, copy=False), np.zeros(self._inward.shape[1])
        scores = _core.project(run, wide, self._mean, self._inward, origin)
        return _core.apply_network(run, self._layers[0], self._weights[0], scores)

    def _decode(self, run: _core.Run, codes: Doubles) -> Matrix:
        scores = _core.apply_network(run, self._layers[1], self._weights[1], codes)
        return _core.project(run, scores, np.zeros(scores.shape[1]), self._outward, self._mean)

    def _output_width(self) -> int:
        return self._layers[1][0][0]


def _layers(widths: Sequence[int]) -> Layers:
    return [(*pair, index < len(widths) - 2) for index, pair in enumerate(pairwise(widths))]


def _size(layers: Layers) -> int:
    return sum((inputs + 1) * outputs for inputs, outputs, _ in layers)


def _random_weights(layers: Layers, random: np.random.Generator) -> Doubles:
    weights = []
    for inputs, outputs, squashed in layers:
        # Biases spread the units' bends over the range of their inputs.
        spreads = np.append(np.full(inputs, 1.5 / inputs**0.5), 1.5) * (1 if squashed else 0.1)
        weights.append((random.normal(size=(inputs + 1, outputs)) * spreads[:, None]).ravel())
    return np.concatenate(weights)


def _starting_codes(run: _core.Run, scores: Doubles, count: int) -> list[Doubles]:
    """The coordinates of PCA and of Isomap, which follows a curve where PCA folds it."""
    rows = len(scores)
    starts = [np.pad(scores[:, :count], [(0, 0), (0, max(count - scores.shape[1], 0))])]
    if rows > 10:
        landmarks = sample_rows(rows, max(64, 4 * count), 0)
        source = measure(scores, "euclidean")
        starts.append(_core.fit_isomap(run, source, 8, landmarks, count)[0]["map"])
    return [_rounded(codes / (codes[:, 0].std() or 1.0)) for codes in starts]


def _rounded(values: Matrix) -> Doubles:
    """Without the last bits, in which a table and the same table in other units would differ."""
    return np.round(values.astype(np.float64) * 2**20) / 2**20
