"""Finding leaves on generated and real sheets, and models that read them."""

import shutil
import sys

import numpy as np
import pytest
from mmengine import RUNNERS
from PIL import Image, ImageDraw, ImageOps
from support import finish, noise, start, table

from gaeor_mm import apis
from gaeor_mm.leaves.cutting import cut_sheet
from gaeor_mm.scans.preprocess import are_leaves_on_a_ground
from gaeor_mm.weights.stored import read_stored

GREEN = (60, 120, 40)
GROUNDS = [(250, 250, 250), (12, 12, 12), (40, 90, 190), (150, 150, 150)]


def blade(pen, x, y, length=150, width=80, angle=0.0, colour=GREEN):
    along = np.linspace(0, 1, 60)
    half = (np.sin(np.pi * along**1.4) ** 0.9).real * width / 2 + 1j * (along - 0.5) * length
    points = np.r_[half, -half.conj()[::-1]] * np.exp(1j * angle) + complex(x, y)
    pen.polygon(list(zip(points.real, points.imag)), colour)


def sheet(ground, size=(640, 480)):
    image = Image.new("RGB", size, ground)
    return image, ImageDraw.Draw(image)


def lit(image, fall=0.35):
    x, y = np.meshgrid(np.linspace(0, 1, image.width), np.linspace(0, 1, image.height))
    light = (1 - fall * (x**2 + (y - 0.3) ** 2) / 1.5)[..., None]
    grain = np.random.default_rng(0).normal(0, 1.5, (*x.shape, 3))
    return Image.fromarray((np.asarray(image) * light + grain).clip(0, 255).astype(np.uint8))


def cut_leaves(image, size):
    return cut_sheet(image, size).leaves


def centres(image):
    return [np.add(view.box[:2], view.box[2:]) / 2 for view in cut_leaves(image, 96)]


def extent(view):
    rows, columns = np.nonzero(view.pixels.min(axis=2) < 200)
    return np.ptp(rows) + 1, np.ptp(columns) + 1


@pytest.mark.parametrize("ground", GROUNDS)
@pytest.mark.parametrize("colour", [GREEN, (150, 40, 30), (215, 190, 40)])
def test_leaves_are_found_past_a_ruler_a_label_tape_and_a_colour_strip(ground, colour):
    image, pen = sheet(ground)
    pen.rectangle((40, 430, 600, 455), (215, 190, 120))
    for x in range(45, 600, 12):
        pen.line((x, 430, x, 442), "black")
    pen.rectangle((480, 30, 600, 90), (235, 235, 235), "black")
    pen.text((490, 45), "K0130 A", "black", font_size=22)
    pen.polygon([(0, 0), (70, 0), (0, 50)], (200, 180, 110))
    for n, patch in enumerate([(200, 30, 30), (30, 160, 40), (230, 210, 30), (30, 30, 200)]):
        pen.rectangle((15, 110 + 60 * n, 55, 169 + 60 * n), patch)
    places = [(170, 230), (330, 250), (500, 240)]
    for place, angle in zip(places, (0.2, 2.0, -0.7)):
        blade(pen, *place, angle=angle, colour=colour)
    assert np.allclose(centres(lit(image)), places, atol=8)


@pytest.mark.parametrize(("ground", "colour"), [(255, 0), (0, 255), (240, 90)])
def test_grey_leaves_and_silhouettes_of_either_polarity(ground, colour):
    image, pen = sheet((ground,) * 3)
    blade(pen, 300, 240, 300, 120, 1.0, (colour,) * 3)
    (view,) = cut_leaves(image, 200)
    assert np.allclose(extent(view), (188, 188 * 120 / 300), atol=5)


@pytest.mark.parametrize("ground", GROUNDS)
def test_a_cut_out_is_the_same_wherever_and_however_the_leaf_lay(ground):
    cuts = []
    for own, place, scale, angle in [("white", (320, 240), 1, 0), (ground, (200, 300), 0.6, 2.3)]:
        image, pen = sheet(own)
        blade(pen, *place, 360 * scale, 170 * scale, angle)
        cuts.append(cut_leaves(image, 96)[0].pixels.astype(int))
    assert np.abs(cuts[0] - cuts[1]).mean() < 4


