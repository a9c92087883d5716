"""Write reference.md from the docstrings: `make reference`."""

import inspect
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import covey
from covey.estimator import Estimator

PAGE = Path(__file__).with_suffix(".md")
INTRODUCTION = """\
# API reference

`make reference` writes this page from the docstrings, which `help()` also shows.
[Rules for every estimator](estimators.md) says what a table may be. Besides the members listed
here, every estimator has `get_params`, `set_params`, `save(path)` and `n_features_in_`; a
clusterer has `labels_` and `fit_predict`; and one with `transform` has `fit_transform` and
`get_feature_names_out`."""
# The heading for each subpackage; "" stands for the rest.
TOPICS = {
    "job": "The job",
    "partition": "Partitions",
    "hierarchy": "Trees",
    "dissimilarity": "Distances",
    "embed": "Embeddings",
    "supervised": "Prediction and selection",
    "metrics": "Metrics",
    "plot": "Plots",
    "": "Tables, settings and errors",
}
COMMON = {*dir(Estimator), "labels_", "fit_predict", "fit_transform", "get_feature_names_out"}
FOR_THE_COMMAND = {"added", "clusters_of", "facts", "labelling", "place_of", "view"}
SECTIONS = {"Args": "Argument", "Attributes": "Attribute", "Raises": "Error", "Warns": "Warning"}


def page() -> str:
    topics: dict[str, dict[str, Any]] = {title: {} for title in TOPICS.values()}
    for name, value in sorted(public(), key=lambda pair: (pair[0].lower(), pair[0].swapcase())):
        topics[TOPICS.get(value.__module__.split(".")[1], TOPICS[""])][name] = value
    contents = [(title, links(entries)) for title, entries in topics.items()]
    blocks = [INTRODUCTION, table("Topic", contents, "Names")]
    for title, entries in topics.items():
        blocks.append(f"## {title}")
        for name, value in entries.items():
            blocks += entry(name, value)
    return "\n\n".join(blocks) + "\n"


def links(names: Iterable[str]) -> str:
    """Of names that differ only in case, the first has the anchor and the other follows it."""
    anchors: dict[str, str] = {}
    for name in names:
        anchors.setdefault(name.lower().replace(".", ""), name.rpartition(".")[2])
    return ", ".join(f"[`{name}`](#{anchor})" for anchor, name in anchors.items())


def public() -> Iterator[tuple[str, Any]]:
    for name in covey.__all__:
        if inspect.ismodule(value := getattr(covey, name)):
            yield from ((f"{name}.{inner}", getattr(value, inner)) for inner in value.__all__)
        elif callable(value):
            yield name, value


def entry(name: str, value: Any) -> Iterator[str]:
    yield f"### {name}"
    is_error = inspect.isclass(value) and issubclass(value, Exception)
    # A class whose constructor takes private fields is a result, which users do not make.
    if not is_error and not re.search(r"[(\s]_", call := f"covey.{name}{signature(value)}"):
        yield f"```text\n{wrapped(call)}\n```"
    prose, prompt, example = inspect.getdoc(value).partition("\n\n>>>")
    for paragraph in prose.split("\n\n"):
        title, _, body = paragraph.partition(":\n")
        if title in SECTIONS:
            items = (re.split(r":\s", item, maxsplit=1) for item in re.split(r"\n {4}(?=\S)", body))
            yield table(SECTIONS[title], [(quoted(names), text) for names, text in items])
        elif title == "Returns":
            yield f"**Returns.** {' '.join(body.split())}"
        else:
            yield paragraph
    if inspect.isclass(value) and (rows := list(members(value))):
        yield table("Member", rows)
    if prompt:
        yield f"```pycon\n>>>{example}\n```"


def members(cls: type) -> Iterator[tuple[str, str]]:
    hidden = COMMON | FOR_THE_COMMAND if issubclass(cls, Estimator) else FOR_THE_COMMAND
    for name, member in inspect.getmembers(cls):
        summary = (inspect.getdoc(member) or "").split("\n\n")[0]
        if name.startswith("_") or name in hidden or re.search(rf" {name}[:,] ", cls.__doc__):
            continue
        if inspect.isfunction(member):
            yield f"`{name}{signature(member)}`", summary
        elif isinstance(member, property | cached_property):
            yield f"`{name}`", summary


def signature(function: Any) -> str:
    parameters = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return str(inspect.Signature(bare)).replace("'", '"')


def wrapped(call: str) -> str:
    """`call` on lines of under 100 characters, broken between arguments."""
    return "\n    ".join(line.strip() for line in re.findall(r".{1,92}(?:, |$)", call))


def quoted(names: str) -> str:
    return ", ".join(f"`{name.strip()}`" for name in names.split(","))


def table(first: str, rows: list[tuple[str, str]], second: str = "Meaning") -> str:
    lines = [f"| {name} | {' '.join(text.replace('|', '&#124;').split())} |" for name, text in rows]
    return "\n".join([f"| {first} | {second} |", "|---|---|", *lines])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
