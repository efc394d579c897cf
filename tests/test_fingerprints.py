import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from gaeor_mm import apis
from gaeor_mm.scans.fingerprints import LENGTH, Index, fingerprint, fingerprint_of, same_picture


@given(st.sampled_from([None, *Image.Transpose]), st.floats(0.6, 2), st.integers(50, 95))
def test_a_copy_is_known_and_no_other_leaf(collection, tmp_path_factory, turn, zoom, quality):
    paths = sorted(map(str, collection.rglob("*.png")))
    copy, image = tmp_path_factory.mktemp("copy") / "copy.jpg", Image.open(paths[quality % 42])
    image = image if turn is None else image.transpose(turn)
    image.resize((round(160 * zoom),) * 2).save(copy, quality=quality)
    index = Index(np.array([fingerprint(path) for path in paths]))
    assert next(index.copies(fingerprint(str(copy))[None])) == [quality % 42]


@pytest.mark.parametrize("few", [0, 100])
def test_the_index_finds_what_comparing_every_way_finds(few, monkeypatch):
    monkeypatch.setattr("gaeor_mm.scans.fingerprints._FEW", few)
    rng = np.random.default_rng(0)
    pictures = [Image.fromarray(rng.integers(256, size=(9, 9), dtype=np.uint8)) for _ in range(20)]
    copies = [picture.transpose(int(rng.integers(7))) for picture in pictures[::2]]
    numbers = same_picture(np.array([fingerprint_of(picture) for picture in pictures + copies]))
    assert len(set(numbers)) == 20 and numbers[20:].tolist() == numbers[:20:2].tolist()


def test_blank_pictures_differ_by_their_brightness():
    blanks = [Image.new("L", (9, 9), grey) for grey in (0, 0, 128, 255, 255)]
    assert len(set(same_picture(np.array([*map(fingerprint_of, blanks)])))) == 3


def test_many_equal_pictures_cost_no_more_than_one():
    assert not same_picture(np.ones((100_000, LENGTH), np.float16)).any()


@pytest.mark.parametrize(
    ("name", "copies"), [("soylocal66", 0), ("soyglobal83", 0), ("coca/labels.csv", 5)]
)
def test_real_leaves_that_look_alike_are_not_copies(name, copies, real_data):
    """Five of coca's files are there twice, byte for byte, under two labels."""
    findings = apis.check(real_data / name)
    assert len(findings.pictures) - len(set(findings.pictures.values())) == copies
