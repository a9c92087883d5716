from collections.abc import Callable, Sequence
from typing import Any, Self, TypedDict, final, type_check_only

import numpy as np
from numpy.typing import NDArray

from covey.dissimilarity import Dissimilarity
from covey.partition.centres import Problem
from covey.partition.genetic import Breeding
from covey.partition.mixture import MixtureOptions
from covey.partition.prototypes import PrototypeOptions
from covey.partition.som import Training

type _Floats = NDArray[np.floating[Any]]
type _Doubles = NDArray[np.float64]
type _Labels = NDArray[np.int32]
type _Passes = Callable[[str, bytes], bytes]

__version__: str

# run.rs

class UnusableValue(ValueError): ...

@final
class Run:
    def __new__(
        cls,
        *,
        threads: int | None,
        memory_limit: int | None,
        simd: str | None,
        seed: int,
        on_progress: Callable[[float | None], None],
    ) -> Self: ...
    @property
    def threads(self) -> int: ...
    @property
    def memory_limit(self) -> int: ...
    def reserve(self, size: float, purpose: str, way_out: str) -> None: ...

def release_memory() -> None: ...
def simd_levels() -> list[str]: ...

# arrays.rs

def interleave(run: Run, out: _Floats, columns: Sequence[_Floats]) -> None: ...
def order_along(run: Run, x: _Floats, direction: Sequence[float]) -> NDArray[np.intp]: ...
def gather(run: Run, x: _Floats, picks: NDArray[np.intp]) -> _Floats: ...
def require_usable(run: Run, x: _Floats) -> None: ...

# centres.rs

def fit_fuzzy(
    run: Run,
    x: _Floats,
    weights: _Doubles | None,
    problem: Problem,
    fuzziness: float,
    parts: _Passes | None,
) -> tuple[_Partition, float, float, float]: ...
def fuzzy_memberships(
    run: Run, x: _Floats, centres: _Doubles, fuzziness: float, spread: float
) -> _Floats: ...
def fit_bisecting(
    run: Run,
    x: _Floats,
    weights: _Doubles | None,
    problem: Problem,
    n_init: int | None,
    by_weight: bool,
) -> tuple[_Partition, list[float], _Doubles]: ...
def descend_splits(run: Run, x: _Floats, merges: _Doubles, centres: _Doubles) -> _Labels: ...
def fit_threshold(run: Run, x: _Floats, threshold: float) -> _Partition: ...
def fit_competitive(
    run: Run, x: _Floats, problem: Problem, rate: float | None
) -> tuple[_Partition, list[float]]: ...
def resume_competitive(
    run: Run, x: _Floats, centres: _Doubles, wins: Sequence[float], rate: float | None
) -> tuple[_Partition, _Doubles, list[float]]: ...
def fit_map(
    run: Run, x: _Floats, weights: _Doubles | None, training: Training, parts: _Passes | None
) -> tuple[_Partition, list[float], float, float]: ...

# dispersion.rs

def cluster_means(run: Run, x: _Floats, labels: _Labels, clusters: int) -> _Doubles: ...
def dispersion(
    run: Run,
    x: _Floats,
    weights: _Doubles | None,
    labels: _Labels,
    centres: _Doubles | None,
    squared: bool,
) -> float: ...

# dissimilarity.rs

def check_cells(run: Run, x: _Floats, layout: str) -> None: ...
def check_square(run: Run, x: _Floats) -> bool: ...
def dissimilarity_cells(
    run: Run, dissimilarity: Dissimilarity, shape: str, single: bool, way_out: str
) -> _Floats: ...
def neighbours(
    run: Run, dissimilarity: Dissimilarity, k: int, others_only: bool
) -> tuple[NDArray[np.uint32], _Doubles]: ...
def prepare_rows(run: Run, x: _Floats, metric: str) -> _Doubles: ...

# kmeans.rs

@type_check_only
class _Partition(TypedDict):
    centres: _Floats
    labels: _Labels
    sizes: _Doubles
    inertia: float
    iterations: int
    converged: bool
    searched_rows: int

