"""A blade's measures, against drawn shapes and scikit-image, and the scale that files state."""

import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageDraw
from skimage import color
from support import table

from benchmarks.measures import GREEN, SHAPES, Shape, drawn, lobed, real_differences, true_measures
from gaeor_mm import apis
from gaeor_mm.errors import InputError
from gaeor_mm.leaves.leaf import Specimen
from gaeor_mm.leaves.measuring import measure
from gaeor_mm.leaves.outlines import outline_of
from gaeor_mm.leaves.stalks import without_stalk
from gaeor_mm.scans.catalog import Sample
from gaeor_mm.scans.images import opened
from gaeor_mm.scans.measured import class_measures
from gaeor_mm.scans.resolution import scale_of

TAG = ExifTags.Base


def measured(image, axis=(1, 0)):
    pixels = np.asarray(image)
    return measure(Specimen(pixels, pixels[..., 0] < 157, (0, 0), 1.0), axis)


@pytest.mark.parametrize("name", SHAPES)
def test_a_drawn_shape_is_measured_in_millimetres_at_any_angle(name, gaeor, tmp_path):
    angles = np.random.default_rng(len(name)).uniform(0, 360, 3)
    for number, angle in enumerate(angles):
        drawn(SHAPES[name], 240, angle).save(tmp_path / f"{number}.jpg", dpi=(254, 254), quality=90)
    gaeor("leaves", tmp_path, "--out", tmp_path / "out")
    rows = table(tmp_path / "out/leaves.csv")
    assert [(row["unit"], row["scale"]) for row in rows] == [
        ("mm", "254 dpi, stated in the file")
    ] * 3
    for row in rows:
        own = [float(row[column]) for column in ("length", "width", "area", "perimeter")]
        errors = np.abs(own / true_measures(SHAPES[name].outline * 24) - 1)
        assert (errors < [0.01, 0.015, 0.02, 0.015]).all(), errors
        assert row["lobes"] == ("5" if name == "five lobes" else "0")


@settings(max_examples=12)
@given(st.floats(0, 360))
def test_a_stalk_tells_the_base_and_is_no_part_of_the_blade(angle):
    shape = SHAPES["ovate, with a stalk"]
    blade = measured(drawn(shape, 200, angle))
    assert blade.measures.widest_at == pytest.approx(1 / 3, abs=0.02)
    assert blade.measures.solidity > 0.99
    _, _, area, perimeter = true_measures(shape.outline)
    assert blade.measures.circularity == pytest.approx(4 * np.pi * area / perimeter**2, abs=0.015)
    x, y = blade.outline.T
    assert abs(x[0]) < 2 and y[0] < y.min() + 1 and y.argmax() in range(98, 103) and x[50] > 0
    base = 210 * (1 + 1j) - 80 * np.exp(1j * np.radians(angle))
    assert abs(complex(*blade.in_picture[0]) - base) < 2.5


def test_a_stalk_is_found_wherever_the_outline_starts():
    mask = np.asarray(drawn(SHAPES["ovate, with a stalk"], 100, 20))[..., 0] < 157
    outline = outline_of(mask.view(np.uint8))
    rolled = (np.roll(outline, start) for start in range(0, len(outline), 5))
    assert all(26 < without_stalk(own, own).stalk < 34 for own in rolled)


def test_a_blade_that_is_wider_than_long_is_measured_from_its_stalk():
    ellipse = SHAPES["ellipse"].outline
    own = measured(drawn(Shape(ellipse.real + 2.6j * ellipse.imag, 0.025), 200, 33)).measures
    assert (own.length, own.width) == pytest.approx((200, 260), rel=0.01)


def test_a_bent_blade_is_measured_along_its_bend():
    flat = SHAPES["narrow"].outline - 0.5
    bent = (1 + flat.imag) * np.exp(1j * (np.pi / 2 - flat.real)) + 0.5 - 1j
    own = measured(drawn(Shape(bent), 400, 20)).measures
    assert (own.length, own.width) == pytest.approx((400, 32), rel=0.01)


def test_a_point_that_is_finer_than_a_pixel_counts():
    along = SHAPES["ellipse"].outline
    needle = along.real + 0.16j * along.real * (1 - along.real) * np.sign(along.imag)
    assert measured(drawn(Shape(needle), 400, 17)).measures.length == pytest.approx(400, rel=0.01)


