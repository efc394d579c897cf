"""Every object on a drawn sheet is found, and is a specimen or is left out with its reason."""

from collections import Counter

import cv2
import numpy as np
import pytest
from matplotlib import font_manager
from PIL import Image, ImageDraw, ImageFilter, ImageFont, ImageOps
from support import assert_carries_its_mask

from benchmarks.finder import rice_lots, score
from benchmarks.hard_sheets import hard_sheet, outline
from gaeor_mm.errors import InputError
from gaeor_mm.leaves import judging
from gaeor_mm.leaves.cutting import cut_sheet, specimens_of
from gaeor_mm.leaves.finding import Picture, find_leaves
from gaeor_mm.leaves.measuring import measure
from gaeor_mm.leaves.shapes import Patch, overlapping
from gaeor_mm.scans.measured import measure_file
from gaeor_mm.scans.preprocess import NoLeafError, Preprocess, are_leaves_on_a_ground

PAPER, BLACK, WHITE = (243, 243, 240), (12, 12, 12), (230, 230, 228)
GREEN, BROWN, PURPLE = (60, 110, 45), (140, 95, 50), (50, 32, 55)


def specimens_in(image):
    picture = Picture(image, image.size)
    return list(specimens_of(picture, find_leaves(picture)))


class Page:
    def __init__(self, ground=PAPER, size=(1000, 750)):
        self.image = Image.new("RGB", size, ground)
        self.pen = ImageDraw.Draw(self.image)
        self.rng = np.random.default_rng(0)

    def put(self, kind, length, x, y, colour, angle=None):
        angle = self.rng.uniform(0, 6) if angle is None else angle
        points = length * outline(kind, np.array([0.4, 0.5, 0.2]), self.rng) * np.exp(1j * angle)
        self.pen.polygon(list(zip(points.real + x, points.imag + y)), colour)
        return self

    def lot(self, colours, length=60, kind="grain", across=5, step=110, start=150):
        for n, colour in enumerate(colours):
            self.put(
                kind, length, start + step * (n % across), start + step * (n // across), colour
            )
        return self

    def disc(self, diameter, x, y, colour):
        self.pen.circle((x, y), diameter / 2, colour)
        return self

    def write(self, text, x, y, size, ink=(20, 25, 100)):
        font = ImageFont.truetype(font_manager.findfont("DejaVu Sans"), size)
        self.pen.text((x, y), text, ink, font)
        return self

    def scanned(self):
        return self.image.filter(ImageFilter.GaussianBlur(0.6))

    def cut(self, size=32, **options):
        return cut_sheet(self.scanned(), size, **options)

    def tally(self):
        sheet = self.cut()
        return len(sheet.leaves), Counter(item.reason for item in sheet.left_out)


@pytest.mark.parametrize(
    ("ground", "usual", "other"),
    [(PAPER, PURPLE, GREEN), (BLACK, WHITE, (228, 215, 190)), (PAPER, BLACK, (200, 195, 180))],
)
@pytest.mark.parametrize("off_types", [1, 6, 19])
def test_no_colour_removes_another(ground, usual, other, off_types):
    colours = [usual] * (20 - off_types) + [other] * off_types
    assert Page(ground).lot(colours).tally() == (20, {})


def test_off_types_of_another_size_or_shape_are_specimens():
    page = Page().lot([BROWN] * 15).put("grain", 35, 800, 150, BROWN)
    page.put("grain", 100, 800, 350, BLACK).put("round seed", 40, 800, 550, GREEN)
    assert page.tally() == (18, {})


def test_young_leaves_are_kept_and_a_crumb_is_listed():
    page = Page().put("leaf", 560, 330, 370, GREEN, 1.4).put("grain", 26, 900, 90, BLACK)
    for y in (150, 370, 600):
        page.put("leaf", 130, 720, y, GREEN)
    assert page.tally() == (4, {judging.SCRAP: 1})


@pytest.mark.parametrize("colour", [(170, 110, 70), (160, 160, 165)])
def test_a_coin_is_left_out_beside_anything(colour):
    pages = [Page(), Page().put("leaf", 500, 350, 370, GREEN), Page().lot([BLACK] * 20)]
    pages.append(Page().lot([BROWN] * 20, 30, "round seed"))
    for page, count in zip(pages, (0, 1, 20, 20)):
        assert page.disc(140, 860, 370, colour).tally() == (count, {judging.DISC: 1})


def test_punch_holes_are_not_round_seeds():
    assert Page().disc(24, 700, 200, BLACK).tally() == (0, {judging.DISC: 1})
    page = Page().lot([BROWN] * 20, 24, "round seed").disc(24, 35, 250, BLACK)
    assert page.disc(24, 35, 500, BLACK).tally() == (20, {judging.DISC: 2})


@pytest.mark.parametrize("size", [16, 40, 80])
@pytest.mark.parametrize("seeds", [0, 15])
def test_writing_is_left_out(size, seeds):
    count, reasons = Page().lot([BLACK] * seeds).write("Merlot, row 110", 90, 560, size).tally()
    assert count == seeds and reasons.most_common(1)[0][0] == judging.WRITING


def test_a_clear_ruler_and_a_bar_code_are_not_seeds_or_needles():
    page = Page().lot([BROWN] * 10, 30)
    for x in range(100, 700, 14):
        page.pen.line((x, 690, x, 712), BLACK, 2)
    for n in range(16):
        page.pen.line((740 + 13 * n, 100, 740 + 13 * n, 190), BLACK, 2 + 7 * (n % 3 == 0))
    count, reasons = page.tally()
    assert count == 10 and set(reasons) == {judging.MADE}


@pytest.mark.parametrize("kind", ["blade", "needle"])
@pytest.mark.parametrize(("ground", "colour"), [(PAPER, GREEN), (PAPER, BLACK), (BLACK, WHITE)])
def test_blades_and_needles(kind, ground, colour):
    page = Page(ground, (1400, 700))
    for y in (150, 350, 550):
        page.put(kind, 1100 if kind == "blade" else 300, 700, y, colour, 0.02)
    assert page.tally() == (3, {})
    assert all(leaf.mask.any() for leaf in page.cut(24, masked=True).leaves)


def test_a_blade_across_the_frame_is_listed():
    page = Page(size=(1400, 500)).put("blade", 1100, 700, 330, GREEN, 0)
    page.pen.rectangle((0, 100, 1400, 160), GREEN)
    assert page.tally() == (1, {judging.AT_THE_EDGE: 1})


@pytest.mark.parametrize("margin", [0, 3, 15])
@pytest.mark.parametrize("kind", ["leaf", "lobed leaf", "blade"])
def test_a_silhouette_in_a_tight_frame_is_the_same_in_either_polarity(kind, margin):
    drawn = Page("black").put(kind, 600, 500, 375, "white", 0).image
    white = ImageOps.expand(drawn.crop(drawn.getbbox()), margin)
    (first,), (second,) = (
        cut_sheet(image, 96, masked=True).leaves for image in (white, ImageOps.invert(white))
    )
    assert np.abs(np.subtract(first.box, drawn.crop(drawn.getbbox()).getbbox()) - margin).max() < 9
    assert first.pixels[first.mask].mean() < 70 and second.pixels[second.mask].mean() < 70
    assert first.mask.sum() == pytest.approx(second.mask.sum(), rel=0.06)


def test_the_holes_of_a_white_leaf_are_not_seeds_but_seeds_on_paper_are():
    page = Page(BLACK).put("leaf", 900, 500, 375, "white", 0)
    assert page.lot([BLACK] * 2, start=370).tally() == (1, {})
    page = Page(BLACK)
    page.pen.polygon([(70, 60), (800, 80), (780, 650), (50, 620)], PAPER)
    assert page.lot([BLACK] * 20).tally()[0] == 20


@pytest.mark.parametrize("squared", [False, True])
def test_seeds_on_ruled_paper(squared):
    page = Page()
    for place in range(15, 1000, 32):
        page.pen.line((0, place, 1000, place), (100, 130, 190))
        if squared:
            page.pen.line((place, 0, place, 750), (100, 130, 190))
    assert page.lot([BLACK] * 20).tally()[0] == 20


@pytest.mark.parametrize("colour", [(120, 35, 40), BLACK])
@pytest.mark.parametrize("blur", [2, 9])
def test_a_shadow_is_not_part_of_the_seed(colour, blur):
    page = Page()
    page.pen.ellipse((430, 330, 630, 440), (190, 180, 170))
    page.image.paste(page.image.filter(ImageFilter.GaussianBlur(blur)))
    page.pen.ellipse((400, 290, 600, 400), colour)
    (bean,) = specimens_in(page.scanned())
    assert bean.mask.sum() * bean.step**2 == pytest.approx(np.pi * 100.5 * 55.5, rel=0.03)


def test_seeds_that_touch_are_parted_and_leaves_that_overlap_are_a_clump():
    page = Page().lot([BROWN] * 10, 50, "round seed")
    for x, y in [(300, 550), (349, 550), (324, 592), (700, 550), (735, 584)]:
        page.disc(50, x, y, BROWN)
    assert page.tally() == (15, {})
    for second in (GREEN, (95, 140, 50)):
        page = (
            Page().put("leaf", 560, 420, 375, GREEN, 1.4).put("leaf", 560, 570, 375, second, 1.75)
        )
        assert page.tally() == (0, {judging.CLUMP: 1})


def test_small_seeds_on_a_large_jpeg_are_found_and_keep_their_size(tmp_path):
    page = Page(size=(2480, 3508))
    for n in range(30):
        page.disc(21, 300 + 350 * (n % 6), 400 + 600 * (n // 6), (50, 35, 30))
    page.image.save(tmp_path / "rape.jpg", quality=92)
    leaves = Preprocess(64, leaves=True, draft=True).load(str(tmp_path / "rape.jpg"))
    drawn = np.count_nonzero(np.asarray(page.image)[..., 0] < 100) / 30
    assert [leaf.mask.sum() * leaf.step**2 for leaf in leaves] == pytest.approx([drawn] * 30, 0.06)
    assert are_leaves_on_a_ground([str(tmp_path / "rape.jpg")])


def test_the_limit_is_refused_by_name(tmp_path, monkeypatch):
    Page().lot([BROWN] * 3100, 10, across=62, step=14, start=20).image.save(tmp_path / "heap.png")
    with pytest.raises(InputError, match=r"heap\.png: has over 2,000 objects"):
        Preprocess(32, leaves=True).load(str(tmp_path / "heap.png"))
    monkeypatch.setattr("gaeor_mm.leaves.finding.MOST_LEAVES", 20)
    assert Page().lot([BROWN] * 20).tally() == (20, {})
    with pytest.raises(InputError):
        Page().lot([BROWN] * 21).cut()


@pytest.mark.parametrize("colour", [GREEN, (246, 246, 246)])
def test_a_masked_cut_out_carries_its_mask_and_knows_where_it_lay(colour):
    page = Page(BLACK).put("leaf", 500, 500, 375, colour, 0.6).disc(40, 500, 375, "white")
    (leaf,) = page.cut(128, masked=True).leaves
    assert_carries_its_mask(leaf)
    assert leaf.mask[64, 64]
    assert np.allclose(np.median(leaf.pixels[leaf.mask], axis=0), np.minimum(colour, 244), atol=2)
    assert abs(np.dot(leaf.axis, (np.cos(0.6), np.sin(0.6)))) > 0.999
    area = np.count_nonzero(np.asarray(page.image)[..., 1] > 50)
    assert leaf.mask.sum() * leaf.step**2 == pytest.approx(area, rel=0.02)


def test_the_cache_keeps_all_of_a_sheet_and_a_blank_says_what_it_holds(tmp_path):
    path = str(tmp_path / "a.png")
    Page().lot([BROWN] * 6).disc(140, 860, 370, (170, 110, 70)).image.save(path)
    preprocess = Preprocess(50, leaves=True)
    fresh = preprocess.sheet(path)
    for _ in range(2):
        np.testing.assert_equal(preprocess.sheet(path, cache=True), fresh)
    Page().disc(24, 700, 200, BLACK).image.save(path)
    with pytest.raises(NoLeafError, match="1 as a coin or punch hole"):
        preprocess.load(path, cache=True)


def test_any_picture_gives_a_sheet():
    rng = np.random.default_rng(0)
    for size in [(1, 1), (7, 900), (9, 9), (3000, 9), (16, 700), (200, 150), (641, 30)] * 3:
        blobs = rng.integers(0, 256, (*rng.integers(1, 12, 2), 3), np.uint8)
        pixels = cv2.resize(blobs, size, interpolation=int(rng.integers(3)))
        image = Image.fromarray(pixels)
        sheet = cut_sheet(image, 24, masked=True)
        assert len(specimens_in(image)) == len(sheet.leaves)
        for left, top, right, bottom in (item.box for item in sheet.leaves + sheet.left_out):
            assert 0 <= left < right <= size[0] and 0 <= top < bottom <= size[1]


def test_overlapping_patches_are_those_that_share_a_pixel():
    rng = np.random.default_rng(0)
    masks = [(rng.random(rng.integers(1, 9, 2)) < 0.3).view(np.uint8) for _ in range(40)]
    found = [Patch(*rng.integers(0, 20, 2), mask) for mask in masks]
    pixels = {p: {(p.top + y, p.left + x) for y, x in np.argwhere(p.mask)} for p in found}
    for patch, others in zip(found, overlapping(found, found)):
        assert others == [other for other in found if pixels[patch] & pixels[other]]


def test_generated_hard_sheets():
    specimens, found, invented, *_ = np.sum([score(hard_sheet(n, 1000)) for n in range(12)], axis=0)
    assert found >= 0.99 * specimens > 200 and invented <= 0.01 * specimens


def test_lots_of_real_grains(real_data):
    assert {score(lot)[:3] for lot in rice_lots(real_data / "rice5", lots=1)} == {(20, 20, 0)}


@pytest.mark.parametrize("colour", [GREEN, BLACK])
def test_rows_of_small_cut_leaves_are_neither_writing_nor_clumps(colour):
    page = Page()
    turn = np.linspace(0, 2 * np.pi, 300)
    for n in range(15):
        star = (10 + 38 * np.abs(np.cos(2.5 * turn)) ** 1.5) * np.exp(1j * (turn + n))
        star += complex(120 + 115 * (n % 5), 120 + 115 * (n // 5))
        page.pen.polygon(list(zip(star.real, star.imag)), colour)
    assert page.tally() == (15, {})


@pytest.mark.parametrize("colour", [BLACK, (215, 180, 110)])
def test_a_leaf_that_touches_a_ruler_is_cut_from_it(colour):
    page = Page()
    page.pen.rectangle((60, 600, 940, 660), colour)
    page.pen.ellipse((100, 330, 260, 604), GREEN)
    page.pen.ellipse((500, 200, 660, 474), GREEN)
    sheet = page.cut()
    assert [leaf.box[3] - leaf.box[1] for leaf in sheet.leaves] == pytest.approx([274] * 2, abs=10)
    assert [item.reason for item in sheet.left_out] == [judging.MADE]


def test_a_ruler_is_no_piece_of_a_blade_and_its_ticks_are_no_seeds():
    blades = Page()
    for x in range(100, 900, 170):
        blades.pen.rectangle((x, 100, x + 60, 540), GREEN)
    blades.pen.rectangle((150, 640, 800, 700), (190, 190, 195))
    assert blades.tally() == (5, {judging.MADE: 1})
    seeds = Page(size=(1600, 1200)).lot([BROWN] * 15, 20)
    seeds.pen.rectangle((200, 950, 1400, 1100), (235, 200, 60))
    for x in range(220, 1380, 8):
        seeds.pen.line((x, 950, x, 990), BLACK, 2)
    assert seeds.tally()[0] == 15


def test_specimens_on_small_cards_are_found():
    page = Page((60, 45, 35), (1200, 900))
    for x in (100, 500, 900):
        page.pen.rectangle((x, 100, x + 200, 280), PAPER)
        for n in range(5):
            page.put("grain", 22, x + 35 + 32 * n, 150 + 70 * (n % 2), BROWN)
    assert page.tally() == (15, {})
    page = Page((60, 45, 35))
    page.pen.rectangle((300, 200, 680, 560), PAPER)
    assert page.put("leaf", 80, 480, 380, GREEN).tally() == (1, {})


def test_a_dotted_mat_is_ground():
    page = Page()
    for x, y in np.ndindex(62, 46):
        page.disc(6, 10 + 16 * x, 10 + 16 * y, (110, 110, 110))
    assert page.put("leaf", 300, 500, 375, GREEN).tally() == (1, {})


def test_needles_and_seeds_beside_a_large_leaf_are_listed():
    page = Page().put("leaf", 700, 400, 330, GREEN, 0)
    for x in range(100, 900, 200):
        page.pen.line((x, 680, x + 120, 690), GREEN, 6)
        page.put("grain", 14, x, 620, BROWN)
    count, reasons = page.tally()
    assert count == 1 and reasons.total() == 8


def test_a_pale_leaf_among_leaves_of_several_shapes_is_kept():
    page = Page()
    for x in (40, 360):
        page.pen.ellipse((x, 40, x + 280, 370), PURPLE)
    page.pen.ellipse((100, 500, 450, 600), GREEN)
    page.pen.ellipse((550, 500, 900, 600), (222, 228, 196))
    assert page.tally() == (4, {})


def test_pale_seeds_with_shadows_on_grey_are_found():
    page = Page((170, 170, 170))
    places = [(120 + 190 * (n % 5), 150 + 200 * (n // 5), n / 2) for n in range(15)]
    for x, y, angle in places:
        page.put("grain", 80, x + 7, y + 7, (95, 95, 95), angle)
    page.image.paste(page.image.filter(ImageFilter.GaussianBlur(3)))
    for n, (x, y, angle) in enumerate(places):
        page.put("grain", 80, x, y, (192 + 2 * n,) * 3, angle)
    assert page.tally() == (15, {})


def test_a_heap_is_a_clump():
    page = Page().lot([BROWN] * 20, 50, step=100, start=80)
    for x, y in page.rng.uniform(-90, 90, (150, 2)):
        page.put("grain", 50, 780 + x, 250 + y, BROWN)
    assert page.tally() == (20, {judging.CLUMP: 1})


def test_poured_grains_are_neither_writing_nor_one_large_grain():
    pixels = np.full((750, 1000, 3), 12, np.uint8)
    for x, y, angle in np.random.default_rng(1).uniform((40, 40, 0), (960, 710, 180), (130, 3)):
        cv2.ellipse(pixels, ((x, y), (60, 16), angle), (220, 220, 230), -1, cv2.LINE_AA)
    sheet = cut_sheet(Image.fromarray(pixels), 16)
    assert {item.reason for item in sheet.left_out} == {judging.CLUMP}
    assert np.mean([leaf.traits[2] < 0.85 for leaf in sheet.leaves]) < 0.03


@pytest.mark.parametrize("gap", [0, 3, 7])
def test_a_close_neighbour_does_not_change_a_seeds_measures(gap):
    page = Page(size=(2000, 900))
    corners = [(100 + 300 * n, 100) for n in range(6)] + [(500, 500), (500, 551 + gap)]
    for x, y in corners:
        page.pen.ellipse((x, y, x + 80, y + 50), BROWN)
    specimens = specimens_in(page.scanned())
    blades = [measure(own, leaf.axis) for own, leaf in zip(specimens, page.cut().leaves)]
    sizes = np.array([blade.measures[:3] for blade in blades])
    assert len(sizes) == 8 and np.abs(sizes / sizes[0] - 1).max() < (0.02 if gap else 0.08)


def test_white_seeds_stay_white(tmp_path):
    page = Page(BLACK).lot([(level,) * 3 for level in (230, 238, 248, 252)], 90)
    page.image.save(tmp_path / "beans.png")
    for sheet in (page.cut(masked=True), measure_file(str(tmp_path / "beans.png")).sheet):
        assert [leaf.pixels[leaf.mask].mean() > 200 for leaf in sheet.leaves] == [True] * 4
