from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from support import noise

from gaeor_mm import apis
from gaeor_mm.scans.fingerprints import (
    LENGTH,
    PRINT,
    Index,
    fingerprint,
    fingerprint_of,
    from_whole_prints,
    same_picture,
    with_leaves,
)
from gaeor_mm.scans.learned import Learned
from gaeor_mm.scans.splitting import with_split
from gaeor_mm.scans.surveys import survey


@pytest.fixture(scope="module")
def indexed(collection):
    paths = sorted(map(str, collection.rglob("*.png")))
    return paths, Index(np.array([survey(path).fingerprint for path in paths]))


@given(st.sampled_from([None, *Image.Transpose]), st.floats(0.6, 2), st.integers(50, 95))
def test_a_copy_is_known_and_no_other_leaf(indexed, tmp_path_factory, turn, zoom, quality):
    paths, index = indexed
    copy, image = tmp_path_factory.mktemp("copy") / "copy.jpg", Image.open(paths[quality % 42])
    image = image if turn is None else image.transpose(turn)
    image.resize((round(160 * zoom),) * 2).save(copy, quality=quality)
    assert next(index.copies(survey(str(copy)).fingerprint[None])) == [quality % 42]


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


def beside_a_ruler(path, half_width, lean=0.0):
    """A scan that is nearly all frame: a black bar, and one small leaf."""
    along = np.linspace(-1, 1, 60)
    side = half_width * (1 - along**2) * (1 + lean * along)
    outline = np.r_[90 * along + 1j * side, (90 * along - 1j * side)[::-1]] + 350 + 400j
    scan = Image.new("RGB", (620, 877), (250, 250, 250))
    scan.paste((25, 25, 25), (30, 50, 120, 825))
    ImageDraw.Draw(scan).polygon(list(zip(outline.real, outline.imag)), (60, 110, 45))
    path.parent.mkdir(parents=True, exist_ok=True)
    scan.save(path, quality=90)
    return str(path)


@pytest.fixture(scope="module")
def like_frames(tmp_path_factory):
    folder = tmp_path_factory.mktemp("frames")
    forms = [(36, 0.0), (38, 0.0), (36, 0.15), (38, 0.15)]
    return [beside_a_ruler(folder / f"class{n % 2}/{n}.jpg", *form) for n, form in enumerate(forms)]


def learned(paths):
    return Learned.from_json(Learned(np.array([survey(p).fingerprint for p in paths])).to_json())


def test_other_leaves_in_a_like_frame_are_not_copies(like_frames):
    assert len(set(same_picture(np.array([*map(fingerprint, like_frames)])))) == 1
    findings = apis.check(Path(like_frames[0]).parents[1])
    assert not findings.problems and len(set(findings.pictures.values())) == 4
    assert len(with_split(findings.catalog).split("test")) == 2
    model = learned(like_frames[:3])
    assert [model.places(path) for path in like_frames] == [[0], [1], [2], []]
    rows = np.array([findings.fingerprints[path] for path in like_frames])
    assert model.has_prints(rows).tolist() == [True, True, True, False]
    assert not model.unconfirmed.any()


@settings(max_examples=16)
@given(st.sampled_from([None, *Image.Transpose]), st.floats(0.5, 1.5), st.integers(50, 95))
def test_a_copy_in_a_like_frame_is_known(like_frames, tmp_path_factory, turn, zoom, quality):
    copy, image = tmp_path_factory.mktemp("copy") / "copy.jpg", Image.open(like_frames[quality % 4])
    image = image if turn is None else image.transpose(turn)
    image.resize([round(zoom * side) for side in image.size]).save(copy, quality=quality)
    assert learned(like_frames).places(str(copy))[0] == quality % 4


def test_a_copy_is_known_though_the_finder_misses_a_leaf_in_it(collection):
    image = Image.new("RGB", (320, 160))
    for place, path in enumerate(sorted(collection.rglob("*.png"))[:2]):
        image.paste(Image.open(path), (160 * place, 0))
    boxes = [(20, 10, 140, 150), (180, 10, 300, 150)]
    rows = [with_leaves(fingerprint_of(image), image, boxes[:count]) for count in range(3)]
    assert not same_picture(np.array(rows)).any()


def test_a_blank_frame_does_not_chain_its_small_seeds_together():
    rows = []
    for boxes in ([], [(400, 400, 408, 405)], [(400, 400, 405, 408)]):
        scan = Image.new("L", (620, 877), 250)
        for box in [(30, 50, 120, 825), *boxes]:
            scan.paste(25, box)
        rows.append(with_leaves(fingerprint_of(scan), scan, boxes))
    assert len(set(same_picture(from_whole_prints(np.array(rows)[:, :PRINT])))) == 1
    assert len(set(same_picture(np.array(rows)))) == 3


def test_pictures_of_format_2_are_candidates_by_their_whole_alone(like_frames):
    stored = learned(like_frames[:1]).to_json()
    del stored["leaves"]
    old = Learned.from_json(stored)
    assert old.places(like_frames[1]) == [0] and old.unconfirmed.tolist() == [True]
    both = Learned.from_json((old | learned(like_frames[2:3])).to_json())
    assert both.unconfirmed[both.places(like_frames[3])].tolist() == [True]


def test_leaves_are_found_once_and_never_for_a_stranger(like_frames, tmp_path, monkeypatch):
    folder, model = Path(like_frames[0]).parents[1], learned(like_frames)
    first = apis.check(folder)
    monkeypatch.setattr("gaeor_mm.scans.surveys.opened", None)
    monkeypatch.setattr("gaeor_mm.scans.preprocess.opened", None)
    assert apis.check(folder).pictures == first.pictures
    assert str(noise(tmp_path / "stranger.png", 0)) not in model


def test_photos_are_judged_whole_and_need_no_confirming(tmp_path):
    paths = [str(noise(tmp_path / f"{n}/a.png", n % 2, (64, 48))) for n in range(3)]
    findings = apis.check(tmp_path)
    assert len(findings.problems) == 1 and not findings.notes
    model = Learned(np.array([findings.fingerprints[path] for path in paths[:2]]))
    assert model.places(paths[2]) == [0] and not model.unconfirmed.any()
