"""The workers of a Dask cluster, as somewhere to run the tasks of a pass."""

import time
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import Any

_CONNECT_SECONDS = 5
_EMPTY_SECONDS = 15
"""How long a cluster may be without workers, as it is while one restarts."""
_MUST_MATCH = ("covey", "polars")


class Workers:
    """A `dask.distributed` client, or the address of a scheduler to connect to on first use."""

    def __init__(self, cluster: Any) -> None:
        if not isinstance(cluster, str) and not hasattr(cluster, "scheduler_info"):
            raise TypeError(f"dask must be a Client or a scheduler's address, not {cluster!r}")
        self.given = cluster
        self._client = cluster if hasattr(cluster, "submit") else None

    @property
    def client(self) -> Any:
        """The connected client."""
        if self._client is None:
            try:
                from distributed import Client
            except ImportError:
                raise ImportError(
                    'dask needs its extra: run pip install ".[dask]" in covey\'s source folder'
                ) from None
            try:
                self._client = Client(self.given, timeout=_CONNECT_SECONDS, set_as_default=False)
            except (OSError, ValueError) as error:
                raise ConnectionError(
                    f"cannot reach the Dask scheduler at {self.given}: {error}"
                ) from None
        if self._client.status != "running":
            raise ConnectionError(f"the Dask client is {self._client.status}; connect a new one")
        return self._client

    def close(self) -> None:
        """End a connection that this object opened."""
        if self._client not in (None, self.given):
            self._client.close()
            self._client = None

    def roster(self) -> dict[str, dict[str, Any]]:
        """What the scheduler knows of each worker, once all have proved to match this process."""

        # Local, so that it travels as code to a worker that has no covey at all.
        def versions(names: tuple[str, ...]) -> dict[str, str]:
            found = dict.fromkeys(names, "missing")
            for name in names:
                with suppress(ImportError):
                    found[name] = import_module(name).__version__
            return found

        workers = self._present()
        ours = versions(_MUST_MATCH)
        for address, theirs in self.client.run(versions, _MUST_MATCH, on_error="ignore").items():
            for name in _MUST_MATCH:
                if theirs[name] != ours[name]:
                    raise ValueError(
                        f"{name} is {theirs[name]} on the Dask worker {address}, and {ours[name]} "
                        "here; install the same version everywhere"
                    )
        return workers

    def submit(self, task: Callable[..., Any], *inputs: Any, near: str | None = None) -> Any:
        """A future of `task(*inputs)`. If its worker dies, the scheduler runs it on another."""
        place = {"workers": [near], "allow_other_workers": True} if near else {}
        return self.client.submit(task, *inputs, pure=False, **place)

    def result(self, future: Any) -> Any:
        """Wait for a task, but not for a cluster that has lost its workers or its scheduler."""
        from distributed import CancelledError, KilledWorker

        while True:
            try:
                return future.result(timeout=1)
            except TimeoutError:
                if future.status == "error":
                    raise
                self._present()
            except CancelledError as error:
                raise ConnectionError(f"the Dask scheduler dropped the work: {error}") from None
            except KilledWorker:
                raise MemoryError(
                    "every Dask worker that took one part of the table died, most likely for lack "
                    "of memory; give the workers more, or fewer threads"
                ) from None

    def _present(self) -> dict[str, dict[str, Any]]:
        deadline = time.monotonic() + _EMPTY_SECONDS
        while not (workers := self.client.scheduler_info(n_workers=-1).get("workers")):
            if time.monotonic() > deadline:
                raise ConnectionError(
                    f"the Dask scheduler has had no workers for {_EMPTY_SECONDS} seconds; start "
                    "one with: dask worker ADDRESS"
                )
            time.sleep(0.1)
        return dict(sorted(workers.items()))