def fit_kmeans(
    run: Run,
    x: _Floats,
    weights: _Doubles | None,
    problem: Problem,
    n_init: int | None,
    parts: _Passes | None,
) -> _Partition: ...
def fit_genetic(
    run: Run,
    x: _Floats,
    weights: _Doubles | None,
    problem: Problem,
    breeding: Breeding,
    parts: _Passes | None,
) -> tuple[_Partition, _Doubles]: ...
def absorb_batch(
    run: Run,
    x: _Floats,
    weights: _Doubles | None,
    centres: _Doubles,
    sizes: Sequence[float],
    metric: str,
) -> tuple[_Partition, _Doubles, list[float]]: ...
def unit_rows(run: Run, x: _Floats) -> _Doubles: ...
def squares_to_centres(run: Run, x: _Floats, centres: _Doubles, labels: _Labels) -> _Doubles: ...
def nearest_centres(
    run: Run, x: _Floats, centres: _Doubles, measure: bool, metric: str = ...
) -> tuple[_Labels, _Doubles]: ...
def distances_to_centres(run: Run, x: _Floats, centres: _Doubles) -> _Floats: ...

# maps.rs

@type_check_only
class _Scaled(TypedDict):
    map: _Doubles
    mean_squares: _Doubles
    factors: _Doubles
    eigenvalues: _Doubles

def fit_classical(
    run: Run, dissimilarity: Dissimilarity, landmarks: _Labels, dimensions: int
) -> _Scaled: ...
def place_classical(
    run: Run, dissimilarity: Dissimilarity, rule: tuple[_Doubles, _Doubles]
) -> _Doubles: ...
def fit_isomap(
    run: Run,
    dissimilarity: Dissimilarity,
    neighbours: int,
    landmarks: _Labels | None,
    dimensions: int,
) -> tuple[_Scaled, _Doubles, list[int]]: ...
def place_isomap(
    run: Run,
    dissimilarity: Dissimilarity,
    neighbours: int,
    geodesics: _Doubles,
    rule: tuple[_Doubles, _Doubles],
) -> _Doubles: ...
def arrange_landmarks(
    run: Run,
    dissimilarity: Dissimilarity,
    landmarks: _Labels,
    rule: tuple[bool, float] | None,
    dimensions: int,
    stop: tuple[int, float],
) -> tuple[_Doubles, float, int, bool]: ...
def place_near_landmarks(
    run: Run,
    dissimilarity: Dissimilarity,
    landmarks: _Labels,
    map: _Doubles,
    rule: tuple[bool, float],
) -> _Doubles: ...
def map_agreement(
    run: Run, dissimilarity: Dissimilarity, rows: _Labels, map: _Doubles, cutoff: float
) -> dict[str, float]: ...
def map_intrusion(
    run: Run, dissimilarity: Dissimilarity, rows: _Labels, map: _Doubles, count: int
) -> float: ...
def dissimilarities_among(run: Run, dissimilarity: Dissimilarity, rows: _Labels) -> _Doubles: ...

# network.rs

def train_network(
    run: Run,
    shapes: Sequence[tuple[int, int, bool]],
    parameters: _Doubles,
    inputs: _Floats,
    targets: _Floats,
    stop: tuple[int, float],
) -> tuple[_Doubles, float, int, bool]: ...
def apply_network(
    run: Run, shapes: Sequence[tuple[int, int, bool]], parameters: _Doubles, inputs: _Floats
) -> _Doubles: ...

# mixture.rs

@type_check_only
class _Mixture(TypedDict):
    weights: _Doubles
    means: _Doubles
    covariances: _Doubles
    factors: _Doubles
    labels: _Labels
    history: list[float]
    converged: bool

def fit_mixture(
    run: Run, x: _Floats, weights: _Doubles | None, options: MixtureOptions, parts: _Passes | None
) -> _Mixture: ...
def invert_positive(run: Run, matrices: _Doubles) -> _Doubles | None: ...
def ask_mixture(
    run: Run, x: _Floats, weights: _Doubles, means: _Doubles, factors: _Doubles, question: str
) -> NDArray[Any]: ...

# prototypes.rs

type _CodesAndNumbers = tuple[NDArray[np.uint32], _Doubles]

@type_check_only
class _Prototypes(TypedDict):
    modes: NDArray[np.uint32]
    centres: _Doubles
    gamma: float
    labels: _Labels
    inertia: float
    iterations: int
    converged: bool
    searched_rows: int

def factorize(run: Run, keys: NDArray[np.uint64]) -> tuple[NDArray[np.uint32], list[list[int]]]: ...
def fit_prototypes(
    run: Run,
    columns: _CodesAndNumbers,
    weights: _Doubles | None,
    options: PrototypeOptions,
    parts: _Passes | None,
) -> _Prototypes: ...
def nearest_prototypes(
    run: Run, columns: _CodesAndNumbers, centres: _CodesAndNumbers, gamma: float
) -> tuple[_Labels, _Doubles]: ...

# pca.rs

@type_check_only
class _Components(TypedDict):
    mean: _Doubles
    axes: _Doubles
    squares: _Doubles
    total: float
    weight: float
    solver: str

