"""What `gaeor leaves` leaves in its folder, and what `gaeor check` says of a set's objects."""

import shutil

import numpy as np
import pytest
from PIL import Image, ImageDraw
from support import table

from gaeor_mm import apis
from gaeor_mm.errors import InputError
from gaeor_mm.leaves.objects import TooManyError
from gaeor_mm.scans.oddities import odd_counts, odd_objects, strangeness


def sheet(path, count, length=70, colour=(60, 110, 45), slenderness=2.2):
    """Pointed leaves in rows of ten."""
    pitch = length + 20
    image = Image.new(
        "RGB", (pitch * min(10, count + 1) + 60, pitch * (count // 10 + 2) + 60), "white"
    )
    rng = np.random.default_rng(list(path.name.encode() + path.parent.name.encode()))
    along = np.linspace(-1, 1, 30)
    for number in range(count):
        side = (1 - along**2) / slenderness
        leaf = np.r_[along + 1j * side, (along - 1j * side)[::-1]] * length / 2
        leaf *= rng.uniform(0.9, 1) * np.exp(1j * rng.uniform(0, 3))
        leaf += pitch * complex(number % 10 + 0.5, number // 10 + 0.5) + 30 + 30j
        ImageDraw.Draw(image).polygon(list(zip(leaf.real, leaf.imag)), colour)
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path)
    return path


def names(folder):
    return {path.name for path in folder.iterdir()}


def test_a_new_run_leaves_nothing_stale_and_all_that_is_the_users(tmp_path):
    out = tmp_path / "out"
    apis.leaves([sheet(tmp_path / "a.png", 3), sheet(tmp_path / "b.png", 2)], out)
    shutil.copy(out / "b.1.cutout.png", out / "best.1.cutout.png")
    Image.open(out / "b.2.cutout.png").rotate(90).save(out / "b.2.cutout.png")
    (out / "notes.txt").write_text("mine")
    images = [sheet(tmp_path / "a.png", 1), sheet(tmp_path / "b.png", 0)]
    with pytest.raises(InputError, match=r"b\.2\.cutout\.png: exists"):
        apis.leaves(images, out)
    (out / "b.2.cutout.png").rename(out / "c.2.cutout.png")
    again = apis.leaves(images, out)
    ours = {"a.1.cutout.png", "contact-1.sheet.png", "leaves.csv", "left_out.csv", "outlines.csv"}
    assert names(out) == ours | {"best.1.cutout.png", "c.2.cutout.png", "notes.txt"}
    assert "(2): best.1.cutout.png, c.2.cutout.png" in again.notes[-1]
    assert len(table(out / "leaves.csv")) == len(table(out / "outlines.csv")) == 1

    before = {path: path.read_bytes() for path in out.iterdir()}
    for image in (tmp_path / "mistyped.png", tmp_path / "b.png", out / "a.1.cutout.png"):
        with pytest.raises(InputError, match=r"not given|own output|an input too"):
            apis.leaves(image, out)
    assert before == {path: path.read_bytes() for path in out.iterdir()}


def test_results_that_a_run_would_not_make_again_are_kept(tmp_path):
    out = tmp_path / "out"
    may = sheet(tmp_path / "may.png", 2)
    june = sheet(tmp_path / "june.png", 1)
    apis.leaves(may, out)
    assert len(apis.leaves([may, june], out).leaves) == 3
    before = {path: path.read_bytes() for path in out.iterdir()}
    may.write_bytes(b"damaged")
    for images in ([june], [may, june]):
        with pytest.raises(InputError, match=r"\(1\): .*may\.png"):
            apis.leaves(images, out)
    assert before == {path: path.read_bytes() for path in out.iterdir()}

    (out / "may.2.cutout.png").replace(out / "may.1.cutout.png")
    with pytest.raises(InputError, match=r"may\.1\.cutout\.png: exists"):
        apis.leaves([sheet(may, 2), june], out)


def test_a_name_too_long_for_its_cutouts_is_refused_at_once(tmp_path):
    images = [sheet(tmp_path / f"{name}.png", 1) for name in ("a", "b" * 245)]
    with pytest.raises(InputError, match="too long"):
        apis.leaves(images, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_sheets_stay_small(tmp_path, monkeypatch):
    monkeypatch.setattr("gaeor_mm.apis.cutting.MOST_TILES", 5)
    monkeypatch.setattr("gaeor_mm.pages.contact_sheet.CROWDED", 6)
    paths = [sheet(tmp_path / f"{n}.png", count, 40) for n, count in enumerate([1, 2, 1, 7, 1])]
    found = apis.leaves(paths, tmp_path / "out")
    sizes = [Image.open(path).size for path in found.sheets]
    assert len(found.leaves) == 12 and [width for width, _ in sizes] == [800, 320, 1600, 320]
    assert max(height for _, height in sizes) < 1800


def test_a_coin_is_listed_and_marked_as_left_out(gaeor, tmp_path):
    for number, label in enumerate("aab"):
        path = sheet(tmp_path / f"data/{label}/{number}.png", 3)
    image = Image.open(path)
    ImageDraw.Draw(image).ellipse((100, 150, 150, 200), (150, 150, 155))
    image.save(path)
    said = gaeor("leaves", path, "--out", tmp_path / "out")
    (row,) = table(tmp_path / "out/left_out.csv")
    assert "coin" in row["reason"] and abs(int(row["left"]) - 100) < 4
    assert f"1 as {row['reason']}" in said.out
    assert f"1 as {row['reason']}" in gaeor("check", tmp_path / "data").out
    last_tile = np.asarray(Image.open(tmp_path / "out" / row["contact_sheet"]))[:160, 640:]
    assert (last_tile == (11, 92, 255)).all(axis=2).sum() > 300


def test_too_many_objects_are_named_and_can_still_be_read_whole(tmp_path, monkeypatch):
    def refuse(*_):
        raise TooManyError

    monkeypatch.setattr("gaeor_mm.leaves.cutting.cut_sheet", refuse)
    sheet(tmp_path / "a/1.png", 2)
    sheet(tmp_path / "b/2.png", 3)
    findings = apis.check(tmp_path)
    assert not findings.unreadable and "too many objects" in findings.notes[0]


def test_a_few_like_strangers_do_not_vouch_for_each_other():
    rng = np.random.default_rng(0)
    leaf = np.array([-1, 1, 0.95, 0.7, 40, -25, 30])
    hole = np.array([-3, 0.24, 1, 0.79, 10, 0, 0])
    needle = np.array([-2, 3.5, 0.9, 0.8, 35, -20, 20])
    kinds = [needle] * 4 + [leaf] * 53 + [hole] * 3
    labels = ["pine"] * 4 + [str(n % 10) for n in range(56)]
    traits = [kind * rng.normal(1, 0.03, (1, 7)) for kind in kinds]
    traits[10] = np.array([leaf, leaf, hole])
    odd = [
        (n, np.flatnonzero(own > 1).tolist()) for n, own in enumerate(strangeness(traits, labels))
    ]
    assert [item for item in odd if item[1]] == [(10, [2]), (57, [0]), (58, [0]), (59, [0])]


def test_a_disc_is_odd_in_a_varied_set_unless_its_class_is_round():
    rng = np.random.default_rng(0)
    traits = [
        rng.normal([-1, 0.7, 0.9, 0.7, 40, -5, 25], [0.3, 0.2, 0.03, 0.04, 10, 10, 9], (1, 7))
    ]
    traits += [traits[0] + rng.normal(0, 0.02, (1, 7)) for _ in range(35)]
    disc = traits[0].copy()
    disc[0, 1:4] = np.log(4 / np.pi), 1, np.pi / 4
    traits += [disc] * 4
    labels = [str(n % 6) for n in range(37)] + ["pea"] * 3
    assert max(own.max() for own in strangeness(traits, labels)) < 1
    assert np.flatnonzero(np.concatenate(odd_objects(traits, labels))).tolist() == [36]


def test_a_count_is_odd_only_beside_its_class_and_all():
    counts = np.array([20, 19, 2, 22, 20, 21, 70, 18, 20, 20, 20, 20, 3, 3, 2])
    assert odd_counts(counts, [*"aaaabbbbccccddd"]) == [2, 6]
    assert not odd_counts(np.array([1, 2, 3, 4, 2, 2, 3, 1]), [*"aabbccdd"])


def test_check_names_the_pictures_that_are_unlike_the_rest(gaeor, tmp_path):
    for number in range(12):
        sheet(tmp_path / f"{'ab'[number % 2]}/{number}.png", 3)
    assert not apis.check(tmp_path).notes
    sheet(tmp_path / "a/few.png", 1)
    sheet(tmp_path / "a/red.png", 3, colour=(200, 30, 30), slenderness=5)
    Image.new("RGB", (200, 200), "white").save(tmp_path / "b/blank.png")
    notes = [line for line in gaeor("check", tmp_path).out.splitlines() if line.startswith("note")]
    assert [note.rpartition(": ")[2] for note in notes] == [
        "b/blank.png",
        "a/red.png (3 of 3)",
        "a/few.png (1)",
    ]
