"""The result of hierarchical clustering."""

import os
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from covey import _core, arguments, storage
from covey.dissimilarity import MetricLike, measure
from covey.dissimilarity.intake import FittedMetric, as_flat, may_be_distances
from covey.settings import start_run
from covey.table import Labels, Table, TableLike
from covey.text import figure


class Tree(storage.Storable):
    """A hierarchy of clusters. `np.asarray(tree)` is SciPy's linkage matrix.

    Args:
        merges: A linkage matrix. Nodes `0` to `n - 1` are the rows of the table. Row `i` of the
            matrix makes node `n + i`: it holds two earlier nodes, the height at which they
            join, and the number of leaves under them.

    Attributes:
        method: The linkage that built it, or `"diana"`; `None` for a given matrix.

    >>> tree = Tree([[0, 1, 2.0, 2], [2, 3, 8.0, 3]])
    >>> tree.cut(2).tolist(), tree.to_newick(["a", "b", "c d"])
    ([0, 0, 1], "('c d':8.0,(a:2.0,b:2.0):6.0);")
    """

    method: str | None = None
    _metric: FittedMetric | None = None

    def __init__(self, merges: ArrayLike) -> None:
        self._merges = np.array(merges, dtype=np.float64, order="C")
        if self._merges.ndim != 2 or self._merges.shape[1] != 4:
            raise ValueError(f"a linkage matrix has 4 columns, not shape {self._merges.shape}")
        _core.check_tree(start_run("Tree"), self._merges)

    @classmethod
    def _built(cls, merges: NDArray[np.float64], method: str, metric: FittedMetric) -> Self:
        """A tree that takes over the core's matrix, which needs no copy and no check."""
        tree = cls.__new__(cls)
        tree._merges, tree.method, tree._metric = merges, method, metric
        return tree

    @property
    def n_leaves(self) -> int:
        """The number of rows that were clustered."""
        return len(self._merges) + 1

    @property
    def heights(self) -> NDArray[np.float64]:
        """The height of each merge, in the order of merging."""
        return self._merges[:, 2].copy()

    def cut(self, n_clusters: int | None = None, *, height: float | None = None) -> Labels:
        """Each row's cluster, numbered from the largest down. Give one of the two arguments.

        Args:
            n_clusters: Undo the last merges until exactly this many clusters are left.
            height: Keep the largest subtrees that have no merge above this.
        """
        if (n_clusters is None) == (height is None):
            raise ValueError("cut needs exactly one of n_clusters and height")
        run = start_run("cut")
        if height is not None:
            return _core.cut_tree_at(run, self._merges, arguments.number("height", height, least=0))
        return _core.cut_tree_into(run, self._merges, arguments.count("n_clusters", n_clusters))

    def leaves(self) -> NDArray[np.int32]:
        """The rows from left to right, as a dendrogram shows them."""
        order = np.empty(self.n_leaves, np.int32)
        order[self._starts()[: self.n_leaves]] = np.arange(self.n_leaves)
        return order

    def cophenetic_correlation(
        self,
        x: TableLike,
        metric: MetricLike | None = None,
        *,
        p: float | None = None,
        VI: Any = None,
    ) -> float:
        """How closely the heights at which rows join follow their dissimilarities; at best 1.

        It is NaN if either is the same for all pairs. Every pair is measured, with no matrix.

        Args:
            x: The rows that were clustered, or their dissimilarities.
            metric: As for `linkage`, like `p` and `VI`. By default, the tree's own, unless
                `x` has the form of a matrix of dissimilarities.
        """
        fitted = self._metric
        if metric is not None or p is not None or VI is not None:
            found = measure(x, metric or "auto", {"p": p, "VI": VI})
        elif as_flat(x) is not None or may_be_distances(x := Table(x)):
            found = measure(x, "precomputed")
        elif fitted is None or fitted.name == "precomputed":
            found = measure(x)
        else:
            found = fitted.compare(Table(x, fitted.schema, "the tree"))
        return _core.cophenetic_correlation(start_run("cophenetic"), self._merges, found)

    def to_newick(self, names: Iterable[object] | None = None) -> str:
        """The tree as Newick text, in which a branch is as long as its ends' heights differ.

        Args:
            names: One for each row, quoted where Newick needs it. By default, the rows' numbers.
        """
        texts = None if names is None else [str(name) for name in self._one_each(names)]
        return _core.tree_newick(start_run("to_newick"), self._merges, texts)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the tree to a file that `covey.load` opens."""
        storage.save(self, path)

    def _starts(self) -> NDArray[np.intp]:
        """For each node, how many leaves stand to the left of it."""
        return _core.tree_starts(start_run("leaves"), self._merges)

    def _one_each(self, names: Iterable[object]) -> list[object]:
        if isinstance(names, str | bytes) or not isinstance(names, Iterable):
            raise TypeError(f"names must be a list with a name for each row, not {names!r}")
        listed = ["" if name is None else name for name in names]
        if len(listed) != self.n_leaves:
            raise ValueError(f"names has {len(listed):,} entries for {self.n_leaves:,} leaves")
        return listed

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        # A copy unless one is refused, so that a caller who edits the matrix leaves the tree whole.
        return np.array(self._merges, dtype=dtype, copy=copy is not False)

    def __repr__(self) -> str:
        height = figure(self._merges[:, 2].max(initial=0))
        method = f" by {self.method}" if self.method else ""
        return f"<Tree of {self.n_leaves:,} leaves{method}, height {height}>"