def fit_pca(
    run: Run,
    x: _Floats,
    weights: _Doubles | None,
    count: int | None,
    share: float,
    iterate: bool | None,
    parts: _Passes | None,
) -> _Components: ...

# medoids.rs

def fit_medoids(
    run: Run,
    dissimilarity: Dissimilarity,
    weights: _Doubles | None,
    clusters: int,
    starts: int,
    sample_size: int | None,
) -> tuple[_Labels, _Labels, float, int]: ...

# scores.rs

def calinski_harabasz(run: Run, x: _Floats, labels: _Labels) -> float: ...
def davies_bouldin(run: Run, x: _Floats, labels: _Labels) -> float: ...
def silhouettes(run: Run, dissimilarity: Dissimilarity, labels: _Labels) -> _Doubles: ...

# scaling.rs

def measure_columns(
    run: Run, x: _Floats, weights: _Doubles | None, method: str, parts: _Passes | None
) -> tuple[_Doubles, _Doubles]: ...
def whitening(
    run: Run,
    x: _Floats,
    weights: _Doubles | None,
    means: _Doubles,
    deviations: _Doubles,
    parts: _Passes | None,
) -> tuple[_Doubles, _Doubles]: ...
def scale_columns(
    run: Run, x: _Floats, centres: _Doubles, spreads: _Doubles, undo: bool
) -> _Floats: ...
def project(
    run: Run, x: _Floats, before: _Doubles, factors: _Doubles, after: _Doubles
) -> _Floats: ...

# supervised.rs

type _Indices = NDArray[np.uintp]

@type_check_only
class _Stepwise(TypedDict):
    steps: list[tuple[int, bool, float, float, float]]
    chosen: list[int]
    slopes: _Doubles
    intercept: float

@type_check_only
class _ClusterRegression(TypedDict):
    centres: _Doubles
    weights: _Doubles
    slopes: _Doubles
    intercepts: _Doubles
    labels: _Labels
    searched_rows: int

def fit_stepwise(
    run: Run, x: _Floats, y: _Doubles, rules: tuple[bool, float, float, int]
) -> _Stepwise: ...
def select_features(
    run: Run, x: _Floats, y: _Doubles, classes: bool, count: int, effort: tuple[int, int]
) -> tuple[list[int], float, list[float]]: ...
def predict_locally(
    run: Run,
    known: tuple[_Doubles, _Doubles],
    queries: _Doubles,
    members: _Indices,
    weights: _Doubles,
    ridges: Sequence[float],
) -> _Doubles: ...
def fit_cluster_regression(
    run: Run, x: _Floats, y: _Doubles, count: int, effort: tuple[int, int]
) -> _ClusterRegression: ...
def nearest_weighted(run: Run, x: _Floats, centres: _Doubles, weights: _Doubles) -> _Labels: ...
def gauged(run: Run, columns: list[_Doubles], affine: list[tuple[float, float]]) -> _Floats: ...
def isolation(
    run: Run, x: _Floats, drawn: _Floats, size: int, owners: _Labels
) -> tuple[_Doubles, _Labels]: ...
def blame(run: Run, x: _Floats, others: _Floats, near: _Indices, owners: _Labels) -> _Labels: ...
def trimmed_fit(
    run: Run, x: _Doubles, floors: _Doubles, regress: bool, count: int, effort: tuple[int, int]
) -> _Doubles: ...

# tree.rs

def linkage(run: Run, dissimilarity: Dissimilarity, method: str) -> _Doubles: ...
def diana(run: Run, dissimilarity: Dissimilarity) -> _Doubles: ...
def cophenetic_correlation(run: Run, merges: _Doubles, dissimilarity: Dissimilarity) -> float: ...
def check_tree(run: Run, merges: _Doubles) -> None: ...
def cut_tree_into(run: Run, merges: _Doubles, clusters: int) -> _Labels: ...
def cut_tree_at(run: Run, merges: _Doubles, height: float) -> _Labels: ...
def tree_starts(run: Run, merges: _Doubles) -> NDArray[np.intp]: ...
def tree_newick(run: Run, merges: _Doubles, names: Sequence[str] | None) -> str: ...

# parts.rs

def answer_pass(
    run: Run,
    name: str,
    request: bytes,
    x: _Floats,
    weights: _Doubles | None,
    codes: NDArray[np.uint32] | None,
) -> bytes: ...
def merge_answers(name: str, request: bytes, earlier: bytes, later: bytes) -> bytes: ...
def summarise(
    run: Run, x: _Floats, weights: _Doubles | None, size: int, metric: str
) -> tuple[_Floats, _Doubles]: ...
