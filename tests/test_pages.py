"""The report, the audit and the picture sheet in Chromium, on made-up results."""

import re
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
from browsing import PHONE, assert_fits_a_phone_and_paper, downloaded, downloaded_rows
from openpyxl import load_workbook
from PIL import Image
from scipy.cluster.hierarchy import cophenet, linkage
from scipy.spatial.distance import squareform
from support import noise, table

from gaeor_mm import apis
from gaeor_mm.collection.audit import Background, LookAlike, Suspect
from gaeor_mm.collection.criteria import Criteria
from gaeor_mm.collection.verdicts import Judge
from gaeor_mm.evaluation.answers import Calibration, Outputs
from gaeor_mm.evaluation.scores import Outcome
from gaeor_mm.evaluation.summary import result
from gaeor_mm.inference.predictions import Prediction
from gaeor_mm.leaves.leaf import Leaf
from gaeor_mm.leaves.quality import MEASURES
from gaeor_mm.pages.audit import MOST_CARDS, render_audit
from gaeor_mm.pages.collection import dendrogram
from gaeor_mm.pages.html import Words, percent
from gaeor_mm.pages.picture_sheet import render_sheet
from gaeor_mm.pages.report import render_report
from gaeor_mm.scans.catalog import Catalog, Sample
from gaeor_mm.scans.preprocess import Preprocess

ODD = ["Béclan", "Pinot_Noir", "=1+1", "<img src=x onerror=fail()>", "007"]
CARD = ".items > :visible"


def data(folder, classes):
    """Four images a class. Only those of the first class exist."""
    names = [*ODD, *(f"Accession {n}" for n in range(classes - len(ODD)))]
    samples = [
        Sample(str(folder / f"{place}-{n}.png"), name)
        for place, name in enumerate(names)
        for n in range(4)
    ]
    for n in range(4):
        noise(folder / f"0-{n}.png", n)
    return Catalog(folder, samples, names)


def outcomes(catalog):
    """The first class is taken for three others. In the rest, one is wrong and one is weak."""
    scored = []
    for place, sample in enumerate(catalog.samples):
        label, n = divmod(place, 4)
        if n == 0 or (label == 0 and n < 3):
            item = Outcome(label, (label + n + 1) % len(catalog.classes), 0.6 if label else 1.0, 1)
        else:
            item = Outcome(label, label, 0.23 if n == 1 else 0.99, 0)
        scored.append((sample, item))
    return scored


def show(page, folder, text):
    (folder / "page.html").write_text(text, "utf-8")
    page.goto((folder / "page.html").as_uri())


def show_report(page, folder, classes):
    catalog = data(folder, classes)
    card = SimpleNamespace(classes=catalog.classes, preprocess=Preprocess(leaves=True))
    scored = outcomes(catalog)
    scores = result(scored, catalog.classes, catalog, ["a routine note", "a copy has two labels"])
    text = render_report("m.safetensors", card, scored, catalog, scores, scores["notes"][1:])
    show(page, folder, text)


def similarities(classes):
    means = np.random.default_rng(0).normal(size=(classes, 6))
    means /= np.linalg.norm(means, axis=1, keepdims=True)
    return means @ means.T


def show_audit(page, folder, classes, strong, tells=False):
    """Each of ``strong`` classes has a strong suspect, and the first has two weak ones too."""
    catalog = data(folder, classes)
    names = catalog.classes
    suspects = []
    for place, sample in enumerate(catalog.samples):
        label, n = divmod(place, 4)
        strength = "strong" if n == 0 and label < strong else "weak" if place < 3 else "none"
        margin = {"strong": 0.3, "weak": 0.1, "none": -0.2}[strength]
        suspects.append(Suspect(sample, names[0 if label else 1], margin, strength))
    suspects.sort(key=lambda suspect: -suspect.margin)
    pairs = [LookAlike(a, b, 0.5, a == names[0]) for a, b in pairwise(names)]
    scores = result(outcomes(catalog), names, catalog, [])
    found = (scores, suspects, pairs, Background(50, tells, "what was found"))
    show(page, folder, render_audit(catalog, names, similarities(classes), True, *found))


def column(listing, number):
    return listing.locator(f"{CARD} > :nth-child({number})").all_inner_texts()


def colour(element):
    return element.evaluate("(own) => getComputedStyle(own).backgroundColor")


