"""Model files."""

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


def rewrite(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members["model.json"])
    change(manifest, members)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"model.json": json.dumps(manifest)}).items():
            archive.writestr(name, content)


def test_the_same_model_gives_the_same_bytes(saved, tmp_path):
    covey.load(saved).save(tmp_path / "again.covey")
    assert (tmp_path / "again.covey").read_bytes() == saved.read_bytes()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda manifest, _: manifest.update(version=99), "version 99.*upgrade"),
        (lambda manifest, _: manifest["model"].update(type="os.system"), "no 'os.system'"),
        (lambda manifest, _: manifest["model"]["value"].update(predict=1), "overwrites a method"),
        (lambda manifest, _: manifest.update(model=[1]), "no model"),
        (lambda _, members: members.pop("0.npy"), "0.npy"),
        (lambda _, members: members.update({"0.npy": members["0.npy"][:-8]}), "not as long"),
    ],
)
def test_a_foreign_or_damaged_file_is_named(saved, change, cause):
    rewrite(saved, change)
    with pytest.raises(ValueError, match=f"model.covey.*{cause}"):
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
