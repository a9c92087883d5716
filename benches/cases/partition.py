"""Mixtures, fuzzy c-means, k-modes, k-prototypes, the map and bisecting k-means."""

import subprocess
from collections.abc import Callable
from functools import partial
from importlib import import_module
from io import BytesIO
from typing import Any

import numpy as np

from cases.kmeans import FLIGHTS, LETTER, Started, with_start
from harness import Race
from tables import Array, groups, public_path, sum_of_squares

Call = Callable[[], Any]
Named = tuple[str, Callable[[], Array], int]

EM_STEPS = 10
FUZZY_STEPS = 20
EPOCHS = 30
SEEDS = range(3)


def generated(rows: int, columns: int, k: int, dtype: str = "float64") -> Named:
    return f"{rows}x{columns} {dtype}", partial(groups, rows, columns, k, dtype), k


def em(library: str, kind: str, data: Started) -> Call:
    """The same steps from the same start, and the labels at the end."""
    x, means = data
    k, precisions = len(means), 1 / x.var(axis=0)
    model = import_module(library).GaussianMixture(
        k,
        covariance_type=kind,
        weights_init=np.full(k, 1 / k),
        means_init=means,
        precisions_init=np.array([np.diag(precisions) if kind == "full" else precisions] * k),
        init_params="random_from_data",
        reg_covar=1e-4,
        tol=0,
        max_iter=EM_STEPS,
    )
    return lambda: model.fit(x)


def default_em(library: str, kind: str, data: Started) -> Call:
    model = import_module(library).GaussianMixture
    return lambda: model(len(data[1]), covariance_type=kind, random_state=0).fit(data[0])


def surprise(data: Started, model: Any) -> float:
    """Minus the mean log-likelihood."""
    terms = []
    for weight, mean, covariance in zip(
        model.weights_, model.means_, model.covariances_, strict=True
    ):
        root = np.linalg.cholesky(
            np.float64(np.diag(covariance) if covariance.ndim == 1 else covariance)
        )
        squares = (((data[0] - np.float64(mean)) @ np.linalg.inv(root).T) ** 2).sum(axis=1)
        terms.append(
            np.log(weight) - squares / 2 - np.log(np.diag(root) * (2 * np.pi) ** 0.5).sum()
        )
    return -float(np.logaddexp.reduce(terms).mean())


def mixture(kind: str, name: str, table: Callable[[], Array], k: int, fit: Any = em) -> Race:
    return Race(
        f"mixture {'default ' * (fit is default_em)}{kind} {name} k={k}",
        20 if kind == "full" else 10,
        partial(with_start, table, k),
        partial(fit, "covey", kind),
        {"scikit-learn": partial(fit, "sklearn.mixture", kind)},
        surprise,
    )


def memberships(x: Array, centres: Array, fuzziness: float) -> tuple[Array, Array]:
    from scipy.spatial.distance import cdist

    squares = np.maximum(cdist(centres, x, "sqeuclidean"), 1e-30)
    pulls = (squares.min(axis=0) / squares) ** (1 / (fuzziness - 1))
    return pulls / pulls.sum(axis=0), squares


def our_fuzzy(fuzziness: float, data: Started) -> Call:
    from covey import FuzzyCMeans

    x, start = data
    model = FuzzyCMeans(len(start), fuzziness=fuzziness, init=start, max_iter=FUZZY_STEPS, tol=0)
    return lambda: model.fit(x).cluster_centers_


def scikit_fuzzy(fuzziness: float, data: Started) -> Call:
    from skfuzzy import cmeans

    start = memberships(*data, fuzziness)[0]
    return lambda: cmeans(data[0].T, len(start), fuzziness, 0, FUZZY_STEPS, init=start)[0]


def fuzzy(name: str, table: Callable[[], Array], k: int, fuzziness: float = 2) -> Race:
    def objective(data: Started, centres: Array) -> float:
        shares, squares = memberships(data[0], centres, fuzziness)
        return float((shares**fuzziness * squares).sum())

    return Race(
        f"fuzzy {name} k={k} m={fuzziness}",
        20,
        partial(with_start, table, k),
        partial(our_fuzzy, fuzziness),
        {"scikit-fuzzy": partial(scikit_fuzzy, fuzziness)},
        objective,
    )


def public_cells(name: str, rows: int, columns: list[str] | None = None) -> tuple[Array, Array]:
    """The standardised numbers and the text of a public table's first rows."""
    import pandas as pd

    frame = pd.read_parquet(
        BytesIO(public_path(name).read_bytes()), columns=columns, use_threads=False
    )
    numbers = frame[:rows].select_dtypes("number")
    text = frame[:rows].drop(columns=numbers.columns).astype(object).fillna("?").to_numpy()
    return np.float64((numbers - numbers.mean()) / numbers.std()).reshape(len(text), -1), text


def coded_cells(rows: int, columns: int, k: int) -> tuple[Array, Array]:
    return np.empty((rows, 0)), groups(rows, columns, k).round().astype(np.int64)


def our_prototypes(k: int, n_init: int, data: tuple[Array, Array]) -> Call:
    import polars as pl

    from covey import KModes, KPrototypes

    numbers, table = data
    if table.dtype == object:
        table = pl.DataFrame({f"c{j}": list(c) for j, c in enumerate([*numbers.T, *table.T])})
    model = KPrototypes(k, gamma=1, n_init=n_init) if numbers.size else KModes(k, n_init=n_init)
    return lambda: model.fit(table).labels_


