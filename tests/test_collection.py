"""A collection can be added to and corrected, is judged fairly, and is never lost."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from PIL import Image
from safetensors.torch import load_file
from support import ROOT, assert_identical, table

from gaeor_mm import apis
from gaeor_mm.errors import InputError
from gaeor_mm.scans.fingerprints import WHOLE, from_whole_prints
from gaeor_mm.scans.learned import Learned
from gaeor_mm.weights.stored import read_stored, write_stored

NAMES = [f"cultivar_0{n}" for n in range(1, 7)]


@pytest.fixture
def fit(gaeor_run, tmp_path):
    def run(data, name, **options):
        return apis.fit(data, tmp_path / name, base=gaeor_run["model"], **options)["model"]

    return run


@pytest.fixture
def season(collection, tmp_path):
    """Copies the collection's images of some patterns to a folder."""

    def make(name, *patterns):
        for path in (path for pattern in patterns for path in collection.glob(pattern)):
            (tmp_path / name / path.parent.name).mkdir(parents=True, exist_ok=True)
            shutil.copy(path, tmp_path / name / path.parent.name)
        return tmp_path / name

    return make


def assert_same_model(first, second):
    assert_identical(load_file(first), load_file(second))
    cards = [apis.open_model(path).card for path in (first, second)]
    for name in ("classes", "calibration", "unfamiliar_below", "fold_notes"):
        assert getattr(cards[0], name) == getattr(cards[1], name)
    assert cards[0].out_of_fold.tobytes() == cards[1].out_of_fold.tobytes()


def claims(out, rows):
    out.write_text("\n".join(["file,cultivar,vine", *(",".join(map(str, row)) for row in rows)]))
    return out


def test_seasons_give_one_model_in_any_order(fit, season, tmp_path):
    one = season("one", "train/*[456]/[12].png", "train/*1/1.png")
    two = season("two", "train/*[123]/[23].png", "train/*6/3.png")
    three = season("three", "train/*/4.png")
    ends = []
    for name, (first, second, third) in enumerate([(one, two, three), (three, two, one)]):
        more = apis.add(fit(first, f"a{name}"), second, tmp_path / f"b{name}")["model"]
        ends.append(apis.add(more, third, tmp_path / f"c{name}")["model"])
    for part in (one, two, three):
        shutil.copytree(part, tmp_path / "all", dirs_exist_ok=True)
    assert_same_model(*ends)
    assert_same_model(ends[0], fit(tmp_path / "all", "whole"))


def test_add_prints_plain_text_of_a_model_that_had_a_leafless_image(gaeor, fit, season, tmp_path):
    old = season("old", "train/*[12]/*")
    Image.new("RGB", (99, 99), "white").save(old / NAMES[0] / "blank.png")
    model = fit(old, "m", whole_image=False)
    said = gaeor("add", model, season("new", "train/*3/*"), "--out", tmp_path / "n")
    assert f"count as wrong (1): an earlier {NAMES[0]}" in said.err and "\0" not in said.err


def test_no_output_drops_pictures_that_the_inputs_lack(gaeor, fit, season, tmp_path):
    first = season("first", "train/*[12]/*")
    second, third = season("second", "train/*3/*"), season("third", "train/*4/*")
    model, newer = fit(first, "m"), tmp_path / "newer"
    apis.add(model, second, newer)
    before = newer.read_bytes(), Path(model).read_bytes()
    said = gaeor("add", model, third, "--out", newer, status=1).err
    assert f"lose 4 (of {NAMES[2]})" in said and f"gaeor add {newer} DATA" in said
    with pytest.raises(InputError, match="would lose 8"):
        fit(season("other", "train/*[56]/*"), "m")
    assert before == (newer.read_bytes(), Path(model).read_bytes())

    apis.add(model, second, newer)
    shutil.copytree(second, third, dirs_exist_ok=True)
    assert apis.add(model, third, newer)["classes"] == 4
    (first / NAMES[0] / "1.png").rename(first / NAMES[1] / "moved.png")
    assert Path(fit(first, "m")).read_bytes() != before[1]