def test_a_report_is_searched_filtered_sorted_and_downloaded(page, tmp_path):
    show_report(page, tmp_path, 30)
    assert page.title() == "How well the model names cultivars"
    assert "a copy has two labels" in page.inner_text(".box.bad:has(li)").lower()
    assert "routine" in page.inner_text(".box.plain:has(li)")
    assert "first 12 of 32" in page.inner_text("#confused + p")
    assert len(downloaded_rows(page.locator("#pairs"), tmp_path)) == 32

    classes = page.locator("#classes")
    assert column(classes, 6)[0] == ", ".join(f"{name} (1×)" for name in ODD[1:4])
    for typed, found in [("BECLAN", ODD[0]), ("pinot noir", ODD[1]), ("pinotnoir", ODD[1])]:
        classes.get_by_role("searchbox").fill(typed)
        assert found in column(classes, 1)
    classes.get_by_role("searchbox").fill("beclan25")  # the end of one cell and the next
    assert not column(classes, 1) and "Nothing" in classes.get_by_role("status").inner_text()

    photos = page.locator("#photos")
    assert "Showing 25 of 120" in photos.locator(".more").inner_text()
    for name in ("Wrong 32", "Wrong but sure 3", "Right but weak 29"):
        photos.get_by_role("button", name=name, exact=True).click()
    assert set(column(photos, 5)) == {"23"}
    page.emulate_media(media="print")
    assert len(column(photos, 1)) == 29
    assert "29 of the 120 photos: Right but weak" in photos.get_by_role("status").inner_text()
    page.emulate_media(media="screen")
    file = downloaded(photos, "CSV", tmp_path)
    assert file.name == "photos-right-but-weak.csv" and len(table(file)) == 29
    assert "'=1+1" in [row["Filed as"] for row in table(file)]
    rows = list(load_workbook(downloaded(photos, "Workbook", tmp_path)).active.rows)[1:]
    assert {(row[2].data_type, row[4].value) for row in rows} == {("s", 23)}
    assert set(ODD[1:]) <= {row[2].value for row in rows}

    photos.get_by_role("button", name="All").first.click()
    photos.get_by_role("button", name="Probability").focus()
    for direction, first in [("ascending", "23"), ("descending", "100")]:
        page.keyboard.press("Enter")
        assert photos.locator("[aria-sort]").get_attribute("aria-sort") == direction
        assert column(photos, 5)[0] == first
    assert_fits_a_phone_and_paper(page)


def test_an_audit_shows_its_findings_and_no_suspect_as_an_example(page, tmp_path):
    show_audit(page, tmp_path, 48, strong=3, tells=True)
    alarming = colour(page.locator("#background"))
    show_audit(page, tmp_path, 48, strong=3)
    assert colour(page.locator("#background")) != alarming
    cards = page.locator("#suspect-cards")
    assert cards.locator(".badge").all_inner_texts() == ["Strong"] * 3 + ["Weak"] * 2
    suspects = set(re.findall(r"\d+-\d", " ".join(cards.locator(".marked").all_inner_texts())))
    examples = page.locator("figure:not(.marked)").all_inner_texts()
    assert len(suspects) == 5 and suspects.isdisjoint(re.findall(r"\d+-\d", " ".join(examples)))
    assert "May be one" in page.inner_text("#pair-cards .card:has(img)")

    small = cards.locator(".marked img").first
    small.click()
    assert page.locator("dialog figure").count() == 3
    assert page.locator("dialog img").first.bounding_box()["width"] > 2 * 170
    page.keyboard.press("Escape")
    assert not page.is_visible("dialog") and small.bounding_box()["width"] < 170

    assert page.locator("#map text").count() == 48
    assert_fits_a_phone_and_paper(page)
    page.set_viewport_size(PHONE)
    first = page.locator("#tree .tree p").first.bounding_box()
    assert 0 < first["x"] < first["x"] + first["width"] < PHONE["width"]


def test_an_audit_of_1938_classes_says_what_it_cuts_and_finds_any_name(page, tmp_path):
    show_audit(page, tmp_path, 1938, strong=100)
    assert f"first {MOST_CARDS} of 102" in page.inner_text("#doubted + p")
    assert len(downloaded_rows(page.locator("#suspects"), tmp_path)) == 102
    assert re.search(r"\d+ of 1,938 have room", page.inner_text("#map"))
    for chart, found in [("#map", "text.found"), ("#tree", "p.found")]:
        page.fill(f"{chart} input", "accession_1500")
        assert page.locator(f"{chart} {found}").all_text_contents() == ["Accession 1500"]
        name = page.locator(f"{chart} {found}").bounding_box()
        frame = page.locator(f"{chart} .frame").bounding_box()
        assert frame["y"] <= name["y"] < frame["y"] + frame["height"]
        page.fill(f"{chart} input", "no such")
        assert page.inner_text(f"{chart} .status") == "Nothing matches."


def test_the_strips_of_a_dendrogram_join_the_rows_at_their_heights():
    names = [str(n) for n in range(21)]
    alike = similarities(len(names))
    strips = dendrogram(alike, names)
    order = [int(name) for strip in strips for name in strip.names]
    distances = np.sqrt((2 - 2 * alike).clip(0))
    heights = squareform(cophenet(linkage(squareform(distances, checks=False), "average")))
    drawn = []
    for row in range(len(names) - 1):  # Two rows join at the nearest upright between them.
        strip = next(own for own in reversed(strips) if own.top <= row)
        joins = re.findall(r"M\d+ ([\d.]+)H(\d+)V([\d.]+)", strip.path)
        spans = [(sorted((float(a), float(b))), int(x)) for a, x, b in joins]
        drawn.append([x for (top, bottom), x in spans if top < row + 0.5 < bottom])
    true = heights[order[:-1], order[1:]]
    places = 400 * (true - 0.9 * true.min()) / (true.max() - 0.9 * true.min())
    assert all(round(place) in own for place, own in zip(places, drawn))
    assert sorted(order) == list(range(21))


