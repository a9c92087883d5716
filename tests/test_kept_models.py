"""Files that a release saved open, whole, in every later one."""

import json
import re
import zipfile

import pytest

import covey
from covey.storage import FORMAT_VERSION, Storable
from kept_models import FOLDER, KINDS, answers

FILES = sorted(FOLDER.glob("*/*.covey"))


def attributes(value):
    """The class and name of every attribute that a file of `value` would hold."""
    if isinstance(value, Storable):
        state = value._state()
        return {(type(value).__name__, name) for name in state} | attributes(state)
    if isinstance(value, dict | list | tuple):
        items = value.values() if isinstance(value, dict) else value
        return set().union(*map(attributes, items))
    return set()


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_kept_file_answers_as_it_did_and_lacks_nothing(path):
    make, table = KINDS[path.stem]
    model, kept = covey.load(path), json.loads(path.with_suffix(".json").read_text())
    found = answers(model, table)
    assert kept
    for name, values in kept.items():
        rounded = isinstance(values[0], float)
        assert found[name] == (pytest.approx(values, 1e-4, 1e-4) if rounded else values), name
    assert attributes(model) == attributes(make())


def test_every_class_that_a_file_can_hold_is_kept():
    current = FOLDER / f"v{FORMAT_VERSION}"
    assert {path.stem for path in current.glob("*.covey")} == set(KINDS)
    kept = set()
    for path in current.glob("*.covey"):
        with zipfile.ZipFile(path) as archive:
            kept.update(re.findall(r'"type": "(\w+)"', archive.read("model.json").decode()))
    for name in dir(covey):
        getattr(covey, name)  # a class registers when its module loads
    concrete = {name for name, cls in Storable._kinds.items() if not cls.__subclasses__()}
    assert concrete - kept == set()