def test_add_does_not_undo_a_correction_in_its_output(fit, season, tmp_path):
    model, more = fit(season("first", "train/*[1-5]/*"), "m"), season("second", "train/*6/*")
    renamed = apis.edit(model, tmp_path / "e", rename={NAMES[2]: "A"})
    assert renamed["ece"] == pytest.approx(apis.info(model).scores["ece"], abs=1e-3)
    apis.add(renamed["model"], more, tmp_path / "n")
    with pytest.raises(InputError, match=f"other labels than .* {NAMES[2]}"):
        apis.add(model, more, tmp_path / "n")


def test_a_fine_tuned_base_does_not_hold_its_pictures_vectors(fit, leaves, season):
    fit(leaves / "train", "m")
    with pytest.raises(InputError, match="would lose 9"):
        fit(season("other", "train/*[12]/*"), "m")


def test_a_fit_of_format_1_is_not_replaced_from_other_pictures(fit, season, tmp_path):
    shutil.copy(ROOT / "tests/fixtures/format1/fit.safetensors", tmp_path / "m")
    with pytest.raises(InputError, match="would lose"):
        fit(season("data", "train/*[12]/*"), "m")


def test_an_open_model_does_not_change_with_its_file(fit, season, collection):
    model, other = (
        fit(season("a", "train/*[12]/*"), "a.safetensors"),
        fit(collection, "b.safetensors"),
    )
    for opened in (apis.open_model(model), apis.load_model(model)):
        answers = [next(apis.predict(opened, collection / "test")).probabilities]
        saved = Path(model).read_bytes()
        shutil.copyfile(other, model)
        answers.append(next(apis.predict(opened, collection / "test")).probabilities)
        os.truncate(model, 0)
        answers.append(next(apis.predict(opened, collection / "test")).probabilities)
        Path(model).write_bytes(saved)
        assert answers[0] == answers[1] == answers[2]


def test_predict_leaves_no_earlier_answers_in_its_table(gaeor, fitted_run, leaves, tmp_path):
    out = tmp_path / "p.csv"
    gaeor("predict", fitted_run["model"], leaves / "test", "--out", out)
    gaeor("predict", fitted_run["model"], tmp_path / "absent.png", "--out", out, status=1)
    assert table(out) == []


def test_a_learned_picture_does_not_speak_for_a_plants_new_leaves(leaf_model, collection, tmp_path):
    learned = [collection / "train" / NAMES[0] / "1.png"]
    own, others = ([*(collection / "test" / name).glob("[56].png")] for name in NAMES[:2])
    reverse = [*(collection / "train" / NAMES[1]).glob("[123].png"), own[0]]
    plants = {"true": learned + own, "false": learned + others, "reverse": reverse}
    rows = [(path, NAMES[0], vine) for vine, paths in plants.items() for path in paths]
    found = []
    for start, stop in ((0, 3), (3, 6), (6, 10)):  # A table lists a file once.
        data = claims(tmp_path / "t.csv", rows[start:stop])
        found += apis.verify(leaf_model["model"], data, by="group").verdicts
    assert [item.verdict == "match" for item in found] == [True, False, False]
    assert [(item.leaves, item.held_out) for item in found] == [(3, True), (3, True), (4, True)]
    assert found[1].likelier == found[2].likelier == NAMES[1]


def test_a_corrected_claim_is_judged_without_the_wrong_label(leaf_model, season, tmp_path):
    data = season("data", "train/*/*")
    wrong = (data / NAMES[0] / "1.png").rename(data / NAMES[1] / "wrong.png")
    model = apis.fit(data, tmp_path / "m", base=leaf_model["model"], views=1)["model"]
    found = apis.verify(model, claims(tmp_path / "t.csv", [(wrong, NAMES[0], "")]))
    (item,) = found.verdicts
    assert item.probability > 0.5 and not item.likelier and "cross-validation" in found.notes[0]
    assert next(apis.predict(model, wrong)).labels[0] == NAMES[1]


def test_a_picture_that_cannot_be_held_out_confirms_nothing(fit, season, tmp_path):
    data = season("data", "train/*[12]/*", "train/*3/1.png")
    found = apis.verify(fit(data, "m"), data)
    assert (found.verdicts[-1].verdict, found.verdicts[-1].probability) == ("unsure", None)
    assert found.notes[0].startswith("8 of these") and found.notes[1].startswith("1 have")


