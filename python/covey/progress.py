"""The progress bar that long calls draw on stderr."""

import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress


class ProgressBar:
    """Appears when the core first reports, which it does only after two seconds of work."""

    def __init__(self, title: str, wanted: bool | None) -> None:
        self._title = title
        self._wanted = wanted
        self._display: Progress | None = None

    def show(self, done: float | None) -> None:
        """Draw the share that is done, or clear the bar when the call ends with `None`."""
        if done is None:
            if self._display is not None:
                self._display.stop()
                self._display = None
            return
        if self._display is None:
            if not (_is_watched() if self._wanted is None else self._wanted):
                return
            self._display = self._open()
        self._display.update(self._display.task_ids[0], completed=done, refresh=True)

    def _open(self) -> Progress:
        from rich.console import Console
        from rich.progress import Progress

        display = Progress(
            console=Console(stderr=True, force_terminal=self._wanted),
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        display.add_task(self._title, total=1.0)
        display.start()
        return display


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
