"""Model files: a zip of versioned JSON and `.npy` arrays. Loading runs no code from the file."""

import json
import math
import os
import sys
import zipfile
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

import covey
from covey.atomic import replacing
from covey.settings import start_run

FORMAT_VERSION = 1
_MANIFEST = "model.json"
_RECORD = "checksums.json"
_LARGEST_MANIFEST = 256 * 2**20
_FRAME_TYPES = (
    "Boolean String Float32 Float64 Int8 Int16 Int32 Int64 UInt8 UInt16 UInt32 UInt64".split()  # noqa: SIM905
)


class Storable:
    """A class whose instances can stand in a model file, as the attributes in `_state`."""

    _kinds: ClassVar[dict[str, type[Storable]]] = {}

    def __init_subclass__(cls) -> None:
        if cls.__module__.startswith("covey."):
            Storable._kinds[cls.__name__] = cls

    def _state(self) -> dict[str, Any]:
        return vars(self)


def save(model: Storable, path: str | os.PathLike[str]) -> None:
    """Write `model` to `path`, whole or not at all. Equal models give equal bytes."""
    arrays: list[NDArray[Any]] = []
    manifest = {"format": "covey", "version": FORMAT_VERSION, "model": _encode(model, arrays)}
    with replacing(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(manifest, allow_nan=False))
        for number, array in enumerate(arrays):
            with archive.open(zipfile.ZipInfo(f"{number}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, version=(1, 0), allow_pickle=False)
        archive.writestr(zipfile.ZipInfo(_RECORD), json.dumps(_checksums(archive)))


def load(path: str | os.PathLike[str]) -> Any:
    """Open whatever `save` wrote.

    Raises:
        ValueError: If the file is damaged or edited, is no model file, or comes from a newer covey.
    """
    with Path(path).expanduser().open("rb") as stream:
        try:
            with zipfile.ZipFile(stream) as archive:
                model = _decode(_read_manifest(archive)["model"], archive)
            if not isinstance(model, Storable):
                raise ValueError("it holds no model")
        except Exception as error:  # zip, JSON and .npy each have many ways to fail
            raise ValueError(f"cannot load {os.fspath(path)} as a covey model: {error}") from error
    return model


def _read_manifest(archive: zipfile.ZipFile) -> Any:
    if _MANIFEST not in archive.namelist():
        raise ValueError("another program wrote it")
    for member in archive.infolist():
        if member.filename in (_MANIFEST, _RECORD) and member.file_size > _LARGEST_MANIFEST:
            raise ValueError(f"{member.filename} is larger than {_LARGEST_MANIFEST // 2**20} MiB")
    if sum(member.file_size for member in archive.infolist()) > start_run("").memory_limit:
        raise ValueError("it unpacks to more than memory_limit")
    manifest = json.loads(archive.read(_MANIFEST))
    if manifest["format"] != "covey":
        raise ValueError("another program wrote it")
    if manifest["version"] > FORMAT_VERSION:
        raise ValueError(
            f"it has format version {manifest['version']}, and this release reads up to "
            f"{FORMAT_VERSION}; upgrade covey"
        )
    # The zip's own checksums follow an edit, which would show only in later, wrong answers.
    recorded, found = json.loads(archive.read(_RECORD)), _checksums(archive)
    if changed := [name for name in recorded | found if recorded.get(name) != found.get(name)]:
        raise ValueError(f"{changed[0]} has changed since it was saved")
    return manifest


def _checksums(archive: zipfile.ZipFile) -> dict[str, int]:
    return {it.filename: it.CRC for it in archive.infolist() if it.filename != _RECORD}


def _encode(value: Any, arrays: list[NDArray[Any]]) -> Any:
    """Plain JSON where JSON has the type, and otherwise an object whose `type` says which."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"type": "float", "value": str(value)}
    if isinstance(value, bool | int | float | str | None):
        return value
    if isinstance(value, list):
        return [_encode(item, arrays) for item in value]
    if isinstance(value, tuple):
        return {"type": "tuple", "value": _encode(list(value), arrays)}
    if isinstance(value, dict):
        return {"type": "dict", "value": _encode([list(pair) for pair in value.items()], arrays)}
    if isinstance(value, np.ndarray) and value.dtype == object:
        return {"type": "objects", "value": _encode(value.tolist(), arrays)}
    if isinstance(value, np.ndarray):
        arrays.append(value)
        return {"type": "array", "value": f"{len(arrays) - 1}.npy"}
    if isinstance(value, Storable) and Storable._kinds.get(type(value).__name__) is type(value):
        state = {name: _encode(item, arrays) for name, item in value._state().items()}
        return {"type": type(value).__name__, "value": state}
    polars = sys.modules.get("polars")
    if polars and isinstance(value, polars.DataFrame):
        return {"type": "frame", "value": _encode(value.get_columns(), arrays)}
    if polars and isinstance(value, polars.Series) and str(value.dtype) in _FRAME_TYPES:
        column = [value.name, str(value.dtype), value.to_list()]
        return {"type": "series", "value": _encode(column, arrays)}
    if polars and isinstance(value, polars.Series) and value.dtype.is_temporal():
        details = [getattr(value.dtype, name, None) for name in ("time_unit", "time_zone")]
        column = [value.to_physical(), type(value.dtype).__name__, *filter(None, details)]
        return {"type": "times", "value": _encode(column, arrays)}
    raise TypeError(f"a model file cannot hold a {type(value).__name__}; it stores no code")


def _decode(node: Any, archive: zipfile.ZipFile) -> Any:
    if isinstance(node, list):
        return [_decode(item, archive) for item in node]
    if not isinstance(node, dict):
        return node
    match node["type"], node["value"]:
        case "float", text:
            return float(text)
        case "tuple", items:
            return tuple(_decode(items, archive))
        case "dict", pairs:
            return dict(_decode(pairs, archive))
        case "objects", items:
            return np.array(_decode(items, archive), dtype=object)
        case "array", name:
            return _read_array(archive, name)
        case ("frame" | "series" | "times") as kind, parts:
            return _rebuild_polars(kind, _decode(parts, archive))
        case kind, state:
            return _rebuild(kind, {name: _decode(item, archive) for name, item in state.items()})


def _read_array(archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    with archive.open(name) as member:
        np.lib.format.read_magic(member)
        shape, _, dtype = np.lib.format.read_array_header_1_0(member)
        if math.prod(shape) * dtype.itemsize != archive.getinfo(name).file_size - member.tell():
            raise ValueError(f"{name} is not as long as its header says")
        member.seek(0)
        return np.lib.format.read_array(member, allow_pickle=False)


def _rebuild_polars(kind: str, parts: list[Any]) -> Any:
    import polars as pl

    try:
        if kind == "frame":
            return pl.DataFrame(parts)
        if kind == "times":
            counts, name, *details = parts
            types = {it.__name__: it for it in (pl.Date, pl.Datetime, pl.Duration, pl.Time)}
            return counts.cast(types[name](*details))
        name, dtype, values = parts
        return pl.Series(name, values, {text: getattr(pl, text) for text in _FRAME_TYPES}[dtype])
    except pl.exceptions.PolarsError as error:
        raise ValueError(str(error)) from error


def _rebuild(kind: str, state: dict[str, Any]) -> Storable:
    # A class registers when its module loads: try its own name before loading every module.
    for name in (kind, *dir(covey)):
        if kind not in Storable._kinds:
            getattr(covey, name, None)
    if kind not in Storable._kinds:
        raise ValueError(f"this release has no {kind!r}; upgrade covey")
    cls = Storable._kinds[kind]
    if any(callable(getattr(cls, name, None)) for name in state):
        raise ValueError(f"its {kind} overwrites a method")
    model = object.__new__(cls)
    vars(model).update(state)
    return model
