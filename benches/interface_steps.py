"""The programs that the interface cases run, each as a process: `interface_steps.py STEP NAME`.

Each prints its result last.
"""

import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import covey
from tables import groups

COLUMNS = [f"x{i}" for i in range(1, 11)]


def _fit(name: str, *arguments: Any, **settings: Any) -> Callable[[Any], Any]:
    return lambda x: partial(_fitted, getattr(covey, name)(*arguments, **settings), _response(x))


def _fitted(model: Any, y: Any, table: Any) -> Any:
    return model.fit(table, y > 0 if "Classifier" in type(model).__name__ else y)


def _call(name: str, *arguments: Any, **settings: Any) -> Callable[[Any], Any]:
    return lambda x: lambda table: getattr(covey, name)(table, *arguments, **settings)


def _score(name: str) -> Callable[[Any], Any]:
    return lambda x: partial(getattr(covey.metrics, name), labels=x.argmax(axis=1))


def _response(x: Any) -> Any:
    return np.sin(x[:, 0]) + x[:, 1] - x[:, 1].mean()


# Each call's rows, and what makes it from them: a function of the same rows in any form.
LINEAR = {
    "KMeans": (1_000_000, _fit("KMeans", 8)),
    "GeneticKMeans": (1_000_000, _fit("GeneticKMeans", 8)),
    "BisectingKMeans": (500_000, _fit("BisectingKMeans", 8)),
    "ThresholdKMeans": (100_000, _fit("ThresholdKMeans", 9.0)),
    "KMedoids": (400_000, _fit("KMedoids", 8)),
    "KModes": (100_000, _fit("KModes", 8)),
    "KPrototypes": (400_000, _fit("KPrototypes", 8)),
    "FuzzyCMeans": (200_000, _fit("FuzzyCMeans", 8, fuzziness=1.5)),
    "GaussianMixture": (200_000, _fit("GaussianMixture", 8)),
    "CompetitiveLearning": (200_000, _fit("CompetitiveLearning", 8)),
    "SelfOrganizingMap": (200_000, _fit("SelfOrganizingMap")),
    "PCA": (1_000_000, _fit("PCA", 2)),
    "NonlinearPCA": (100_000, _fit("NonlinearPCA", 2, hidden=6, tol=0.05)),
    "ClassicalMDS": (200_000, _fit("ClassicalMDS")),
    "Sammon": (100_000, _fit("Sammon")),
    "SPE": (100_000, _fit("SPE")),
    "Scaler": (1_000_000, _fit("Scaler")),
    "StepwiseRegression": (1_000_000, _fit("StepwiseRegression")),
    "GeneticFeatureSelector": (1_000_000, _fit("GeneticFeatureSelector", 3)),
    "GeneticClusterRegressor": (100_000, _fit("GeneticClusterRegressor", max_generations=10)),
    "ClusterClassifier": (500_000, lambda x: _fit("ClusterClassifier", covey.KMeans(8))(x)),
    "cluster": (500_000, _call("cluster", 8)),
    "outliers": (500_000, _call("outliers")),
    "validate": (
        100_000,
        lambda x: partial(covey.validate, covey.StepwiseRegression(), response=_response(x)),
    ),
    "predict": (1_000_000, lambda x: covey.KMeans(8).fit(x[:9999]).predict),
    "label": (1_000_000, lambda x: covey.cluster(x[:9999], 8).label),
    "dispersion": (1_000_000, _score("dispersion")),
    "davies_bouldin_score": (1_000_000, _score("davies_bouldin_score")),
}
OTHERS = {
    "Isomap": (3_000, _fit("Isomap", n_neighbors=10)),
    "LocalRegressor": (10_000, _fit("LocalRegressor")),
    "linkage": (10_000, _call("linkage")),
    "diana": (3_000, _call("diana")),
    "pdist": (3_000, _call("pdist")),
    "neighbors": (20_000, _call("neighbors", 5)),
    "silhouette_score": (10_000, _score("silhouette_score")),
}
CALLS = LINEAR | OTHERS


def forms(name: str) -> str:
    """The time of one call on an array, and on the other forms of a table as multiples of that."""
    import pandas as pd
    import polars as pl

    rows, make = CALLS[name]
    x = _rows(name, rows)
    call, frame = make(x), pl.DataFrame(x, schema=COLUMNS)
    with TemporaryDirectory() as folder:
        frame.write_parquet(path := Path(folder, "table.parquet"))
        tables = x, frame, pd.DataFrame(frame.to_numpy(), columns=COLUMNS), path
        array, polars, pandas, file = (_seconds(partial(call, table)) for table in tables)
    return (
        f"{rows}x{len(COLUMNS)} array {array * 1e3:,.1f} ms | polars {polars / array:.2f}x, "
        f"pandas {pandas / array:.2f}x {_goal(max(polars, pandas) / array, 1.5)}"
        f" | Parquet {file / array:.2f}x"
    )


def scaling(name: str) -> str:
    """What ten times the rows cost."""
    rows, make = LINEAR[name]
    x = _rows(name, rows)
    few, many = (_seconds(partial(make(part), part)) for part in (x[: rows // 10], x))
    return f"{many / few:.1f}x {_goal(many / few, 15)} | {many * 1e3:,.1f} ms for {rows} rows"


def _rows(name: str, rows: int) -> Any:
    x = groups(rows, len(COLUMNS), 8)
    return x.round() if name == "KModes" else x


def _goal(ratio: float, most: float) -> str:
    return f"(goal {most:g}x at most){' SHORT' * (ratio > most)}"


def _seconds(call: Callable[[], Any]) -> float:
    """The best of the runs in a tenth of a second, and of two if they are quick."""
    times: list[float] = []
    while sum(times) < 0.1 or (len(times) < 2 and sum(times) < 0.6):
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return min(times)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(globals()[sys.argv[1]](*sys.argv[2:]))