def test_a_compound_leaf_is_one_and_touching_leaves_are_two():
    image, pen = sheet(GROUNDS[2])
    pen.line((100, 240, 480, 240), GREEN, 4)
    for x, y, angle in [
        (200, 185, 0),
        (200, 295, 3.14),
        (330, 185, 0),
        (330, 295, 3.14),
        (520, 240, 1.57),
    ]:
        blade(pen, x, y, 115, 50, angle)
    assert len(centres(image)) == 1
    image, pen = sheet("white")
    for x in (230, 405):
        pen.ellipse((x - 90, 140, x + 90, 340), GREEN)
    assert np.allclose(centres(image), [(230, 240), (405, 240)], atol=5)


def test_a_leaf_off_the_edge_and_one_on_paper_on_a_table():
    image, pen = sheet("white")
    blade(pen, 560, 240, 330, 170, 1.57)
    assert [view.box[2] for view in cut_leaves(image, 64)] == [640]
    image, pen = sheet((110, 70, 40))
    pen.polygon([(150, 60), (520, 90), (490, 430), (120, 400)], (240, 240, 235))
    blade(pen, 320, 240)
    assert np.allclose(centres(lit(image)), [(320, 240)], atol=5)


def test_a_small_leaf_on_a_large_scan_keeps_its_detail():
    image, pen = sheet("white", (4000, 3000))
    blade(pen, 2500, 900, 240, 130)
    for y in range(840, 960, 6):
        pen.line((2480, y, 2520, y), (130, 190, 90), 3)
    (view,) = cut_leaves(image, 256)
    assert view.pixels[90:170, 128, 1].std() > 20


def test_a_blank_sheet_a_ruler_and_noise_have_no_leaf(tmp_path):
    image, pen = sheet("white")
    assert not centres(lit(image))
    pen.rectangle((40, 430, 600, 455), "black")
    assert not centres(lit(image))
    assert not are_leaves_on_a_ground(
        [noise(tmp_path / f"{n}.png", n, (200, 200)) for n in range(4)]
    )


def test_real_sheets_and_the_decision_on_real_sets(real_data):
    for row in table(real_data / "sheets/counts.csv"):
        image = Image.open(real_data / "sheets" / row["image"]).convert("RGB")
        assert len(cut_leaves(image, 64)) == int(row["leaves"]), row
    for name in (
        "sheets",
        "vineyard",
        "grapevine",
        "leaves40",
        "coca",
        "soyglobal83",
        "rice5",
        "cub20",
    ):
        paths = sorted(
            str(p) for p in (real_data / name).rglob("*.*") if p.suffix in (".jpg", ".png")
        )
        assert are_leaves_on_a_ground(paths) == (name != "cub20"), name


def side_by_side(paths, out):
    image = Image.new("RGB", (200 * len(paths), 240), (246, 246, 242))
    for place, path in enumerate(paths):
        image.paste(ImageOps.mirror(Image.open(path)).rotate(90), (20 + 200 * place, 40))
    out.parent.mkdir(parents=True, exist_ok=True)
    image.save(out)
    return out


