"""Each word has the error rate that it promises, on generated vectors and on generated sheets."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image, ImageFilter
from scipy.stats import binom
from support import ROOT, table

from gaeor_mm import apis
from gaeor_mm.collection.audit import class_similarities, look_alikes, suspects
from gaeor_mm.collection.discriminant import Discriminant
from gaeor_mm.collection.gallery import Gallery
from gaeor_mm.collection.head import Head
from gaeor_mm.collection.relighting import relit
from gaeor_mm.collection.verdicts import Judge, _chance_of
from gaeor_mm.leaves.leaf import mask_of
from gaeor_mm.leaves.quality import fault_of, least_quality
from gaeor_mm.scans.catalog import Sample
from gaeor_mm.scans.fingerprints import PRINT, from_whole_prints
from gaeor_mm.scans.preprocess import Preprocess

WIDTH = 48
NAMES = [f"cultivar_0{n}" for n in range(1, 7)]


def cultivars(count):
    """In families of look-alikes."""
    return torch.randn(10, WIDTH)[torch.arange(count) % 10] + 0.8 * torch.randn(count, WIDTH)


def grown(means, each, noise=0.9):
    return means[:, None] + noise * torch.randn(len(means), each, WIDTH)


def gallery_of(leaves, a_plant=1):
    classes, each = leaves.shape[:2]
    samples = [
        Sample(f"{n:05}", f"{n // each:03}", group=str(1 + n // a_plant))
        for n in range(classes * each)
    ]
    prints = from_whole_prints(50 * torch.randn(len(samples), PRINT).numpy())
    vectors = leaves.flatten(0, 1).half()
    return Gallery.of_vectors(vectors, torch.arange(len(samples)), [WIDTH], samples, prints)


class Model:
    def __init__(self, gallery):
        self.head = head = Head().fit(gallery)
        self.judge = Judge(gallery.classes, head.calibration, head.unfamiliar_below, head.criteria)

    def verdict(self, leaves, label=None):
        outputs = self.head.outputs(leaves)
        label = int(outputs.logits.mean(axis=0).argmax()) if label is None else label
        return self.judge.judge(outputs, np.ones((len(leaves), 4)), label)

    def share(self, word, lots, own=False):
        found = [self.verdict(lot, label if own else None) for label, lot in enumerate(lots)]
        return np.mean([each.verdict == word for each in found])


@pytest.fixture(scope="module")
def world():
    torch.manual_seed(1)  # The tests draw their leaves from seed 0.
    means = cultivars(700)
    return Model(gallery_of(grown(means[:100], 4))), means[:100], means[100:]


@pytest.mark.parametrize("leaves", [1, 3, 12])
def test_few_strangers_match_and_true_names_do_as_foretold(world, leaves):
    model, known, strangers = world
    assert model.share("match", grown(strangers, leaves)) < 0.07
    confirmed = np.mean([model.share("match", grown(known, leaves), True) for _ in range(3)])
    assert confirmed > 0.5
    foretold = model.head.criteria.confirmed_from(leaves)
    # The collection has four leaves a class, so for more it can give a lower bound alone.
    assert confirmed == pytest.approx(foretold, abs=0.12) if leaves <= 4 else confirmed > foretold


@pytest.mark.parametrize("a_plant", [1, 3])
def test_leaves_of_one_plant_and_copies_let_no_more_strangers_through(a_plant):
    def plants(means, count, each):
        return grown(grown(means, count, 0.7).flatten(0, 1), each, 0.6).view(len(means), -1, WIDTH)

    means = cultivars(600)
    model = Model(gallery_of(plants(means[:100], 3, a_plant), a_plant))
    assert model.share("match", plants(means[100:], 1, 3)) < 0.08
    copies = plants(means[100:], 1, 1).repeat(1, 3, 1)
    assert model.share("match", copies) == model.share("match", copies[:, :1]) < 0.1


@pytest.mark.parametrize("size", [8, 40])
def test_one_plain_off_type_is_not_lost_in_a_large_lot(world, size):
    model, known, _ = world
    lots = grown(known, size)
    lots[:, 0] = lots[:, 0].roll(1, dims=0)
    assert model.share("mixed", lots, True) > 0.9


def test_a_learned_sheet_does_not_vouch_for_its_own_name(leaf_model, collection, tmp_path):
    for name, label in zip(NAMES[:4], reversed(NAMES[:4])):
        sheet(sorted(collection.glob(f"train/{name}/*")), tmp_path / "data" / label / "sheet.png")
    model = apis.fit(tmp_path / "data", tmp_path / "m", base=leaf_model["model"], views=1)["model"]
    found = apis.verify(model, tmp_path / "data").verdicts
    assert {item.verdict for item in found} == {"unsure"}
    assert any("only another can confirm" in item.note for item in found)


def test_a_rare_dark_class_is_not_poor():
    labels = np.arange(120) // 3
    qualities = np.where(labels[:, None] == 7, [288, 55, 0.5, 0.6], [288, 130, 0.5, 0.6])
    least = least_quality(qualities, labels)
    assert not fault_of(qualities[21:22], least) and fault_of(qualities[:1] * [1, 0.2, 1, 1], least)


def test_a_collection_says_what_it_lacks_to_confirm_a_name():
    two = gallery_of(grown(cultivars(2), 9))
    assert "three classes to try" in Head().fit(two).criteria.lack
    tuned = replace(gallery_of(grown(cultivars(30), 4)), tuned=np.arange(120) % 4 == 0)
    assert "base never saw" in Head().fit(tuned).criteria.lack
    single = gallery_of(grown(cultivars(30), 2)).select([0, 1, *range(2, 60, 2)])
    assert "more leaves" in Head().fit(single).criteria.lack


def test_a_collection_that_tells_little_apart_confirms_nothing():
    means = cultivars(60)
    model = Model(gallery_of(grown(means, 3, noise=4)))
    assert "cannot confirm" in model.head.criteria.sentences()[0]
    found = [model.verdict(lot) for lot in grown(means, 1, noise=4)]
    assert {own.verdict for own in found} == {"unsure"}
    assert all("cannot confirm" in own.note for own in found if not own.said.unfamiliar)


def test_trust_is_right_as_often_as_it_says():
    means = cultivars(100)
    model, right = Model(gallery_of(grown(means, 4, 1.2))), {"high": [], "medium": [], "low": []}
    for label, leaves in enumerate(grown(means, 10, 1.2)):
        for leaf in leaves:
            outputs = model.head.outputs(leaf[None])
            trust, reason = model.judge.trust(outputs, np.ones((1, 4)))
            assert bool(reason) == (trust != "high")
            right[trust].append(outputs.logits.argmax() == label)
    high, medium, low = (np.mean(own) for own in right.values())
    assert high > 0.96 and high > medium > 0.7 > low and min(map(len, right.values())) > 30


@pytest.mark.parametrize("size", [4, 20])
def test_off_types_are_counted_and_pure_lots_are_not_mixed(world, size):
    model, known, _ = world
    pure = grown(known, size)
    assert model.share("mixed", pure, True) < 0.05
    assert model.share("mixed", pure.roll(1, dims=0), True) == 0
    lots = torch.cat([pure[:, size // 4 :], pure.roll(1, dims=0)[:, : size // 4]], dim=1)
    found = [model.verdict(lot, label) for label, lot in enumerate(lots)]
    assert np.mean([own.verdict == "mixed" for own in found]) > 0.9
    planted = np.arange(size) >= 3 * size // 4
    assert np.mean([own.off_types == planted for own in found]) > 0.97


@pytest.mark.parametrize(("count", "leaves"), [(0, 5), (1, 4), (2, 20), (30, 2000), (900, 2000)])
def test_the_chance_of_false_off_types_is_the_binomial_tail(count, leaves):
    rate = 0.01 if count < 2 else 0.02
    assert _chance_of(count, leaves) == pytest.approx(binom.sf(count - 1, leaves, rate), abs=1e-9)


def test_shifts_make_the_head_pass_over_a_change_of_light():
    means, light = cultivars(40), torch.randn(2, WIDTH)
    gallery = gallery_of(grown(means, 3))
    relit_gallery = replace(gallery, shifts=(2 * torch.randn(120, 2) @ light).half())
    tested = grown(means, 5).flatten(0, 1) + 3 * light[0]
    right = []
    for own in (gallery, relit_gallery):
        fit = Discriminant.solve(own)
        cosines, _ = fit.compare(fit.whitening.units(tested))
        right.append((cosines.argmax(dim=1) == torch.arange(200) // 5).float().mean())
    assert right[1] > right[0] + 0.05


def test_a_relit_leaf_keeps_its_mask_and_is_the_same_each_time(collection):
    (leaf,) = Preprocess(96, leaves=True, masked=True).load(str(next(collection.rglob("*.png"))))
    first, second = relit(leaf, True), relit(leaf, True)
    assert np.array_equal(first.pixels, second.pixels) and (first.pixels != leaf.pixels).any()
    assert (mask_of(first.pixels) != mask_of(leaf.pixels)).mean() < 0.01


def test_audit_tells_strong_suspects_duplicates_and_a_misfiled_plant_apart():
    gallery = gallery_of(grown(cultivars(60), 6))
    head = Head().fit(gallery)
    assert np.mean([own.strength == "strong" for own in suspects(gallery, head)]) < 0.02
    assert not any(pair.same for pair in look_alikes(gallery, head, class_similarities(head)))

    samples = list(gallery.samples)
    changes = {0: "twin", 1: "twin", 2: "twin", 6: "005", 7: "005"}
    changes |= {6 * label: f"{label + 3:03}" for label in range(10, 50, 4)}
    for place, label in changes.items():
        samples[place] = samples[place]._replace(label=label)
    planted = gallery.relabel(samples)
    head = Head().fit(planted)
    strong = {int(s.sample.path) for s in suspects(planted, head) if s.strength == "strong"}
    assert len(strong & set(range(60, 300, 24))) >= 8 and not strong & set(range(6))
    first, second, *_ = look_alikes(planted, head, class_similarities(head))
    assert (first.label, first.other, first.same, second.same) == ("000", "twin", True, False)


def sheet(paths, out):
    out.parent.mkdir(parents=True, exist_ok=True)
    image = Image.new("RGB", (160 * len(paths), 160), (246, 246, 242))
    for place, path in enumerate(paths):
        image.paste(Image.open(path), (160 * place, 0))
    image.save(out)
    return out


def test_an_off_type_is_named_by_its_leaf(gaeor, leaf_model, collection, tmp_path):
    own = sorted((collection / "test" / NAMES[0]).iterdir())
    lot = sheet(
        [own[0], collection / "test" / NAMES[3] / "5.png", *own[1:]],
        tmp_path / "d" / NAMES[0] / "lot.png",
    )
    said = gaeor("verify", leaf_model["model"], tmp_path / "d", "--out", tmp_path / "v.csv")
    (row,) = table(tmp_path / "v.csv")
    assert [row[name] for name in ("verdict", "leaves", "off_types", "purity")] == [
        "mixed",
        "4",
        "1",
        "0.75",
    ]
    assert "1 mixed" in said.out and float(row["purity_low"]) < 0.4 < 0.9 < float(
        row["purity_high"]
    )
    found = apis.verify(leaf_model["model"], tmp_path / "d", by="leaf").verdicts
    assert [(item.leaf, item.off_types) for item in found] == [(1, 0), (2, 1), (3, 0), (4, 0)]
    assert found[1].likelier == NAMES[3] and 160 < found[1].box[0] < 320
    (item,) = apis.predict(leaf_model["model"], lot)
    assert item.trust == "low" and "1 of the 4" in item.reason


def test_one_sheet_a_class_is_scored_and_verified(gaeor_run, collection, tmp_path):
    for name in NAMES[:4]:
        sheet(sorted(collection.glob(f"*/{name}/*")), tmp_path / "data" / name / "sheet.png")
    fitted = apis.fit(tmp_path / "data", tmp_path / "m", base=gaeor_run["model"], whole_image=False)
    assert fitted["images"] == 28 and any("within sheets" in note for note in fitted["notes"])
    report = apis.report(fitted["model"], tmp_path / "data", tmp_path / "r.html")
    assert (report["top1"], report["images"]) == (fitted["top1"], 28)
    found = apis.verify(fitted["model"], tmp_path / "data")
    assert [(item.leaves, item.held_out, item.likelier) for item in found.verdicts] == [
        (7, True, "")
    ] * 4
    assert "within sheets" in found.notes[-1] and "match" not in {v.verdict for v in found.verdicts}
    assert [own[1:3] for own in apis.info(fitted["model"]).classes] == [(1, 7)] * 4
    assert apis.edit(fitted["model"], tmp_path / "e", remove=NAMES[0])["images"] == 21


@pytest.mark.parametrize(
    ("fault", "change"),
    [
        ("small", lambda image: image.resize((56, 56), Image.Resampling.LANCZOS)),
        ("dark", lambda image: image.point(lambda value: 0.3 * value)),
        ("grey", lambda image: image.convert("L")),
        ("blurred", lambda image: image.filter(ImageFilter.GaussianBlur(2.5))),
    ],
)
def test_a_poor_picture_gets_that_as_its_reason(fault, change, leaf_model, collection, tmp_path):
    (tmp_path / NAMES[1]).mkdir()
    good = shutil.copy(collection / "test" / NAMES[1] / "5.png", tmp_path / NAMES[1])
    change(Image.open(collection / "test" / NAMES[1] / "6.png")).save(tmp_path / NAMES[1] / "6.png")
    model = apis.open_model(leaf_model["model"])
    sound, poor = apis.predict(model, tmp_path)
    assert (sound.path, sound.poor) == (str(good), False)
    assert (poor.poor, poor.trust, poor.unfamiliar) == (True, "low", None)
    verdict = apis.verify(model, tmp_path).verdicts[1]
    assert verdict.verdict == "unsure" and f"too {fault}" in verdict.note == poor.reason


def test_a_file_of_format_2_gets_the_verdicts_and_trust(tmp_path):
    folder = ROOT / "tests/fixtures/format2"
    assert "his collection" in apis.info(folder / "fit.safetensors").rates[0]
    (item,) = apis.predict(folder / "fit.safetensors", folder / "sheet.png")
    assert item.trust in ("high", "medium", "low") and not item.poor
    exported = apis.export(folder / "fit.safetensors", tmp_path / "m.onnx")["model"]
    assert apis.info(exported).rates == apis.info(folder / "fit.safetensors").rates