def their_prototypes(k: int, n_init: int, data: tuple[Array, Array]) -> Call:
    from kmodes.kmodes import KModes
    from kmodes.kprototypes import KPrototypes

    numbers, text = data
    options = {"init": "Huang", "n_init": n_init, "random_state": 0}
    if not numbers.size:
        return lambda: KModes(k, **options).fit(text).labels_
    table = np.hstack(data)
    categorical = list(range(numbers.shape[1], table.shape[1]))
    return lambda: KPrototypes(k, gamma=1, **options).fit(table, categorical=categorical).labels_


def prototype_cost(data: tuple[Array, Array], labels: Array) -> float:
    total = 0.0
    for cluster in np.unique(labels):
        numbers, text = (part[labels == cluster] for part in data)
        total += ((numbers - numbers.mean(axis=0)) ** 2).sum()
        total += sum(len(c) - np.unique(c, return_counts=True)[1].max() for c in text.T)
    return total


def prototypes(name: str, table: Callable[[], Any], k: int, n_init: int) -> Race:
    return Race(
        f"{name} k={k} n_init={n_init}",
        300,
        table,
        partial(our_prototypes, k, n_init),
        {"kmodes": partial(their_prototypes, k, n_init)},
        prototype_cost,
    )


R_MAP = """
library(class); set.seed(1)
input <- file("stdin", "rb")
x <- matrix(readBin(input, "double", {size}), ncol = {width}, byrow = TRUE)
cat("ready\\n")
while (length(readBin(input, "raw", 1))) {{
  radii <- seq({side} / 2, 0, length.out = {epochs})
  map <- batchSOM(x, somgrid({side}, {side}, "{topology}"), radii)
  cat(t(map$codes), "\\n")
}}
"""


def r_map(side: int, topology: str, x: Array) -> Call:
    """R stays running, with the table, so that only the training is timed."""
    script = R_MAP.format(
        size=x.size, width=x.shape[1], side=side, topology=topology, epochs=EPOCHS
    )
    r = subprocess.Popen(["Rscript", "-e", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def ask(message: bytes) -> bytes:
        r.stdin.write(message)
        r.stdin.flush()
        return r.stdout.readline()

    ask(np.float64(x).tobytes())
    return lambda: np.array(ask(b"!").split(), float).reshape(-1, x.shape[1])


def our_map(side: int, topology: str, x: Array) -> Call:
    from covey import SelfOrganizingMap

    model = SelfOrganizingMap((side, side), topology=topology, max_iter=EPOCHS)
    return lambda: model.fit(x).cluster_centers_


def som(name: str, table: Callable[[], Array], side: int, topology: str = "rectangular") -> Race:
    return Race(
        f"som {name} {side}x{side} {topology}",
        50,
        table,
        partial(our_map, side, topology),
        {"R class": partial(r_map, side, topology)},
        sum_of_squares,
    )


def bisections(library: str, k: int, x: Array) -> Call:
    model = import_module(library).BisectingKMeans
    return lambda: [model(k, random_state=seed).fit(x) for seed in SEEDS]


def bisecting(name: str, table: Callable[[], Array], k: int) -> Race:
    def mean_inertia(x: Array, fits: list[Any]) -> float:
        return float(
            np.mean([((x - np.float64(f.cluster_centers_)[f.labels_]) ** 2).sum() for f in fits])
        )

    peers = {"scikit-learn": partial(bisections, "sklearn.cluster", k)}
    return Race(
        f"bisecting {name} k={k}", 3, table, partial(bisections, "covey", k), peers, mean_inertia
    )


MUSHROOM = partial(public_cells, "tables/mushroom.parquet", 8124)
ADULT = partial(public_cells, "tables/adult.parquet", 3000)

CASES = [
    mixture("full", *generated(200_000, 2, 5)),
    mixture("full", *generated(100_000, 10, 8)),
    mixture("full", *generated(30_000, 32, 10)),
    mixture("full", *generated(30_000, 32, 10, "float32")),
    mixture("full", *generated(10_000, 100, 10)),
    mixture("full", "letter", LETTER, 26),
    mixture("full", *generated(100_000, 10, 8), default_em),
    mixture("full", *generated(300_000, 4, 6), default_em),
    mixture("diag", *generated(200_000, 3, 5)),
    mixture("diag", *generated(100_000, 10, 20, "float32")),
    mixture("diag", *generated(100_000, 32, 10)),
    mixture("diag", *generated(30_000, 100, 30)),
    mixture("diag", *generated(100_000, 10, 8), default_em),
    mixture("diag", *generated(200_000, 20, 12), default_em),
    fuzzy(*generated(300_000, 2, 3)),
    fuzzy(*generated(100_000, 10, 8)),
    fuzzy(*generated(100_000, 10, 8), fuzziness=1.5),
    fuzzy(*generated(100_000, 32, 20, "float32")),
    fuzzy(*generated(100_000, 30, 10)),
    fuzzy(*generated(100_000, 100, 10)),
    prototypes("modes mushroom", MUSHROOM, 10, 3),
    prototypes("modes 5000x12 codes", partial(coded_cells, 5000, 12, 5), 5, 10),
    prototypes("prototypes adult", ADULT, 8, 3),
    som(*generated(50_000, 3, 10)),
    som("letter", LETTER, 10, "hexagonal"),
    som(*generated(20_000, 50, 15)),
    bisecting(*generated(1_000_000, 3, 10)),
    bisecting(*generated(200_000, 16, 30, "float32")),
    bisecting(*generated(100_000, 100, 16)),
    bisecting("flights", FLIGHTS, 12),
]