def test_a_sheet_is_no_surer_than_its_answers(page, tmp_path):
    pixels = np.full((32, 32, 3), 99, np.uint8)
    leaves = (Leaf(pixels, (0, 0, 32, 32), np.ones((32, 32), bool)),)
    base = Prediction("a/sure.png", ODD[:2], [0.999, 0.001], False, leaves=leaves, trust="high")
    scene = np.random.default_rng(0).integers(256, size=(12, 12, 3), dtype=np.uint8)
    Image.fromarray(scene).resize((200, 200)).save(tmp_path / "bird.png")
    weak = base._replace(probabilities=[0.23, 0.2], trust="low")
    items = [
        base._replace(leaves=leaves * 9),
        weak._replace(path="a/guess.png", reason="another is nearly as likely"),
        weak._replace(path="a/dark.png", reason="it is too dark; add light", poor=True),
        weak._replace(path=str(tmp_path / "bird.png"), unfamiliar=True, leaf=1),
        Prediction("a/bad.png", [], [], error="a/bad.png: is not a JPEG"),
    ]
    apis.write_predictions(items, tmp_path / "sheet.html")
    page.goto((tmp_path / "sheet.html").as_uri())
    sure, guess, dark, bird, bad = page.locator(CARD).all_inner_texts()
    assert page.locator(".headline b").all_inner_texts() == ["Béclan"]
    assert "High trust" in sure and ">99%" in sure and "9 leaves together, of which 6" in sure
    assert "Only a guess" in guess and "Another is nearly as likely." in guess
    assert "add light" in dark and "It is not a JPEG." in bad
    assert "leaf 1" not in bird and "Béclan" not in bird and "plain ground" in bird
    rows = downloaded_rows(page.locator("#predictions"), tmp_path)
    assert [row["error"] for row in rows[::4]] == ["", "it is not a JPEG"]
    page.get_by_role("button", name="Low trust 2").click()
    assert page.locator(CARD).count() == 2
    assert_fits_a_phone_and_paper(page)


def test_a_sheet_names_no_scene_or_mixed_lot_and_hides_no_column(tmp_path):
    cosines = np.array([[0.9, 0.1]] * 6 + [[0.1, 0.9]] * 3)
    criteria = Criteria([0.5], [1], "", 0.3, 0.2, 0.9, 0.5, [], [0] * MEASURES)
    judge = Judge(ODD[:2], Calibration(20, 0, 0.1, 0.01), 6, criteria)
    trust, reason = judge.trust(Outputs(20 * cosines, np.eye(9)), np.ones((9, MEASURES)))
    leaves = (Leaf(np.zeros((8, 8, 3), np.uint8), (0, 0, 8, 8), np.ones((8, 8), bool)),)
    lot = Prediction("lot.png", ODD[:1], [0.99], False, leaves=leaves, trust=trust, reason=reason)
    text = render_sheet([lot._replace(cells=(("donor", "Alice"),))])
    assert "may not all be of one cultivar" in text and "99%" not in text and "Alice" not in text

    scene = np.random.default_rng(0).integers(256, size=(12, 12, 3), dtype=np.uint8)
    Image.fromarray(scene).resize((200, 200)).save(tmp_path / "bird.png")
    bird = lot._replace(path=str(tmp_path / "bird.png"), trust="medium", reason="")
    text = render_sheet([bird._replace(group="Row 1")])
    assert "Probably" not in text and "plain ground" in text
    text = render_sheet([bird._replace(leaf=n, unfamiliar=True) for n in (1, 2, 3)])
    assert text.count("data-records=") == 1
    failed = Prediction("a/bad.png", [], [], error="no", group="Row 1")
    assert "bad.png</h3>" in render_sheet([failed])


def test_a_weak_answer_is_one_of_low_trust(tmp_path):
    catalog = data(tmp_path, 5)
    card = SimpleNamespace(classes=catalog.classes, preprocess=Preprocess(leaves=True))
    said = [Outcome(0, 0, 0.95, 0, trust="low"), Outcome(0, 0, 0.45, 0, trust="medium")]
    scored = list(zip(catalog.samples, said))
    scores = result(scored, catalog.classes, catalog, [])
    text = render_report("m", card, scored, catalog, scores, [])
    assert re.findall(r'data-tags="weak">.*?class="number">(\d+)', text) == ["95"]


def test_notes_are_in_the_readers_words_but_names_stay():
    words = Words.of(True, ["first class", "merlot"])
    note = "merlot is likelier: add both classes, no class, first class, class/a.png or a subclass"
    assert words.say(note) == (
        "merlot is likelier: add both cultivars, no cultivar, first class, class/a.png or a "
        "subclass."
    )
    assert Words.of(False, []).say("other classes") == "Other classes."


@pytest.mark.parametrize(
    ("share", "shown"), [(0, "0%"), (0.004, "<1%"), (0.23, "23%"), (0.996, ">99%"), (1, "100%")]
)
def test_rounding_makes_nothing_certain(share, shown):
    assert percent(share) == shown
