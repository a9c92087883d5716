"""Model files."""

import io
import json
import zipfile
from contextlib import suppress

import numpy as np
import pytest

import covey
from covey.atomic import replacing
from samples import blobs


@pytest.fixture
def saved(tmp_path):
    path = tmp_path / "model.covey"
    covey.KMeans(3).fit(blobs(30)).save(path)
    return path


def rewrite(path, change, *, record=True):
    """Edit a file and, as a faulty writer would, `record` the checksums of the result."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    original, checksums = members["model.json"], members.pop("checksums.json")
    change(manifest := json.loads(original), members)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, json.dumps(manifest) if content is original else content)
        anew = json.dumps({member.filename: member.CRC for member in archive.infolist()})
        archive.writestr("checksums.json", anew if record else checksums)


def npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def test_the_same_model_gives_the_same_bytes(saved, tmp_path):
    covey.load(saved).save(tmp_path / "again.covey")
    assert (tmp_path / "again.covey").read_bytes() == saved.read_bytes()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda manifest, _: manifest.update(version=99), "version 99.*upgrade"),
        (lambda _, members: members.update({"model.json": "[" * 100_000}), "overflow|Expecting"),
        (lambda _, members: members.pop("model.json"), "another program"),
        (lambda manifest, _: manifest["model"].update(type="os.system"), "no 'os.system'"),
        (lambda manifest, _: manifest["model"]["value"].update(predict=1), "overwrites a method"),
        (lambda manifest, _: manifest.update(model=[1]), "no model"),
        (lambda _, members: members.pop("0.npy"), "0.npy"),
        (lambda _, members: members.update({"0.npy": members["0.npy"][:-8]}), "not as long"),
    ],
)
def test_a_foreign_or_damaged_file_is_named(saved, change, cause):
    rewrite(saved, change)
    with pytest.raises(ValueError, match=f"model.covey.*({cause})"):
        covey.load(saved)


@pytest.mark.parametrize(
    ("change", "member"),
    [
        (lambda manifest, _: manifest["model"]["value"].pop("cluster_centers_"), "model.json"),
        (lambda manifest, _: manifest["model"]["value"].update(inertia_="low"), "model.json"),
        (lambda _, members: members.update({"0.npy": npy(np.zeros((2, 7)))}), "0.npy"),
    ],
)
def test_an_edit_is_refused_at_load(saved, change, member):
    rewrite(saved, lambda *_: None, record=False)
    assert covey.load(saved).n_clusters == 3
    rewrite(saved, change, record=False)
    with pytest.raises(ValueError, match=f"model.covey.*{member} has changed"):
        covey.load(saved)


def test_an_oversized_file_is_refused(saved, monkeypatch):
    with covey.config(memory_limit=500), pytest.raises(ValueError, match=r"covey.*memory_limit"):
        covey.load(saved)
    monkeypatch.setattr("covey.storage._LARGEST_MANIFEST", 100)
    with pytest.raises(ValueError, match=r"model\.covey.*model\.json is larger"):
        covey.load(saved)


def test_any_damage_is_noticed_or_harmless(saved):
    whole, centres = saved.read_bytes(), covey.load(saved).cluster_centers_
    for position in range(0, len(whole), 7):
        flipped = whole[:position] + bytes([whole[position] ^ 0x55]) + whole[position + 1 :]
        for content in (whole[:position], flipped):
            saved.write_bytes(content)
            with suppress(ValueError):
                assert (covey.load(saved).cluster_centers_ == centres).all()


def test_a_failed_write_leaves_the_old_file(saved):
    before = saved.read_bytes()
    with pytest.raises(KeyboardInterrupt), replacing(saved) as stream:
        stream.write(b"half")
        raise KeyboardInterrupt
    with pytest.raises(TypeError, match="stores no code"):
        covey.KMeans(2, init=lambda x, k, random_state: x[:k]).fit(blobs()).save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"nowhere.model\.covey"):
        covey.Scaler().fit(blobs()).save(tmp_path / "nowhere" / "model.covey")


def test_a_model_seeded_by_a_generator_can_be_saved(tmp_path):
    model = covey.KMeans(3, random_state=np.random.RandomState(0)).fit(blobs())
    model.save(tmp_path / "model.covey")
    assert covey.load(tmp_path / "model.covey").inertia_ == model.inertia_