@pytest.mark.parametrize("lobes", [4, 5, 6, 7, 9])
def test_lobes_are_counted(lobes):
    assert measured(drawn(Shape(lobed(lobes)), 200, 0)).measures.lobes == lobes


def test_a_hole_is_no_area_and_has_no_colour():
    image = drawn(SHAPES["ellipse"], 200, 0)
    whole = measured(image).measures
    ImageDraw.Draw(image).rectangle((200, 200, 219, 219), "white")
    holed = measured(image).measures
    assert whole.area - holed.area == pytest.approx(400, abs=2)
    assert holed.perimeter == whole.perimeter
    assert holed[-3:] == pytest.approx(color.rgb2lab(np.uint8(GREEN)), abs=0.3)


@given(st.integers(0, 10**6), st.integers(1, 30), st.floats(0.1, 1))
def test_any_mask_has_finite_measures(seed, side, share):
    rng = np.random.default_rng(seed)
    mask = rng.random((side, rng.integers(1, 30))) < share
    mask[0, 0] = True
    pixels = rng.integers(256, size=(*mask.shape, 3), dtype=np.uint8)
    blade = measure(Specimen(pixels, mask, (0, 0), rng.uniform(0.05, 3)), (0, -1))
    assert np.isfinite(blade.measures).all() and min(blade.measures[:4]) > 0


def test_real_grains_agree_with_scikit_image(real_data, tmp_path):
    differences = real_differences(sorted(real_data.glob("rice5/*/*"))[::25], tmp_path)
    assert len(differences) == 8 and np.abs(differences).max() < 3


def exif(inner=None, **tags):
    made = Image.Exif()
    made.update({TAG[name]: value for name, value in tags.items()})
    if inner:
        made[ExifTags.IFD.Exif] = {TAG[name]: value for name, value in inner.items()}
    return made


AT_300 = {"XResolution": 300, "YResolution": 300, "ResolutionUnit": 2}
UNEQUAL = {**AT_300, "YResolution": 600}


@pytest.mark.parametrize(
    ("name", "options", "dpi"),
    [
        *((f"a.{kind}", {"dpi": (300, 300)}, (300, 300)) for kind in ("jpg", "png", "tif", "bmp")),
        *((f"a.{kind}", {}, None) for kind in ("jpg", "png", "tif", "bmp", "webp")),
        *((f"a.{kind}", {"dpi": (n, n)}, None) for kind in ("jpg", "png") for n in (1, 72, 96)),
        ("a.png", {"dpi": (75, 75)}, (75, 75)),
        ("a.tif", {"resolution": 118.11, "resolution_unit": 3}, (300, 300)),
        ("a.tif", {"resolution": 28, "resolution_unit": 3}, None),
        ("a.tif", {"resolution": 300, "resolution_unit": 1}, None),
        ("a.webp", {"exif": exif(**AT_300)}, (300, 300)),
        ("a.jpg", {"exif": exif(XResolution=100, YResolution=100, ResolutionUnit=3)}, (254, 254)),
        ("a.jpg", {"exif": exif(**UNEQUAL)}, (300, 600)),
        ("a.jpg", {"exif": exif(**UNEQUAL, Orientation=6)}, (600, 300)),
        ("a.jpg", {"dpi": (300, 600), "exif": exif(**UNEQUAL, Orientation=6)}, (600, 300)),
        ("a.tif", {"dpi": (300, 600), "exif": exif(Orientation=6)}, (600, 300)),
        ("a.jpg", {"exif": exif(**AT_300, Make="Canon", Model="CanoScan LiDE 400")}, (300, 300)),
        ("a.jpg", {"exif": exif(**AT_300, Make="Canon", Model="Canon EOS 80D")}, None),
        ("a.jpg", {"exif": exif(**AT_300, Model="iPhone 13", Software="CamScanner")}, None),
        ("a.jpg", {"exif": exif(**AT_300, Software="Apple Image Capture")}, (300, 300)),
        ("a.png", {"dpi": (120, 120)}, None),
        ("a.png", {"dpi": (192, 192)}, None),
        ("a.jpg", {"dpi": (350, 350), "exif": exif({"ExposureTime": 0.01})}, None),
        ("a.png", {"dpi": (300, 300), "exif": exif({"FNumber": 2.8})}, None),
        (
            "a.jpg",
            {"exif": exif({"ExifImageWidth": 40, "ExifImageHeight": 30}, **AT_300)},
            (300, 300),
        ),
        ("a.jpg", {"exif": exif({"ExifImageWidth": 80, "ExifImageHeight": 60}, **AT_300)}, None),
        ("a.jpg", {"dpi": (150, 150), "exif": exif(**AT_300)}, None),
        ("a.jpg", {"dpi": (96, 96), "exif": exif(**AT_300)}, (300, 300)),
    ],
)
def test_only_a_scanners_resolution_is_a_scale(name, options, dpi, tmp_path):
    Image.new("RGB", (40, 30)).save(tmp_path / name, **options)
    with opened(tmp_path / name) as image:
        scale = scale_of(image)
    assert scale.dpi == (dpi and pytest.approx(dpi, rel=1e-3))
    assert scale.source.startswith("none") == (dpi is None)