def test_leaves_writes_what_it_found_and_never_reads_it_back(gaeor, collection, tmp_path):
    side_by_side(sorted(collection.glob("test/cultivar_01/*")), tmp_path / "three.png")
    Image.new("RGB", (99, 99), "white").save(tmp_path / "blank.png")
    for _ in range(2):
        said = gaeor("leaves", tmp_path, "--out", tmp_path / "out", status=1)
        rows = table(tmp_path / "out/leaves.csv")
        assert "blank.png: no leaf" in said.err and [row["leaf"] for row in rows] == ["1", "2", "3"]
    assert all(Image.open(row["cutout"]).size == (512, 512) for row in rows)
    assert [int(row["left"]) // 200 for row in rows] == [0, 1, 2]
    assert (tmp_path / "out/contact-1.sheet.png").exists() and "own pictures (4)" in said.err


def test_predict_pools_a_sheets_leaves_or_gives_each(gaeor, leaf_model, collection, tmp_path):
    model, test = leaf_model["model"], collection / "test"
    same = side_by_side(sorted(test.glob("cultivar_02/*")), tmp_path / "same.png")
    mixed = side_by_side([test / f"cultivar_0{n}/5.png" for n in (3, 1)], tmp_path / "mixed.png")
    Image.new("RGB", (99, 99), (246, 246, 242)).save(tmp_path / "blank.png")
    pooled, blank = apis.predict(model, [same, tmp_path / "blank.png"])
    assert (pooled.labels[0], len(pooled.leaves)) == ("cultivar_02", 3)
    assert "no leaf" in blank.error and not blank.labels
    gaeor("predict", model, mixed, "--by", "leaf", "--out", tmp_path / "p.csv")
    found = [(r["label"], r["leaf"], int(r["left"]) // 200) for r in table(tmp_path / "p.csv")]
    assert found == [("cultivar_03", "1", 0), ("cultivar_01", "2", 1)]
    (drawn,) = apis.explain(model, tmp_path / "blank.png", tmp_path)
    assert drawn.figure is None and "no leaf" in drawn.error


@pytest.fixture
def sheets(collection, tmp_path):
    """Each class has two sheets of two leaves to learn and one of three to test, and a blank."""
    for folder in sorted(collection.glob("*/cultivar_0[123]")):
        paths, out = (
            sorted(folder.iterdir()),
            tmp_path / "sheets" / folder.parent.name / folder.name,
        )
        for number, part in enumerate([paths[:2], paths[2:]] if len(paths) == 4 else [paths]):
            side_by_side(part, out / f"{number}.png")
    for split, grey in (("train", 250), ("test", 200)):
        Image.new("L", (99, 99), grey).save(tmp_path / "sheets" / split / "cultivar_01/blank.png")
    return tmp_path / "sheets"


def test_training_learns_each_leaf_and_scores_each_sheet(swin_config, sheets, tmp_path):
    result = apis.train(swin_config, sheets, tmp_path / "run", options={"find_leaves": "auto"})
    assert result["images"] == 4
    assert sum("blank.png" in note for note in result["notes"]) == 2
    assert read_stored(tmp_path / "run/epoch_2.pth").checkpoint["meta"]["iter"] == 2 * 12 / 4
    rows = table(tmp_path / "run/outcomes.csv")
    for row, item in zip(rows, apis.predict(result["model"], [row["path"] for row in rows])):
        stated = (item.labels[0], item.probabilities[0]) if item.labels else ("", 0)
        assert (row["label"], float(row["probability"])) == pytest.approx(stated, abs=1e-4)
    assert apis.test(swin_config, result["model"], sheets, tmp_path)["ece"] == result["ece"]
    assert apis.report(result["model"], sheets, tmp_path / "r.html")["top1"] == result["top1"]


def test_a_fit_of_leaves_exports_and_predicts_without_torch(gaeor_run, sheets, tmp_path):
    shutil.rmtree(sheets / "test/cultivar_01")
    model = apis.fit(sheets, tmp_path / "m.safetensors", base=gaeor_run["model"])["model"]
    assert apis.load_model(model).card.preprocess.leaves
    apis.export(model, tmp_path / "m.onnx")
    code = (
        "import sys; from gaeor_mm.cli.main import main; main(); assert 'torch' not in sys.modules"
    )
    finish(
        start(
            sys.executable,
            "-c",
            code,
            "predict",
            tmp_path / "m.onnx",
            sheets / "test",
            "--out",
            tmp_path / "p.csv",
        )
    )
    expected = [item.probabilities[0] for item in apis.predict(model, sheets / "test")]
    assert [float(row["probability"]) for row in table(tmp_path / "p.csv")] == pytest.approx(
        expected, abs=1e-3
    )
    whole = apis.fit(sheets, tmp_path / "m.safetensors", base=gaeor_run["model"], whole_image=True)
    assert not apis.load_model(whole["model"]).card.preprocess.leaves


def test_a_calibrated_fit_scores_the_same_through_test(gaeor_run, swin_config, sheets, tmp_path):
    fitted = apis.fit(sheets, tmp_path / "m.safetensors", base=gaeor_run["model"])
    tested = apis.test(swin_config, fitted["model"], sheets, tmp_path)
    assert apis.load_model(fitted["model"]).card.calibration
    assert (tested["top1"], tested["ece"]) == pytest.approx(
        (fitted["top1"], fitted["ece"]), abs=1e-4
    )


def test_a_model_of_whole_images_stays_one_under_auto(gaeor_run, swin_config, leaves, tmp_path):
    """This is the config that MMPretrain's test.py builds, where the training data is there too."""
    cfg = apis.load_config(swin_config, leaves, {"find_leaves": "auto"})
    cfg.work_dir, cfg.load_from = str(tmp_path), gaeor_run["model"]
    assert RUNNERS.build(cfg).test()["ece"] == pytest.approx(gaeor_run["ece"])