def test_an_edit_equals_a_fit_to_the_corrected_data(gaeor, fit, season, tmp_path):
    right = season("right", "train/*[1-4]/*")
    (right / NAMES[0]).rename(right / "Béclan")
    wrong = season("wrong", "train/*[1-5]/*", "test/*3/5.png")
    (wrong / NAMES[0]).rename(wrong / "Beclam")
    (wrong / "synonym").mkdir()
    for name in ("1.png", "2.png"):
        (wrong / NAMES[1] / name).rename(wrong / "synonym" / name)
    (wrong / NAMES[3] / "1.png").rename(wrong / NAMES[2] / "misfiled.png")
    model = fit(wrong, "wrong.safetensors")
    forgotten = tmp_path / "again.jpg"
    Image.open(wrong / NAMES[2] / "5.png").transpose(Image.Transpose.ROTATE_90).save(forgotten)
    shutil.rmtree(wrong)

    said = gaeor(
        *("edit", model, "--out", tmp_path / "edited"),
        *("--rename", "Beclam", "Be\u0301clan ", "--rename", "synonym", NAMES[1]),
        *("--remove", NAMES[4], "--forget", forgotten),
        *("--relabel", season("fix", "train/*4/1.png", "test/*4/5.png")),
    )
    assert_same_model(tmp_path / "edited", fit(right, "right.safetensors"))
    for note in ("merged synonym into", f"{NAMES[2]} to {NAMES[3]}", "never learned (1)"):
        assert note in said.err


def test_names_swap_at_once_and_groups_follow_the_data(fit, season, tmp_path):
    data = season("data", "train/*[12]/*")
    swap = {NAMES[0]: NAMES[1], NAMES[1]: NAMES[0]}
    rows = [
        (p, swap[p.parent.name], p.parent.name + str(int(p.stem) % 2)) for p in data.glob("*/*")
    ]
    corrected, model = claims(tmp_path / "t.csv", rows), fit(data, "m")
    apis.edit(model, tmp_path / "relabelled", relabel=corrected)
    assert_same_model(tmp_path / "relabelled", fit(corrected, "grouped"))
    apis.edit(model, tmp_path / "swapped", rename=swap)
    assert_same_model(
        tmp_path / "swapped", fit(claims(corrected, [(*r[:2], "") for r in rows]), "s")
    )


def test_relabelling_undoes_a_picture_learned_under_two_names(fit, season, tmp_path):
    right = season("right", "train/*[12]/*")
    wrong = shutil.copytree(right, tmp_path / "wrong")
    (wrong / NAMES[0] / "1.png").rename(wrong / NAMES[1] / "misfiled.png")
    with pytest.raises(InputError, match="gaeor edit --relabel"):
        apis.add(fit(wrong, "m"), right, tmp_path / "both")
    apis.add(tmp_path / "m", right, tmp_path / "both", strict=False)
    apis.edit(tmp_path / "both", tmp_path / "mended", relabel=right)
    assert_same_model(tmp_path / "mended", fit(right, "whole"))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "nothing to edit"),
        ({"remove": "Cultivar 2"}, "no class 'Cultivar 2'; the nearest names are 'cultivar_02'"),
        ({"rename": {"cultivar_3": "x"}}, "nearest names are 'cultivar_03'"),
        ({"rename": {NAMES[0]: " "}}, "is empty"),
        ({"rename": {NAMES[0]: "Cultivar-02"}}, "differ only in letter case"),
        ({"rename": [(NAMES[0], "a"), (NAMES[0], "b")]}, "renamed twice"),
        ({"rename": {NAMES[0]: "a"}, "remove": NAMES[0]}, "both removed and renamed"),
        ({"remove": NAMES[:2]}, "fewer than two classes"),
        ({"forget": "test/cultivar_01/4.png"}, "4.png: is not a picture that the model learned"),
        ({"forget": "absent.png"}, "absent.png: cannot be read"),
        ({"relabel": "test"}, "has no picture that the model learned"),
    ],
)
def test_a_mistaken_edit_writes_nothing(options, cause, fitted_run, leaves, tmp_path, monkeypatch):
    monkeypatch.chdir(leaves)
    with pytest.raises(InputError, match=cause):
        apis.edit(fitted_run["model"], tmp_path / "m", **options)
    assert not (tmp_path / "m").exists()


