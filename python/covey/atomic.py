"""Writing a file so that it appears whole or not at all."""

import os
import secrets
import shutil
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(path: str | os.PathLike[str], *, large: bool = False) -> Iterator[BinaryIO]:
    """A file to write, which takes the place of `path` only if the block succeeds."""
    target = Path(path).expanduser()
    if target.exists() and not target.is_file():
        # A pipe or device has nothing to lose and must not be replaced; a folder fails here.
        with target.open("wb") as stream:
            yield stream
        return
    target = target.resolve()
    draft = target.with_name(f".covey-{secrets.token_hex(8)}.part")
    try:
        with draft.open("xb") as stream:
            if target.exists():
                shutil.copymode(target, draft)
            with _syncing(stream) if large else nullcontext():
                yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    except OSError as error:
        if error.errno is None or error.filename not in (None, str(draft)):
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _syncing(stream: BinaryIO) -> Iterator[None]:
    """Let the disk work while the block does, so that the last sync has little to wait for."""
    done = threading.Event()

    def keep_up() -> None:
        while not done.wait(0.05):
            os.fsync(stream.fileno())

    with ThreadPoolExecutor(1) as pool:
        try:
            synced = pool.submit(keep_up)
            yield
        finally:
            done.set()
    synced.result()  # the system reports a failed write only once