@pytest.mark.parametrize(("unit", "pixels", "mm"), [("mm", 1.5, 1 / 1.5), ("um", 0.5, 0.002)])
def test_a_scale_that_was_set_in_imagej_holds(unit, pixels, mm, tmp_path):
    options = {"imagej": True, "resolution": (pixels, pixels), "metadata": {"unit": unit}}
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((30, 40), np.uint8), **options)
    with opened(tmp_path / "a.tif") as image:
        assert scale_of(image).pixel == pytest.approx((mm, mm))


def test_unequal_resolutions_and_a_given_one(gaeor, tmp_path):
    image = drawn(SHAPES["ellipse"], 200, 40)
    image.resize((image.width, 2 * image.height)).save(tmp_path / "a.png", dpi=(254, 508))
    (leaf,) = apis.leaves(tmp_path / "a.png", tmp_path / "out").leaves
    assert leaf.measures[:4] == pytest.approx(
        true_measures(SHAPES["ellipse"].outline * 20), rel=0.01
    )
    image.save(tmp_path / "a.png", dpi=(254, 254))
    said = gaeor("leaves", tmp_path / "a.png", "--out", tmp_path / "out", "--dpi", 127)
    (row,), (outline,) = (table(tmp_path / f"out/{name}.csv") for name in ("leaves", "outlines"))
    assert float(row["length"]) == pytest.approx(40, rel=0.01) and "given as --dpi" in said.err
    assert np.ptp([float(outline[f"y{n + 1}"]) for n in range(200)]) == pytest.approx(40, rel=0.01)
    for dpi in (0, -300, float("nan"), float("inf")):
        with pytest.raises(InputError, match="--dpi must be"):
            apis.leaves(tmp_path / "a.png", tmp_path / "out", dpi)


def test_a_leaf_at_the_edge_is_marked(tmp_path):
    image = drawn(SHAPES["ellipse"], 120, 0)
    image.save(tmp_path / "a.png")
    image.crop((0, 0, 200, image.height)).save(tmp_path / "b.png")
    apis.leaves(tmp_path, tmp_path / "out")
    assert [row["at_edge"] for row in table(tmp_path / "out/leaves.csv")] == ["no", "yes"]


def test_a_classs_means_never_mix_units(tmp_path):
    samples = [Sample(str(tmp_path / "missing.png"), "a")]
    for length, dpi in ((100, 254), (140, 254), (200, 72)):
        samples.append(Sample(str(tmp_path / f"{length}.png"), "a"))
        drawn(SHAPES["ellipse"], length, 10).save(samples[-1].path, dpi=(dpi, dpi))
    header, rows = class_measures(samples)
    mm, px = (dict(zip(header, row, strict=True)) for row in rows)
    assert (mm["unit"], mm["leaves"], px["unit"], px["length_sd"]) == ("mm", 2, "px", "")
    assert (mm["length_mean"], mm["length_sd"]) == pytest.approx((12, 8**0.5), rel=0.02)
    assert [row[:4] for row in class_measures(samples, dpi=254)[1]] == [["a", "mm", 3, 3]]