def test_a_second_edit_does_not_undo_the_first(fitted_run, tmp_path):
    model, out = fitted_run["model"], tmp_path / "m"
    for first in ({"rename": {NAMES[0]: "a"}}, {"remove": NAMES[0]}):
        out.unlink(missing_ok=True)
        apis.edit(model, out, **first)
        with pytest.raises(InputError, match="corrections that this edit would lose"):
            apis.edit(model, out, rename={NAMES[1]: "b"})
    apis.edit(model, out, rename={NAMES[1]: "b"}, remove=NAMES[0])
    assert apis.open_model(out).card.classes == ("b", NAMES[2])


def test_a_fit_of_format_2_can_be_edited(tmp_path):
    folder = ROOT / "tests/fixtures/format2"
    old = apis.info(folder / "fit.safetensors")
    rename = {old.classes[0].name: "z"}
    apis.edit(folder / "fit.safetensors", tmp_path / "m", rename, forget=folder / "learned.jpg")
    new = apis.info(tmp_path / "m")
    assert new.classes[-1].name == "z" and sum(own.images for own in new.classes) == 8


def test_format_2_tells_its_copies_from_other_leaves_in_a_like_frame(
    leaf_model, collection, tmp_path
):
    def framed(source, out):
        scan = Image.new("RGB", (1200, 1600), (246, 246, 242))
        scan.paste((25, 25, 25), (60, 100, 240, 1500))
        scan.paste(Image.open(source), (600, 700))
        out.parent.mkdir(parents=True, exist_ok=True)
        scan.save(out, quality=95)
        return out

    for path in collection.glob("train/*[123]/[12].png"):
        last = framed(path, tmp_path / "data" / path.parent.name / f"{path.stem}.jpg")
    model = apis.fit(tmp_path / "data", tmp_path / "m", base=leaf_model["model"], views=1)["model"]
    stored = read_stored(model)
    wholes = Learned(from_whole_prints(stored.card.fitted_on.fingerprints[:, WHOLE]))
    write_stored(stored.tensors, replace(stored.card, fitted_on=wholes), model)

    other = framed(collection / "train" / NAMES[3] / "1.png", tmp_path / "new" / NAMES[3] / "1.jpg")
    Image.open(last).transpose(Image.Transpose.ROTATE_90).save(tmp_path / "turned.jpg", quality=85)
    assert len(wholes.places(str(other))) > 1
    found = apis.predict(model, [other, tmp_path / "turned.jpg", last])
    assert [item.trained_on for item in found] == [False, True, True]
    assert apis.add(model, tmp_path / "new", tmp_path / "n")["classes"] == 4
    assert "forgot pictures: 1" in apis.edit(model, tmp_path / "e", forget=last)["notes"]
    other.replace(last)
    with pytest.raises(InputError, match="would lose 1"):
        apis.fit(tmp_path / "data", model, base=leaf_model["model"], views=1)


def test_a_base_with_its_channels_last_is_pooled_over_its_cells(swin_config, leaves, tmp_path):
    timm = dict(type="TIMMBackbone", model_name="swin_tiny_patch4_window7_224", img_size=56)
    timm |= dict(embed_dim=16, depths=(1, 1), num_heads=(1, 2), _delete_=True)
    options = {"model.backbone": timm, "train_cfg.max_epochs": 1}
    base = apis.train(swin_config, leaves, tmp_path, options=options)["model"]
    model = apis.fit(leaves / "test", tmp_path / "m", base=base, whole_image=True)["model"]
    assert apis.open_model(model).gallery.widths == (32,)
    assert apis.load_model(model).backbone(torch.zeros(1, 3, 56, 56))[0].shape == (1, 32, 7, 7)


def test_info_says_what_a_model_is(gaeor, leaf_model, gaeor_run):
    found = apis.info(leaf_model["model"])
    assert [own[:4] for own in found.classes] == [(name, 4, 4, 0) for name in NAMES]
    assert all(found.scores[key] == leaf_model[key] for key in ("top1", "top5", "ece", "images"))
    for words in (
        "6 classes",
        "24 reference",
        "ConvNeXt-T",
        "fb_in22k",
        f"{leaf_model['top1']:.1f}%",
    ):
        assert words in found.methods
    lines = [line.split() for line in gaeor("info", leaf_model["model"]).out.splitlines()]
    assert ["6", "classes", "24", "24", f"{leaf_model['top1']:.0f}%"] in lines
    trained = gaeor("info", gaeor_run["model"])
    assert "GAEor model on Swin" in " ".join(trained.out.split()) and "no score" in trained.err
